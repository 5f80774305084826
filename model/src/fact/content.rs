//! Content as a state: present, truncated or withheld. The text itself stays on disk.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::key::hash;
use super::statics::{Static, Statics};
use super::time::Time;

/// One piece of what was said or done, as one channel has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    field: Field,
    slot: u32,
    time: Option<Time>,
    #[serde(with = "super::statics::optional")]
    gap: Option<&'static Remedy>,
    size: Option<NonZeroU32>,
    preview: Box<str>,
    is_preview_cut: bool,
    body: Option<Location>,
    hash: u64,
}

/// Least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Completeness {
    Withheld,
    Truncated,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Field {
    System,
    Prompt,
    Thinking,
    Reply,
    Input,
    Output,
    Error,
    /// What an edit did to its file, with line numbers and context, where the agent keeps that.
    Diff,
    /// Text of the user's that the model was sent beside the prompt: a project's instructions, or
    /// retrieved documents.
    Context,
    /// Text of the agent's own that it added to the conversation.
    Reminder,
    /// The system prompt and the tools, as members of a provider's request. They hold for the
    /// agent's later requests too, until one has its own.
    Setup,
    /// The members of a provider's request that are neither text nor tools.
    Parameters,
    /// A provider's whole request.
    Request,
    // These three have no text. They only name what a gap is about.
    Usage,
    Spans,
    Records,
}

/// Why content is missing and what would bring it back. Each producer keeps its own beside its
/// reader.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Remedy {
    pub cause: Cause,
    /// One sentence for the user.
    pub explanation: &'static str,
    /// Every switch that is needed. Empty when none would help.
    pub fix: &'static [&'static Switch],
}

/// A setting of a producer's.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Switch {
    /// `NAME=value` or `unset NAME` for the environment. Anything else is a sentence, such as a
    /// change in code.
    pub setting: &'static str,
    /// What it lets out, to follow "exports": `the text of your prompts`.
    pub exposes: &'static str,
    /// Other switches that this one makes unnecessary.
    pub includes: &'static [&'static Switch],
}

impl Switch {
    pub const fn new(setting: &'static str, exposes: &'static str) -> Switch {
        Switch { setting, exposes, includes: &[] }
    }

    /// The name and value, if this is a variable to set.
    pub fn variable(&self) -> Option<(&'static str, &'static str)> {
        let is_name = |name: &str| {
            name.bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        };
        self.setting.split_once('=').filter(|(name, value)| is_name(name) && !value.contains(' '))
    }
}

impl Static for Remedy {
    fn statics() -> &'static Statics<Remedy> {
        static REMEDIES: Statics<Remedy> = Statics::new();
        &REMEDIES
    }
}

impl Remedy {
    pub const fn new(
        cause: Cause,
        explanation: &'static str,
        fix: &'static [&'static Switch],
    ) -> Remedy {
        Remedy { cause, explanation, fix }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Redacted,
    Truncated,
    AttributeLimit,
    NotExported,
    NeverEnded,
    Unreadable,
    NotRecorded,
}

/// A range of bytes in a source that the transports have numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub source: u32,
    pub offset: u64,
    pub len: u32,
    pub encoding: Encoding,
    /// Part of the hash of the bytes, since the file may be rewritten before they are read back.
    pub check: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Encoding {
    Text,
    /// A JSON value. A string stands for its text.
    Json,
    /// A whole file that a record points to. Nobody has read it yet, so there is no hash to check.
    SideFile,
    ProtobufSpan,
    ProtobufLog,
}

/// Why a body cannot be read back, as a sentence for the user.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("The file has been rewritten since this was read.")]
    Rewritten,
    #[error("This text is no longer kept: it passed `spool_mb` or `keep_days`.")]
    Evicted,
    #[error("Cannot read {place}: {cause}.")]
    Unreadable { place: String, cause: String },
}

/// Reads bodies back.
pub trait BodyStore: Send + Sync {
    fn text(&self, content: &Content) -> Result<String, BodyError>;
    /// The record that a fact was read from, as JSON where it has such a form.
    fn record(&self, location: Location) -> Result<String, BodyError>;
}

impl Content {
    /// Text that is short enough to keep in memory.
    pub fn inline(field: Field, text: &str) -> Content {
        Content::stored(field, text, None, hash(text.as_bytes())).of_size(Some(text.len() as u64))
    }

    /// Text that lies at `body`, unless it could not be kept.
    pub fn stored(field: Field, preview: &str, body: Option<Location>, hash: u64) -> Content {
        Content {
            field,
            slot: 0,
            time: None,
            gap: None,
            size: None,
            preview: preview.into(),
            is_preview_cut: false,
            body,
            hash,
        }
    }

    /// Content that the producer left out.
    pub fn withheld(field: Field, remedy: &'static Remedy) -> Content {
        Content::stored(field, "", None, 0).cut(remedy)
    }

