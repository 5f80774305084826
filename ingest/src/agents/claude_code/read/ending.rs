//! How a call ended. Newer versions mark that beside the result, and older ones only word it.

use std::borrow::Cow;

use spanwatch_model::Outcome;

use super::message::{Decision, ResultDetails};

/// How the text of an error result starts. The first that fits counts.
const WORDINGS: [(&str, Stop); 9] = [
    ("The user doesn't want to proceed", Stop::Refused),
    ("The user doesn't want to take this action", Stop::Denied),
    ("Permission to use ", Stop::Denied),
    ("Permission for this ", Stop::Denied),
    ("Claude requested permissions to ", Stop::Denied),
    ("[Request interrupted by user", Stop::CutShort),
    ("<tool_use_error>Cancelled: parallel tool call", Stop::CutShort),
    ("<tool_use_error>Sibling tool call errored", Stop::CutShort),
    ("<tool_use_error>", Stop::Invalid),
];

/// How a channel marks the way that a call ended.
pub struct Ending<'a> {
    pub denial: Cow<'a, str>,
    pub ended_by: Cow<'a, str>,
    pub decision: &'a Decision<'a>,
}

/// Why a call did not complete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Failed,
    /// Its name or input was wrong, so it got neither a prompt nor a run.
    Invalid,
    /// A person said no to its prompt.
    Refused,
    /// It was not allowed to run, with no sign of a prompt.
    Denied,
    /// It was interrupted, or cancelled with another call.
    CutShort,
}

impl Ending<'_> {
    /// `error` is the start of the result, if that is marked as an error.
    pub fn stop(&self, error: Option<&str>, details: &ResultDetails<'_>) -> Option<Stop> {
        if matches!(&*self.ended_by, "stopped_during_run" | "end_unknown")
            || self.denial == "interrupted"
            || details.interrupted.is_true()
        {
            return Some(Stop::CutShort);
        }
        let error = error?;
        let worded = WORDINGS.iter().find(|(start, _)| error.starts_with(start));
        Some(match worded.map(|(_, stop)| *stop) {
            _ if self.denial == "user-rejected" => Stop::Refused,
            Some(stop @ (Stop::Refused | Stop::CutShort)) => stop,
            _ if !self.denial.is_empty() || self.decision.decision.is("reject") => Stop::Denied,
            stop => stop.unwrap_or(Stop::Failed),
        })
    }
}

impl Stop {
    pub fn outcome(self) -> Outcome {
        match self {
            Stop::Failed | Stop::Invalid => Outcome::Failed,
            Stop::Refused | Stop::Denied => Outcome::Rejected,
            Stop::CutShort => Outcome::Unfinished,
        }
    }
}
