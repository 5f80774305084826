//! The keys and facts that every version of the stream makes in the same way.

use spanwatch_model::{
    Channel, Content, Cost, Counted, Dialect, Fact, Field, Key, Kind, Note, Outcome, Purpose, Role,
    Tokens, ToolClass, Usage,
};

use crate::api::{Sink, tools};
use crate::wire::json::Raw;

pub const AGENT: &str = "eve";

pub(super) static DIALECT: Dialect = Dialect {
    name: "eve session stream",
    channel: Channel::Stream,
    counts: Counted::all(),
    expects: &[],
};

/// A call as the model asked for it.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub id: Raw<'a>,
    pub name: Raw<'a>,
    pub input: Raw<'a>,
    pub starts_subagent: bool,
}

impl Call<'_> {
    pub fn fact(self, key: Option<Key>, out: &mut Sink<'_>) -> Fact {
        let key =
            key.unwrap_or_else(|| Key::new(Role::Tool, self.input.json().unwrap_or_default()));
        let mut call = out
            .tools()
            .named(Fact::new(Kind::Tool, &DIALECT, key).with_id(self.id.text()), &self.name.text());
        if self.starts_subagent {
            call = call.classed(ToolClass::Subagent);
        }
        call.with(self.input.json().map(|input| tools::input(input, out)))
    }
}

/// The subagent that a call started.
pub(super) fn subagent(call: Key) -> Fact {
    Fact::new(Kind::Subagent, &DIALECT, call.as_role(Role::Agent)).under(call)
}

pub(super) fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

pub(super) fn key(role: Role, id: Raw<'_>) -> Option<Key> {
    id.str().filter(|id| !id.is_empty()).map(|id| Key::new(role, id.as_bytes()))
}

pub(super) fn outcome(word: &str) -> Outcome {
    match word {
        "completed" => Outcome::Completed,
        "failed" => Outcome::Failed,
        "rejected" => Outcome::Rejected,
        _ => Outcome::Unfinished,
    }
}

pub(super) fn error_of(error: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    out.json(Field::Error, error.get("message").or(error.get("code")))
}

pub(super) fn usage(usage: Raw<'_>) -> Usage {
    let usage = usage.object();
    let tokens = Tokens::from_inclusive(
        usage.get("inputTokens").u64(),
        usage.get("outputTokens").u64(),
        usage.get("cacheReadTokens").u64(),
        usage.get("cacheWriteTokens").u64(),
    );
    let cost = usage.get("costUsd").f64().and_then(Cost::from_usd);
    Usage { cost, ..tokens.into() }
}

pub(super) fn compaction(key: Key, name: &str, tokens_before: Raw<'_>) -> Fact {
    let before = tokens_before.u64().map(|tokens| format!("{tokens} tokens before"));
    Fact::new(Kind::Other, &DIALECT, key)
        .named(name)
        .made_for(Purpose::Compaction)
        .note(Note::Context, before)
}
