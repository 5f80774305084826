//! What an OpenTelemetry SDK needs before it exports.

use spanwatch_ingest::api::wiring::checks::{self, WrongValue};
use spanwatch_ingest::api::wiring::{Expected, Finding, Settings, otel};
use spanwatch_model::Signal;

const DISABLED: WrongValue<'static> = WrongValue {
    code: "telemetry_off",
    name: "OTEL_SDK_DISABLED",
    wanted: "false",
    effect: "nothing is sent",
};
const SAMPLED: WrongValue<'static> = WrongValue {
    code: "sampled",
    name: "OTEL_TRACES_SAMPLER",
    wanted: "always_on",
    effect: "traces can be dropped",
};

pub fn findings(shell: &Settings, expected: &Expected) -> Vec<Finding> {
    if shell.entries.is_empty() {
        let explanation =
            "No OTEL_* variable is set. An SDK then sends to localhost:4318 or 4317, every 5 s.";
        return vec![Finding::note("not_set_up", explanation).fix("spanwatch run -- COMMAND")];
    }
    let mut findings = checks::encodings(shell);
    if shell.is_on(DISABLED.name) {
        findings.push(checks::wrong_value(shell, DISABLED));
    }
    if shell.value(SAMPLED.name).is_some_and(|sampler| !sampler.ends_with(SAMPLED.wanted)) {
        findings.push(checks::wrong_value(shell, SAMPLED));
    }
    for signal in [Signal::Traces, Signal::Logs] {
        let names = otel::exporters(shell, signal);
        if !names.is_empty() && !names.iter().any(|name| name.starts_with("otlp")) {
            findings.push(checks::exporter_off(shell, signal));
        }
    }
    findings.extend(checks::interval(shell, otel::SPAN_INTERVAL));
    findings.extend(checks::destinations(&otel::exports(shell), shell, expected));
    checks::concluded(findings, expected)
}
