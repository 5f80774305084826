//! What niceeval leaves out or cuts, and why.

use spanwatch_model::{Cause, Remedy};

const fn not_recorded(explanation: &'static str) -> Remedy {
    Remedy::new(Cause::NotRecorded, explanation, &[])
}

const fn truncated(explanation: &'static str) -> Remedy {
    Remedy::new(Cause::Truncated, explanation, &[])
}

pub static UNTRACED: Remedy = Remedy::new(
    Cause::NotExported,
    "This attempt saved no spans, so the times inside its turns are estimates. \
     niceeval has spans only of an agent that exports OTLP to it.",
    &[],
);
pub static UNREADABLE: Remedy = Remedy::new(
    Cause::Unreadable,
    "A file of this attempt is missing, damaged or outside the results folder.",
    &[],
);

pub static CUT_AT_256_KIB: Remedy = truncated("niceeval cuts each text at 256 KiB.");
pub static CUT_AT_16_KIB: Remedy = truncated("niceeval 0.13 and later cut each text at 16 KiB.");
pub static DROPPED_AS_CUT: Remedy =
    truncated("This text reached niceeval already cut, and niceeval saved none of it.");
pub static CAPPED: Remedy =
    truncated("niceeval keeps at most 2,048 items and 256 turns, and this attempt had more.");

pub static REDACTED: Remedy =
    not_recorded("This text reached niceeval marked as redacted, and was not saved.");
pub static NO_THINKING: Remedy = not_recorded(
    "niceeval 0.13 dropped items of this attempt: \
     it saves no thinking, compaction, injected context or empty results.",
);
pub static UNSUPPORTED_ITEMS: Remedy =
    not_recorded("niceeval dropped events of this attempt that it has no place for.");
pub static NOTHING_SAVED: Remedy = not_recorded(
    "niceeval saved no events for this attempt, \
     which happens when one times out or is interrupted.",
);
pub static NO_VERDICT: Remedy = not_recorded(
    "niceeval up to 0.5 saves verdicts only in summary.json, which is written when the run ends.",
);
pub static NOT_CAPTURED: Remedy =
    not_recorded("The agent's niceeval adapter says that it did not capture all of this.");
pub static SPANS_LOST: Remedy =
    not_recorded("niceeval stopped collecting this attempt's spans before it ended.");
