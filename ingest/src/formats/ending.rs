//! How a span ended. Its status says "error" for any exception that passes through it, and
//! frameworks raise some in order to hand over, to wait or to stop.

use spanwatch_model::Outcome;

use crate::wire::otlp::{Attributes, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    Failed,
    /// An exception took the flow elsewhere, as for a handoff. There is no result.
    Jumped,
    Cancelled,
    /// The span's end is not that of its work, which has yet to begin or ended at another time.
    Unknown,
}

/// By the name of the exception's class.
const EXCEPTIONS: [(&str, Ending); 13] = [
    // LangGraph.
    ("ParentCommand", Ending::Jumped),
    ("GraphBubbleUp", Ending::Jumped),
    ("GraphInterrupt", Ending::Jumped),
    ("NodeInterrupt", Ending::Jumped),
    // Agno.
    ("StopAgentRun", Ending::Jumped),
    // Pydantic AI.
    ("ApprovalRequired", Ending::Unknown),
    ("CallDeferred", Ending::Unknown),
    // The languages' own.
    ("StopIteration", Ending::Jumped),
    ("StopAsyncIteration", Ending::Jumped),
    ("CancelledError", Ending::Cancelled),
    ("GeneratorExit", Ending::Cancelled),
    ("KeyboardInterrupt", Ending::Cancelled),
    ("AbortError", Ending::Cancelled),
];

impl Ending {
    pub fn of(span: &Span) -> Ending {
        if span.has_failed() { Ending::of_raised(span) } else { Ending::Returned }
    }

    /// For a span that is known to have ended in an exception, whatever its status.
    pub fn of_raised(span: &Span) -> Ending {
        let mut texts = vec![span.attributes.text("error.type")];
        match span.exception() {
            Some(exception) if exception.class == "Exception" => texts.push(exception.message),
            Some(exception) => texts.push(exception.class),
            None => texts.push(span.status_message()),
        }
        texts.iter().find_map(|text| Ending::named_in(text)).unwrap_or(Ending::Failed)
    }

    /// From a text that begins with a class, as `langgraph.errors.ParentCommand: …` and
    /// `ParentCommand(…)` do. None for any exception that is a failure.
    pub fn named_in(text: &str) -> Option<Ending> {
        let path = text.split(['(', ':']).next()?;
        let class = path.rsplit('.').next()?;
        EXCEPTIONS.iter().find(|(name, _)| *name == class).map(|(_, ending)| *ending)
    }

    pub fn outcome(self) -> Option<Outcome> {
        match self {
            Ending::Returned | Ending::Jumped => Some(Outcome::Completed),
            Ending::Failed => Some(Outcome::Failed),
            Ending::Cancelled => Some(Outcome::Unfinished),
            Ending::Unknown => None,
        }
    }
}
