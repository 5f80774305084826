//! The mistakes that any program's settings can have. An agent's check is put together from these.

use std::net::IpAddr;

use spanwatch_model::Signal;

use super::endpoint::Export;
use super::file::shown;
use super::finding::{Expected, Finding, Level};
use super::otel::{INTERVAL_MILLIS, PROTOCOLS, SIGNALS};
use super::own_file::{Occupant, OwnFile};
use super::setting::Setting;
use super::settings::Settings;
use super::{hooks, otel};

/// The time between two exports when nothing sets it.
const DEFAULT_INTERVAL_MILLIS: u64 = 5000;
const COMPRESSIONS: [&str; 4] = ["gzip", "zstd", "deflate", "none"];

/// A setting that lacks the value that it needs.
pub struct WrongValue<'a> {
    pub code: &'static str,
    pub name: &'a str,
    pub wanted: &'a str,
    /// To follow "so": `nothing is sent`.
    pub effect: &'a str,
}

/// Files that cannot be read, and settings that have no effect.
pub fn sources(settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for why in &settings.unreadable {
        findings.push(Finding::problem("unreadable_settings", format!("{why}.")));
    }
    for (index, loser) in settings.entries.iter().enumerate() {
        if let Some(winner) = settings.overriding(index)
            && winner.value != loser.value
        {
            let explanation = format!(
                "{} has no effect, because {} wins.",
                loser.described(),
                winner.described()
            );
            let fix = format!("change it in {}", winner.source);
            findings.push(Finding::note("overridden", explanation).fix(fix));
        }
    }
    for setting in &settings.ignored {
        let explanation = format!(
            "{} has no effect: a project can only switch telemetry off.",
            setting.described()
        );
        findings
            .push(Finding::note("ignored", explanation).fix("move it to your own settings file"));
    }
    findings
}

/// Whether each export reaches the viewer, and is let in.
pub fn destinations(exports: &[Export], settings: &Settings, expected: &Expected) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        exports.iter().filter_map(|export| destination(export, expected)).collect();
    let mut endpoints = exports.iter().filter_map(|export| export.endpoint.as_ref());
    let arrives = endpoints.any(|endpoint| endpoint.reaches(&expected.addresses));
    if arrives && expected.needs_token && !settings.entries.iter().any(may_hold_token) {
        findings.push(token_missing(exports));
    }
    findings
}

/// The protocol and compression that the `OTEL_*` variables choose.
pub fn encodings(settings: &Settings) -> Vec<Finding> {
    let mut findings = unknown_values(settings, "PROTOCOL", &PROTOCOLS, "wrong_protocol");
    findings.extend(unknown_values(settings, "COMPRESSION", &COMPRESSIONS, "wrong_compression"));
    findings
}

/// Whether the variable for the time between two exports makes data late.
pub fn interval(settings: &Settings, name: &str) -> Option<Finding> {
    let millis = settings.value(name).and_then(|value| value.parse().ok());
    let millis = millis.unwrap_or(DEFAULT_INTERVAL_MILLIS);
    if millis <= 2 * INTERVAL_MILLIS {
        return None;
    }
    let seconds = millis as f64 / 1000.0;
    let explanation = format!("{}, so data comes up to {seconds} s late.", state(settings, name));
    Some(Finding::note("slow_interval", explanation).fix(format!("{name}={INTERVAL_MILLIS}")))
}

pub fn wrong_value(settings: &Settings, wrong: WrongValue<'_>) -> Finding {
    let WrongValue { code, name, wanted, effect } = wrong;
    Finding::problem(code, format!("{}, so {effect}.", state(settings, name)))
        .fix(format!("{name}={wanted}"))
}

pub fn exporter_off(settings: &Settings, signal: Signal) -> Finding {
    let wrong = WrongValue {
        code: "exporter_off",
        name: &otel::exporter_name(signal),
        wanted: "otlp",
        effect: &format!("no {} are sent over OTLP", signal.name()),
    };
    wrong_value(settings, wrong)
}

/// `command` is the one that `run` wires for OTLP, and `more` says what telemetry would add.
pub fn not_set_up(program: &str, command: &str, more: &str) -> Finding {
    not_run(command, more).fix(setup_command(program))
}

/// All about the telemetry of an agent for which only `run` can wire it. `more` is as above.
pub fn telemetry_by_run(
    program: &str,
    more: &str,
    exports: &[Export],
    settings: &Settings,
    expected: &Expected,
) -> Vec<Finding> {
    let mut findings = sources(settings);
    if exports.is_empty() {
        findings.push(not_run(program, more));
    }
    findings.extend(destinations(exports, settings, expected));
    concluded(findings, expected)
}

fn not_run(command: &str, more: &str) -> Finding {
    Finding::note("telemetry_off", format!("Telemetry is off. {more}"))
        .fix(format!("spanwatch run -- {command}"))
}

/// For when what `setup` wired would go to a proxy.
pub fn proxied(program: &str, host: IpAddr) -> Finding {
    let explanation =
        format!("A proxy is set and {host} is not exempt, so the proxy can get the telemetry.");
    Finding::problem("proxied", explanation).fix(setup_command(program))
}

