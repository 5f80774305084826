//! What Copilot CLI leaves out, and what would bring it.

use spanwatch_model::{Cause, Remedy, Switch};

pub static CAPTURE: Switch = Switch::new(
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true",
    "prompts, replies, and tools' arguments and results",
);

pub static NOT_CAPTURED: Remedy = Remedy::new(
    Cause::Redacted,
    "Copilot CLI exports no content by default. Its events.jsonl has it all.",
    &[&CAPTURE],
);
pub static NO_TOKENS_IN_STREAM: Remedy = Remedy::new(
    Cause::NotRecorded,
    "Copilot CLI's JSON output has no token counts. Its events.jsonl has them.",
    &[],
);
pub static ONLY_OUTPUT_TOKENS: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This version of Copilot CLI writes its input tokens only as a total, when it exits.",
    &[],
);
