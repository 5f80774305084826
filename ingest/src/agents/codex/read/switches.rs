//! What Codex leaves out, and the setting that brings each thing back. Codex ignores the `OTEL_*`
//! exporter variables.

use spanwatch_model::{Cause, Remedy, Switch};

pub static USER_PROMPTS: Switch =
    Switch::new("start codex with -c otel.log_user_prompt=true", "your prompts");
pub static AGENT_RESPONSES: Switch =
    Switch::new("start codex with -c otel.log_agent_responses=true", "the model's replies");
static LOGS_EXPORTER: Switch = Switch::new(
    r#"start codex with -c 'otel.exporter={otlp-http={endpoint="http://127.0.0.1:4318/v1/logs",protocol="binary"}}'"#,
    "log events, with every call's arguments and output",
);
static TRACE_EXPORTER: Switch = Switch::new(
    r#"start codex with -c 'otel.trace_exporter={otlp-http={endpoint="http://127.0.0.1:4318/v1/traces",protocol="binary"}}'"#,
    "spans: names, times and token counts",
);

pub static PROMPT: Remedy = Remedy::new(
    Cause::Redacted,
    "Codex exports only a prompt's length by default.",
    &[&USER_PROMPTS],
);
pub static REPLY: Remedy = Remedy::new(
    Cause::Redacted,
    "Codex leaves replies out of its telemetry by default, and older versions always do.",
    &[&AGENT_RESPONSES],
);
pub static LOG_LIMIT: Remedy = Remedy::new(
    Cause::Truncated,
    "Codex shortens long texts in its log events. The rollout has more of them.",
    &[],
);
pub static THINKING: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The API sent this reasoning encrypted. The model_reasoning_summary setting can bring a summary.",
    &[],
);
pub static NOT_ECHOED: Remedy = Remedy::new(
    Cause::NotRecorded,
    "`codex exec --json` does not echo the prompt. The rollout has it.",
    &[],
);
pub static SPANS_OFF: Remedy = Remedy::new(
    Cause::NotExported,
    "No spans arrived, so requests and interrupted calls have no exact times.",
    &[&TRACE_EXPORTER],
);
pub static LOGS_OFF: Remedy = Remedy::new(
    Cause::NotExported,
    "No log events arrived, and only they carry prompts, arguments, output and failures.",
    &[&LOGS_EXPORTER],
);
