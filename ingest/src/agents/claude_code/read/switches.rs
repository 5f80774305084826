//! What Claude Code leaves out, and the switch that brings each thing back.

use spanwatch_model::{Cause, Remedy, SettingsFile, Switch};

use crate::agents::claude_code::wiring::variables::TRACES_BETA_ON;

pub static SETTINGS: SettingsFile = SettingsFile { path: "~/.claude/settings.json", key: "env" };

static USER_PROMPTS: Switch = Switch {
    includes: &[&ASSISTANT_RESPONSES],
    ..Switch::new("OTEL_LOG_USER_PROMPTS=1", "your prompts and the model's replies")
};
static ASSISTANT_RESPONSES: Switch =
    Switch::new("OTEL_LOG_ASSISTANT_RESPONSES=1", "the model's replies");
pub static TOOL_DETAILS: Switch =
    Switch::new("OTEL_LOG_TOOL_DETAILS=1", "commands, paths and other tool arguments");
pub static TOOL_CONTENT: Switch =
    Switch::new("OTEL_LOG_TOOL_CONTENT=1", "command output and the contents of files");
pub static TRACES_BETA: Switch = Switch::new(TRACES_BETA_ON, "spans: names and times");
pub static TRACES_EXPORTER: Switch =
    Switch::new("OTEL_TRACES_EXPORTER=otlp", "spans: names and times");
pub static LOGS_EXPORTER: Switch =
    Switch::new("OTEL_LOGS_EXPORTER=otlp", "log events: names, times and sizes");
static LONGER_CONTENT: Switch =
    Switch::new("CLAUDE_CODE_OTEL_CONTENT_MAX_LENGTH=1000000", "longer texts");
static THINKING_SUMMARIES: Switch = Switch::new(
    "Set \"showThinkingSummaries\": true in ~/.claude/settings.json",
    "summaries of the model's thinking, to the transcript",
);

pub static PROMPT: Remedy = Remedy::new(
    Cause::Redacted,
    "Claude Code exports only a prompt's length by default.",
    &[&USER_PROMPTS],
);
pub static REPLY: Remedy = Remedy::new(
    Cause::Redacted,
    "Claude Code exports only a reply's length by default.",
    &[&ASSISTANT_RESPONSES],
);
pub static INPUT: Remedy = Remedy::new(
    Cause::Redacted,
    "Claude Code leaves a call's input out of its telemetry by default.",
    &[&TOOL_DETAILS],
);
pub static OUTPUT: Remedy = Remedy::new(
    Cause::Redacted,
    "Claude Code leaves a call's output out of its telemetry by default, and only spans \
     can carry it.",
    &[&TOOL_CONTENT, &TRACES_BETA, &TRACES_EXPORTER],
);
pub static EDIT_OUTPUT: Remedy = Remedy::new(
    Cause::Redacted,
    "Claude Code exports what a call changed only on spans, and only with both tool switches on.",
    &[&TOOL_CONTENT, &TOOL_DETAILS, &TRACES_BETA, &TRACES_EXPORTER],
);
pub static OUTPUT_NEVER_SENT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "Claude Code exports no output for a failed call, a subagent or a question. The \
     transcript has it.",
    &[],
);
pub static OLD_VERSION: Remedy = Remedy::new(
    Cause::NotRecorded,
    "Claude Code before 2.1 cannot export this. The transcript has it.",
    &[],
);
pub static MAIN_ARGUMENT_ONLY: Remedy = Remedy::new(
    Cause::NotExported,
    "Spans carry only a call's main argument. Log events have the whole input.",
    &[&LOGS_EXPORTER],
);
pub static CONTENT_LIMIT: Remedy = Remedy::new(
    Cause::Truncated,
    "Claude Code cuts exported text at 61,440 characters.",
    &[&LONGER_CONTENT],
);
pub static INPUT_LIMIT: Remedy = Remedy::new(
    Cause::Truncated,
    "Claude Code shortens long and deeply nested values in an exported input. The transcript has \
     them whole.",
    &[],
);
pub static SHELL_LIMIT: Remedy = Remedy::new(
    Cause::Truncated,
    "Claude Code cuts a command's output at 30,000 characters, with no marker. The transcript's \
     folder has all of it.",
    &[],
);
pub static SIDE_FILE_MISSING: Remedy = Remedy::new(
    Cause::Truncated,
    "Claude Code moved this output to a file in the session's tool-results folder, which is \
     not there.",
    &[],
);
pub static THINKING: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The API sent this thinking without its text, since Claude Code did not ask for a summary.",
    &[&THINKING_SUMMARIES],
);
pub static ENCRYPTED_THINKING: Remedy =
    Remedy::new(Cause::NotRecorded, "The API sent this thinking only in encrypted form.", &[]);
pub static NOT_ECHOED: Remedy = Remedy::new(
    Cause::NotRecorded,
    "The stream does not echo the prompt. The transcript has it.",
    &[],
);
pub static SPANS_OFF: Remedy = Remedy::new(
    Cause::NotExported,
    "No spans arrived, so waits and runs have no exact times.",
    &[&TRACES_BETA, &TRACES_EXPORTER],
);
pub static LOGS_OFF: Remedy = Remedy::new(
    Cause::NotExported,
    "No log events arrived, and only they carry replies and whole inputs.",
    &[&LOGS_EXPORTER],
);
