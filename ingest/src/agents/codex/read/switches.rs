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
static REPLY: Remedy = Remedy::new(
    Cause::Redacted,
    "Codex leaves replies out of its telemetry by default.",
    &[&AGENT_RESPONSES],
);
static REPLY_IN_OLDER_VERSION: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This version of Codex is not known to have a setting that exports replies. The rollout has them.",
    &[],
);
pub static LOG_LIMIT: Remedy = Remedy::new(
    Cause::Truncated,
    "Codex shortens long texts in its log events. The rollout has more of them.",
    &[],
);
pub static THINKING: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The API sent this reasoning encrypted, and with no summary.",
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
pub static EARLIER_FILE: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This thread goes on from an earlier rollout that was not found, so its first turns are missing.",
    &[],
);
pub static COMPACTION: Remedy = Remedy::new(
    Cause::NotRecorded,
    "Codex does not record the tokens of a compaction that the API did, so its cost is missing.",
    &[],
);
pub static SUBAGENT_IN_STREAM: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The stream's total leaves out this subagent's tokens. Its rollout has them.",
    &[],
);
pub static SCRIPT_COMMANDS: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This version's rollout leaves out the commands that a script runs. One of them may have failed \
     though the script completed.",
    &[],
);
pub static AGENT_MESSAGE: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The API encrypts the messages that agents send each other.",
    &[],
);
pub static ERROR: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The turn ended with no reply to this request. This version's rollout does not say why.",
    &[],
);

/// The earliest version in which [`AGENT_RESPONSES`] was seen to work.
const EXPORTS_REPLIES: [u32; 2] = [0, 177];

/// Why a version's log events have no reply. Codex ignores a setting that it does not know.
pub fn for_replies(version: &str) -> &'static Remedy {
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    if numbers[..] >= EXPORTS_REPLIES[..] { &REPLY } else { &REPLY_IN_OLDER_VERSION }
}