    pub fn at(self, time: Option<Time>) -> Content {
        Content { time, ..self }
    }

    /// Pieces of one field with different slots add up, as a reply's blocks do. Within a slot the
    /// better piece wins.
    pub fn in_slot(self, slot: u32) -> Content {
        Content { slot, ..self }
    }

    pub(crate) fn in_field(self, field: Field) -> Content {
        Content { field, ..self }
    }

    pub fn of_size(self, size: Option<u64>) -> Content {
        let size = u32::try_from(size.unwrap_or(0)).unwrap_or(u32::MAX);
        Content { size: NonZeroU32::new(size), ..self }
    }

    /// Marks text that is there, but not whole.
    pub fn cut(self, remedy: &'static Remedy) -> Content {
        Content { gap: Some(remedy), ..self }
    }

    /// Marks a preview that stops short of the end of what it quotes.
    pub fn with_cut_preview(self) -> Content {
        Content { is_preview_cut: true, ..self }
    }

    pub fn field(&self) -> Field {
        self.field
    }

    pub fn slot(&self) -> u32 {
        self.slot
    }

    pub fn time(&self) -> Option<Time> {
        self.time
    }

    /// Why this is not the whole text.
    pub fn gap(&self) -> Option<&'static Remedy> {
        self.gap
    }

    /// The size of the whole text in bytes or characters, when that is known.
    pub fn size(&self) -> Option<NonZeroU32> {
        self.size
    }

    /// The text when there is no body. Otherwise its start, or for a tool's input the argument that
    /// says most.
    pub fn preview(&self) -> &str {
        &self.preview
    }

    pub fn is_preview_cut(&self) -> bool {
        self.is_preview_cut
    }

    pub fn body(&self) -> Option<Location> {
        self.body
    }

    /// Equal texts have equal hashes.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    pub fn is_withheld(&self) -> bool {
        self.completeness() == Completeness::Withheld
    }

    pub fn is_truncated(&self) -> bool {
        self.completeness() == Completeness::Truncated
    }

    pub(crate) fn completeness(&self) -> Completeness {
        if self.gap.is_none() {
            Completeness::Whole
        } else if self.body.is_none() && self.preview.is_empty() {
            Completeness::Withheld
        } else {
            Completeness::Truncated
        }
    }

    /// Orders the rivals for one slot. It covers every field, so that the winner does not depend on
    /// the order of arrival.
    pub(crate) fn merit(&self) -> impl Ord {
        let preview = (&self.preview, self.is_preview_cut);
        (self.completeness(), self.time, self.size, self.hash, self.gap, preview, self.body)
    }
}

impl Field {
    pub const ALL: [Field; 16] = {
        use Field::*;
        [
            System, Prompt, Thinking, Reply, Input, Output, Error, Diff, Context, Reminder, Setup,
            Parameters, Request, Usage, Spans, Records,
        ]
    };

    /// The name in `doctor --json`.
    pub fn name(self) -> &'static str {
        match self {
            Field::System => "system",
            Field::Prompt => "prompt",
            Field::Thinking => "thinking",
            Field::Reply => "reply",
            Field::Input => "tool_input",
            Field::Output => "tool_output",
            Field::Error => "error",
            Field::Diff => "diff",
            Field::Context => "context",
            Field::Reminder => "reminder",
            Field::Setup => "setup",
            Field::Parameters => "parameters",
            Field::Request => "request",
            Field::Usage => "usage",
            Field::Spans => "spans",
            Field::Records => "records",
        }
    }

    /// Whether only the view of a request shows and searches it. Such text repeats other nodes', or
    /// is the same in every session.
    pub fn is_only_in_request(self) -> bool {
        matches!(self, Field::Reminder | Field::Setup | Field::Parameters | Field::Request)
    }

    /// What a turn or a subagent gains while it works.
    pub(crate) const ADDITIONS: [Field; 3] = [Field::Context, Field::Reminder, Field::Setup];

    pub(crate) fn has_text(self) -> bool {
        !matches!(self, Field::Usage | Field::Spans | Field::Records)
    }

    /// Whether this is known only once its node has ended.
    pub(crate) fn is_result(self) -> bool {
        use Field::{Diff, Error, Output, Reply, Thinking, Usage};
        matches!(self, Thinking | Reply | Output | Error | Diff | Usage)
    }
}

impl Cause {
    /// The name in `doctor --json`.
    pub fn name(self) -> &'static str {
        match self {
            Cause::Redacted => "redacted",
            Cause::Truncated => "truncated",
            Cause::AttributeLimit => "attribute_limit",
            Cause::NotExported => "not_exported",
            Cause::NeverEnded => "never_ended",
            Cause::Unreadable => "unreadable",
            Cause::NotRecorded => "not_recorded",
        }
    }
}
