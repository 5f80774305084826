//! What Gemini CLI leaves out, and what would bring it.

use spanwatch_model::{Cause, Remedy, Switch};

pub static LOG_PROMPTS: Switch =
    Switch::new("GEMINI_TELEMETRY_LOG_PROMPTS=true", "prompts, replies and tools' arguments");
pub static DETAILED_TRACES: Switch =
    Switch::new("GEMINI_TELEMETRY_TRACES_ENABLED=true", "tools' results, and whole conversations");

pub static NOT_LOGGED: Remedy = Remedy::new(
    Cause::Redacted,
    "Gemini CLI was told to log no content. Its chat file has it.",
    &[&LOG_PROMPTS],
);
pub static NO_OUTPUT: Remedy = Remedy::new(
    Cause::Redacted,
    "Gemini CLI exports a call's result only in detailed traces. Its chat file has it.",
    &[&LOG_PROMPTS, &DETAILED_TRACES],
);
pub static NO_LOGS: Remedy = Remedy::new(
    Cause::NotExported,
    "No log events arrived, and only they carry Gemini CLI's prompts, requests and tokens.",
    &[],
);
