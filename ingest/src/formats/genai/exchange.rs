//! One exchange with a model, and the parts of its messages that matter.

use std::ops::Range;

use spanwatch_model::{Key, Time};

use super::calls::ReplyIds;
use super::envelopes;
use super::hidden::Hidden;
use super::messages::{Message, Speaker, Words};
use super::parts::Part;
use crate::wire::otlp::Scope;

/// What went into a request or an agent, and what came out. Either is empty if it was withheld.
pub struct Exchange<'a> {
    pub input: &'a [Message],
    pub output: &'a [Message],
    pub trace: Key,
    pub scope: &'a Scope,
    pub reply_ids: ReplyIds,
    pub hidden: Hidden,
    pub start: Option<Time>,
    pub end: Option<Time>,
}

/// The words of a message that a person may have written.
pub(super) fn prompt(message: &Message) -> Option<Words> {
    if message.speaker != Speaker::User {
        return None;
    }
    match message.words()? {
        Words::Shown(text) => Some(Words::Shown(envelopes::typed(&text)?.to_owned())),
        Words::Withheld => Some(Words::Withheld),
    }
}

pub(super) fn shown_prompt(message: &Message) -> Option<String> {
    prompt(message)?.shown()
}

pub(super) fn parts_of(messages: &[Message]) -> impl Iterator<Item = &Part> {
    messages.iter().flat_map(|message| &message.parts)
}

/// The model's last reply, which can be several messages. Empty, and at the start, if there is
/// none.
pub(super) fn last_reply(messages: &[Message]) -> Range<usize> {
    let is_reply = |message: &Message| message.speaker == Speaker::Assistant;
    let end = messages.iter().rposition(is_reply).map_or(0, |last| last + 1);
    let before = messages[..end].iter().rposition(|message| !is_reply(message));
    before.map_or(0, |before| before + 1)..end
}
