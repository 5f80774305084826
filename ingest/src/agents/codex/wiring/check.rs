//! What `doctor` checks in Codex's settings.

use std::net::SocketAddr;

use spanwatch_model::Signal;

use super::hooks;
use super::telemetry::{self, EXPORTERS, Exporter};
use crate::agents::codex::installation::INSTALLATION;
use crate::api::wiring::{Expected, Finding, Settings, checks, otel};

const PROGRAM: &str = INSTALLATION.program;

pub fn findings(
    settings: &Settings,
    expected: &Expected,
    from_setup: Option<SocketAddr>,
) -> Vec<Finding> {
    let exports = telemetry::exports(settings);
    let mut findings = checks::sources(settings);
    if exports.is_empty() {
        findings.push(not_set_up());
    } else {
        for exporter in EXPORTERS {
            findings.extend(check_exporter(settings, exporter));
        }
    }
    findings.extend(checks::destinations(&exports, settings, expected));
    if let Some(address) = from_setup
        && telemetry::is_proxied(settings, address)
    {
        findings.push(checks::proxied(PROGRAM, address.ip()));
    }
    let mut findings = checks::concluded(findings, expected);
    findings.push(checks::hooks(PROGRAM, settings, hooks::switched_off_by(settings)));
    findings
}

fn not_set_up() -> Finding {
    let mut more = "Rollouts show without it, and it adds exact times.".to_owned();
    if !otel::exports(&otel::shell_settings()).is_empty() {
        more += " Codex ignores this shell's OTEL_* endpoint.";
    }
    checks::not_set_up(PROGRAM, "codex exec", &more)
}

fn check_exporter(settings: &Settings, exporter: Exporter) -> Vec<Finding> {
    let Exporter { signal, key } = exporter;
    let mut findings = Vec::new();
    let has_endpoint = exporter.export(settings).is_some_and(|export| export.endpoint.is_some());
    if !has_endpoint {
        let explanation =
            format!("otel.{key} names no endpoint, so no {} are sent.", signal.name());
        let fix = checks::setup_command(PROGRAM);
        findings.push(Finding::problem("exporter_off", explanation).fix(fix));
    } else if signal == Signal::Traces {
        findings.extend(checks::interval(settings, otel::SPAN_INTERVAL));
    }
    let protocol = format!("otel.{key}.otlp-http.protocol");
    let is_known = matches!(settings.value(&protocol), Some("binary" | "json"));
    if exporter.is_of_kind(settings, "otlp-http") && !is_known {
        let explanation = format!(r#"{protocol} must be "binary" or "json"."#);
        findings
            .push(Finding::problem("wrong_protocol", explanation).fix(r#"protocol = "binary""#));
    }
    findings
}
