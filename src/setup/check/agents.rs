//! What each kind of program needs before it exports.

use spanwatch_model::Signal;

use super::{Expected, Finding, Level, exporters};
use crate::setup::receipt::Receipt;
use crate::setup::settings::{Settings, is_installed};
use crate::setup::{Agent, claude, codex, otel};

/// Between exports when nothing is set, in milliseconds.
const DEFAULT_INTERVAL: u64 = 5000;

pub fn claude(settings: &Settings, expected: &Expected) -> Vec<Finding> {
    let exports = otel::exports(settings);
    let mut findings = exporters::sources(settings);
    if settings.is_on(claude::TELEMETRY) {
        if !settings.is_on(claude::TRACES_BETA) {
            findings.push(switch_off(
                settings,
                claude::TRACES_BETA,
                "1",
                "traces_beta_off",
                "no spans are sent",
            ));
        }
        for (signal, interval) in [Signal::Traces, Signal::Logs].into_iter().zip(claude::INTERVALS)
        {
            if otel::exporters(settings, signal).contains(&"otlp") {
                findings.extend(exporters::interval(settings, interval, DEFAULT_INTERVAL));
            } else {
                findings.push(exporter_off(settings, signal));
            }
        }
        findings.extend(exporters::encodings(settings));
        findings.extend(exporters::destinations(&exports, settings, expected));
        findings.extend(proxied(Agent::Claude, settings));
    } else if exports.is_empty()
        || !Agent::Claude.user_file().is_ok_and(|file| file.parent().is_some_and(|it| it.exists()))
    {
        findings.push(not_set_up(
            Agent::Claude,
            "Transcripts show without it, and it adds exact times and costs.",
        ));
    } else {
        findings.push(switch_off(
            settings,
            claude::TELEMETRY,
            "1",
            "telemetry_off",
            "nothing is sent",
        ));
    }
    let mut findings = concluded(findings, expected);
    findings.push(hooks(Agent::Claude, settings));
    findings.extend(too_new_events(settings));
    findings
}

pub fn codex(settings: &Settings, shell: &Settings, expected: &Expected) -> Vec<Finding> {
    let exports = codex::exports(settings);
    let mut findings = exporters::sources(settings);
    if exports.is_empty() {
        let ignored = if otel::exports(shell).is_empty() {
            ""
        } else {
            " Codex ignores this shell's OTEL_* endpoint."
        };
        findings.push(not_set_up(
            Agent::Codex,
            &format!("Rollouts show without it, and it adds exact times.{ignored}"),
        ));
    }
    for (signal, key) in codex::EXPORTERS.into_iter().filter(|_| !exports.is_empty()) {
        if !exports.iter().any(|export| export.signal == signal && export.endpoint.is_some()) {
            let explanation =
                format!("otel.{key} names no endpoint, so no {} are sent.", signal.name());
            findings.push(
                Finding::new(Level::Problem, "exporter_off", explanation)
                    .fix("spanwatch setup codex"),
            );
        } else if signal == Signal::Traces {
            findings.extend(exporters::interval(settings, codex::SPAN_INTERVAL, DEFAULT_INTERVAL));
        }
        let is_http = codex::exporter(settings, key)
            .is_some_and(|setting| setting.name.contains("otlp-http"));
        let protocol = format!("otel.{key}.otlp-http.protocol");
        if is_http && !matches!(settings.value(&protocol), Some("binary" | "json")) {
            let explanation = format!("{protocol} must be \"binary\" or \"json\".");
            findings.push(
                Finding::new(Level::Problem, "wrong_protocol", explanation)
                    .fix("protocol = \"binary\""),
            );
        }
    }
    findings.extend(exporters::destinations(&exports, settings, expected));
    findings.extend(proxied(Agent::Codex, settings));
    let mut findings = concluded(findings, expected);
    findings.push(hooks(Agent::Codex, settings));
    findings
}

