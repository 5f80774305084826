//! The labels of notes, which are short values for the detail pane.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// A note that code acts on has a variant. Any other is only shown, so its wording is free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// The instrumentation that reported a span.
    Library,
    /// The name of a request's span.
    Span,
    /// The model behind the usage of a node that is no request.
    Model,
    /// What a side call was for, in words.
    Purpose,
    /// A subagent's task, in a few words.
    Task,
    /// What a compaction did to the context.
    Context,
    /// What kind of work an application's span is, such as `sql`.
    Category,
    Provider,
    ServiceTier,
    Speed,
    Region,
    /// Why a model stopped, in its provider's word.
    StopReason,
    /// Why the agent takes no answer to this wait from outside.
    Unanswerable,
    /// What a call was to do before the user changed it. The fact with this note has what it did.
    EditedFrom,
    Shown(#[serde(with = "super::statics")] Label),
}

/// With `&str` written out, serde would borrow the text from its input.
type Label = &'static str;

impl Note {
    /// Those that bear on a request's price.
    pub const PRICING: [Note; 4] = [Note::Provider, Note::ServiceTier, Note::Speed, Note::Region];

    pub fn name(self) -> &'static str {
        match self {
            Note::Library => "library",
            Note::Span => "span",
            Note::Model => "model",
            Note::Purpose => "purpose",
            Note::Task => "description",
            Note::Context => "context",
            Note::Category => "category",
            Note::Provider => "provider",
            Note::ServiceTier => "service tier",
            Note::Speed => "speed",
            Note::Region => "region",
            Note::StopReason => "stop reason",
            Note::Unanswerable => "not answerable",
            Note::EditedFrom => "edited from",
            Note::Shown(name) => name,
        }
    }

    fn is_only_shown(self) -> bool {
        matches!(self, Note::Shown(_))
    }
}

impl From<&'static str> for Note {
    fn from(name: &'static str) -> Note {
        Note::Shown(name)
    }
}

/// By name, which is the order in which notes are shown.
impl Ord for Note {
    fn cmp(&self, other: &Note) -> Ordering {
        let by_name = self.name().cmp(other.name());
        by_name.then(self.is_only_shown().cmp(&other.is_only_shown()))
    }
}

impl PartialOrd for Note {
    fn partial_cmp(&self, other: &Note) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