/// Whether a hook reaches spanwatch.
pub fn hooks(program: &str, settings: &Settings, switched_off_by: Option<&Setting>) -> Finding {
    if let Some(setting) = switched_off_by {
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
        return Finding::note("no_hooks", "No hook runs spanwatch. Breakpoints need them.")
            .fix(setup_command(program));
    }
    if settings.hooks.iter().any(|hook| !hooks::is_installed(&hook.command)) {
        return Finding::problem("hook_moved", "A hook runs a spanwatch that is no longer there.")
            .fix(setup_command(program));
    }
    Finding::ok("hooks", "Hooks run spanwatch.")
}

/// The same for an agent whose hooks are in a file that is all ours.
pub fn own_file(program: &str, wanted: &OwnFile) -> Finding {
    let name = shown(&wanted.path);
    let finding = match Occupant::at(&wanted.path) {
        Ok(Occupant::Ours(found)) if found.text == wanted.text => {
            return Finding::ok("hooks", format!("{name} runs spanwatch."));
        }
        Ok(Occupant::Ours(_)) => Finding::problem(
            "hook_moved",
            format!("{name} is for another version of spanwatch, or one in another place."),
        ),
        Ok(Occupant::Nothing) => {
            Finding::note("no_hooks", "No hook runs spanwatch. Breakpoints need them.")
        }
        Ok(Occupant::Foreign) => {
            Finding::note("no_hooks", format!("{name} is not as `spanwatch setup` writes it."))
                .fix("move it away")
        }
        Err(error) => return Finding::problem("unreadable_settings", format!("{error}.")),
    };
    finding.fix(setup_command(program))
}

/// Says each thing once, though three signals may share it, and says so if all is well.
pub fn concluded(all: Vec<Finding>, expected: &Expected) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for finding in all {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    let blocks_otlp =
        |finding: &Finding| finding.level == Level::Problem || finding.code == "telemetry_off";
    if !findings.iter().any(blocks_otlp) {
        let explanation = format!("Nothing in these settings keeps OTLP from {}.", expected.url);
        findings.insert(0, Finding::ok("exports", explanation));
    }
    findings
}

pub fn setup_command(program: &str) -> String {
    format!("spanwatch setup {program}")
}

fn destination(export: &Export, expected: &Expected) -> Option<Finding> {
    let endpoint = export.endpoint.as_ref()?;
    let cause = &export.cause;
    let url = &expected.url;
    let signal_path = format!("/v1/{}", export.signal.name());
    let fix = if export.is_whole_url && !export.is_grpc {
        format!("send to {url}{signal_path}")
    } else {
        format!("send to {url}")
    };
    let problem =
        |code, why: &str| Some(Finding::problem(code, format!("{cause}: {why}.")).fix(&fix));

    if !matches!(endpoint.scheme(), Some("http" | "https")) {
        return problem("wrong_scheme", "an endpoint must be a URL that starts with http://");
    }
    if !endpoint.reaches(&expected.addresses) {
        if endpoint.is_local() {
            let actual = endpoint.addresses()[0];
            let why = format!("that goes to {actual}, and the viewer is at {url}");
            return problem("wrong_port", &why);
        }
        let explanation = format!("{cause}: that is not this viewer.");
        let fix = format!("to feed both, send to {url} and run: {}", export.forward_line()?);
        return Some(Finding::problem("exports_elsewhere", explanation).fix(fix));
    }
    if endpoint.scheme() == Some("https") {
        return problem("wrong_scheme", "the viewer speaks plain HTTP, not TLS");
    }
    if export.is_grpc {
        return None;
    }
    if export.is_whole_url && !endpoint.path().ends_with(&signal_path) {
        let why = format!("this URL is used as it is, so it must end in {signal_path}");
        return problem("wrong_path", &why);
    }
    if !export.is_whole_url && endpoint.path().contains("/v1/") {
        let explanation = format!(
            "{cause}: the exporter adds /v1/<signal> itself. Other collectors refuse that."
        );
        return Some(Finding::note("wrong_path", explanation).fix(fix));
    }
    None
}

/// An `Authorization` header, or a helper program that makes headers.
fn may_hold_token(setting: &Setting) -> bool {
    let whole = format!("{}={}", setting.name, setting.value).to_lowercase();
    whole.contains("headers") && (whole.contains("authorization") || whole.contains("helper"))
}

fn token_missing(exports: &[Export]) -> Finding {
    let explanation = "The viewer needs a bearer token, and no Authorization header is set.";
    let mut finding = Finding::problem("token_missing", explanation);
    for export in exports {
        let name = if export.is_whole_url {
            otel::option_name(export.signal, "HEADERS")
        } else {
            otel::HEADERS.into()
        };
        finding.fixes.push(format!("{name}=Authorization=Bearer%20$SPANWATCH_TOKEN"));
    }
    finding.fixes.dedup();
    finding
}

fn unknown_values(
    settings: &Settings,
    option: &str,
    known: &[&str],
    code: &'static str,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for signal in SIGNALS {
        if let Some(setting) = otel::option(settings, signal, option)
            && !known.contains(&setting.value.trim())
        {
            let explanation =
                format!("{}: it must be one of {}.", setting.described(), known.join(", "));
            let fix = format!("{}={}", setting.name, known[0]);
            findings.push(Finding::problem(code, explanation).fix(fix));
        }
    }
    findings
}

/// What a setting is and where, to start a sentence.
fn state(settings: &Settings, name: &str) -> String {
    match settings.get(name) {
        Some(setting) => setting.described(),
        None => format!("{name} is not set"),
    }
}