pub fn sdk(shell: &Settings, expected: &Expected) -> Vec<Finding> {
    if shell.entries.is_empty() {
        let explanation =
            "No OTEL_* variable is set. An SDK then sends to localhost:4318 or 4317, every 5 s.";
        return vec![
            Finding::new(Level::Note, "not_set_up", explanation).fix("spanwatch run -- COMMAND"),
        ];
    }
    let mut findings = exporters::encodings(shell);
    if shell.is_on("OTEL_SDK_DISABLED") {
        findings.push(switch_off(
            shell,
            "OTEL_SDK_DISABLED",
            "false",
            "telemetry_off",
            "nothing is sent",
        ));
    }
    if shell.value("OTEL_TRACES_SAMPLER").is_some_and(|sampler| !sampler.ends_with("always_on")) {
        findings.push(switch_off(
            shell,
            "OTEL_TRACES_SAMPLER",
            "always_on",
            "sampled",
            "traces can be dropped",
        ));
    }
    for signal in [Signal::Traces, Signal::Logs] {
        let names = otel::exporters(shell, signal);
        if !names.is_empty() && !names.iter().any(|name| name.starts_with("otlp")) {
            findings.push(exporter_off(shell, signal));
        }
    }
    findings.extend(exporters::interval(shell, otel::SDK_INTERVALS[0], DEFAULT_INTERVAL));
    findings.extend(exporters::destinations(&otel::exports(shell), shell, expected));
    concluded(findings, expected)
}

fn switch_off(
    settings: &Settings,
    name: &str,
    wanted: &str,
    code: &'static str,
    effect: &str,
) -> Finding {
    let cause = settings
        .get(name)
        .map_or_else(|| format!("{name} is not set"), |setting| setting.described());
    Finding::new(Level::Problem, code, format!("{cause}, so {effect}."))
        .fix(format!("{name}={wanted}"))
}

fn exporter_off(settings: &Settings, signal: Signal) -> Finding {
    let effect = format!("no {} are sent over OTLP", signal.name());
    switch_off(settings, &otel::exporter_name(signal), "otlp", "exporter_off", &effect)
}

fn not_set_up(agent: Agent, more: &str) -> Finding {
    let program = agent.program();
    let finding = Finding::new(Level::Note, "telemetry_off", format!("Telemetry is off. {more}"));
    let once = if agent == Agent::Codex { "codex exec" } else { program };
    finding.fix(format!("spanwatch run -- {once}")).fix(format!("spanwatch setup {program}"))
}

fn hooks(agent: Agent, settings: &Settings) -> Finding {
    let fix = format!("spanwatch setup {}", agent.program());
    if let Some(setting) = agent.hooks_switched_off_by(settings) {
        let level = if settings.hooks.is_empty() { Level::Note } else { Level::Problem };
        let explanation = format!(
            "{}, so no hook of spanwatch's runs, and no breakpoint stops.",
            setting.described()
        );
        let opposite = !setting.is_on();
        let fix = format!("{}={opposite} in {}", setting.name, setting.source);
        return Finding::new(level, "hooks_off", explanation).fix(fix);
    }
    if settings.hooks.is_empty() {
        return Finding::new(
            Level::Note,
            "no_hooks",
            "No hook runs spanwatch. Breakpoints need them.",
        )
        .fix(fix);
    }
    if settings.hooks.iter().any(|(_, command)| !is_installed(command)) {
        return Finding::new(
            Level::Problem,
            "hook_moved",
            "A hook runs a spanwatch that is no longer there.",
        )
        .fix(fix);
    }
    Finding::new(Level::Ok, "hooks", "Hooks run spanwatch.")
}

fn too_new_events(settings: &Settings) -> Option<Finding> {
    let mut events = claude::hooks::events_after(claude::hooks::BASELINE);
    events.retain(|event| settings.hooks.iter().any(|(hooked, _)| hooked == event));
    if events.is_empty() {
        return None;
    }
    let explanation = format!(
        "spanwatch has hooks on {}. A Claude Code that does not know one of these events warns, or ignores the whole \
         settings file, deny rules included.",
        events.join(", ")
    );
    Some(
        Finding::new(Level::Problem, "hook_event_too_new", explanation)
            .fix("spanwatch setup claude"),
    )
}

/// Whether what `setup` wired would go to a proxy.
fn proxied(agent: Agent, settings: &Settings) -> Option<Finding> {
    let address = Receipt::address_of(agent)?;
    if !agent.is_proxied(settings, address) {
        return None;
    }
    let explanation = format!(
        "A proxy is set and {} is not exempt, so the proxy can get the telemetry.",
        address.ip()
    );
    Some(
        Finding::new(Level::Problem, "proxied", explanation)
            .fix(format!("spanwatch setup {}", agent.program())),
    )
}

/// Says each thing once, though three signals may share it, and says so if all is well.
fn concluded(all: Vec<Finding>, expected: &Expected) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for finding in all {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    if findings
        .iter()
        .all(|finding| finding.level != Level::Problem && finding.code != "telemetry_off")
    {
        let explanation = format!("Nothing in these settings keeps OTLP from {}.", expected.url());
        findings.insert(0, Finding::new(Level::Ok, "exports", explanation));
    }
    findings
}
