//! What `doctor` checks in Claude Code's settings.

use std::net::SocketAddr;
use std::path::Path;

use spanwatch_model::Signal;

use super::variables::{LOG_INTERVAL, SPAN_INTERVAL, TELEMETRY, TRACES_BETA};
use super::{hooks, telemetry};
use crate::agents::claude_code::installation::INSTALLATION;
use crate::api::wiring::checks::{self, WrongValue};
use crate::api::wiring::{Expected, Finding, Settings, otel};

const PROGRAM: &str = INSTALLATION.program;

pub fn findings(
    settings: &Settings,
    expected: &Expected,
    from_setup: Option<SocketAddr>,
) -> Vec<Finding> {
    let mut findings = checks::sources(settings);
    if settings.is_on(TELEMETRY) {
        findings.extend(signals(settings));
        findings.extend(checks::encodings(settings));
        findings.extend(checks::destinations(&telemetry::exports(settings), settings, expected));
        if let Some(address) = from_setup
            && telemetry::is_proxied(settings, address)
        {
            findings.push(checks::proxied(PROGRAM, address.ip()));
        }
    } else {
        findings.push(telemetry_off(settings));
    }
    let mut findings = checks::concluded(findings, expected);
    findings.push(checks::hooks(PROGRAM, settings, hooks::switched_off_by(settings)));
    findings.extend(too_new_events(settings));
    findings
}

/// Whether spans and log events are sent, and soon.
fn signals(settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !settings.is_on(TRACES_BETA) {
        let wrong = WrongValue {
            code: "traces_beta_off",
            name: TRACES_BETA,
            wanted: "1",
            effect: "no spans are sent",
        };
        findings.push(checks::wrong_value(settings, wrong));
    }
    for (signal, interval) in [(Signal::Traces, SPAN_INTERVAL), (Signal::Logs, LOG_INTERVAL)] {
        if otel::exporters(settings, signal).contains(&"otlp") {
            findings.extend(checks::interval(settings, interval));
        } else {
            findings.push(checks::exporter_off(settings, signal));
        }
    }
    findings
}

/// It is a mistake only if the user has Claude Code, and has named somewhere to export to.
fn telemetry_off(settings: &Settings) -> Finding {
    let has_folder =
        INSTALLATION.user_file().is_ok_and(|file| file.parent().is_some_and(Path::exists));
    if !has_folder || telemetry::exports(settings).is_empty() {
        let more = "Transcripts show without it, and it adds exact times and costs.";
        return checks::not_set_up(PROGRAM, PROGRAM, more);
    }
    let wrong = WrongValue {
        code: "telemetry_off",
        name: TELEMETRY,
        wanted: "1",
        effect: "nothing is sent",
    };
    checks::wrong_value(settings, wrong)
}

fn too_new_events(settings: &Settings) -> Option<Finding> {
    let mut events = hooks::events_after(hooks::BASELINE);
    events.retain(|event| settings.hooks.iter().any(|hook| hook.event == *event));
    if events.is_empty() {
        return None;
    }
    let explanation = format!(
        "spanwatch has hooks on {}. A Claude Code that does not know one of these events warns, or \
         ignores the whole settings file, deny rules included.",
        events.join(", ")
    );
    Some(Finding::problem("hook_event_too_new", explanation).fix(checks::setup_command(PROGRAM)))
}
