//! The names of Claude Code's own variables.

use crate::api::wiring::otel;

pub const TELEMETRY: &str = "CLAUDE_CODE_ENABLE_TELEMETRY";
/// Without this, it sends no spans. The doctor advises it in this form.
pub const TRACES_BETA_ON: &str = "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1";
pub const TRACES_BETA: &str = TRACES_BETA_ON.split_at(TRACES_BETA_ON.len() - "=1".len()).0;

pub const DETAILED_TRACING: &str = "ENABLE_BETA_TRACING_DETAILED";
pub const DETAILED_TRACING_ENDPOINT: &str = "BETA_TRACING_ENDPOINT";

/// It reads these in place of an SDK's intervals.
pub const SPAN_INTERVAL: &str = "OTEL_TRACES_EXPORT_INTERVAL";
pub const LOG_INTERVAL: &str = "OTEL_LOGS_EXPORT_INTERVAL";
pub const INTERVALS: [&str; 3] = [SPAN_INTERVAL, LOG_INTERVAL, otel::METRIC_INTERVAL];

/// With either of these, no hook runs.
pub const HOOKS_OFF: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];

/// Whether a variable has a say in telemetry or hooks.
pub fn is_relevant(name: &str) -> bool {
    let own = [TELEMETRY, TRACES_BETA, DETAILED_TRACING, DETAILED_TRACING_ENDPOINT];
    name.starts_with("OTEL_") || own.contains(&name) || HOOKS_OFF.contains(&name)
}
