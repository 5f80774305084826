//! What is new in one exchange with a model. Every request repeats the history, so only its end is
//! read.

use std::ops::Range;

use spanwatch_model::{Content, Fact, Field, Hint, Key, Outcome, Role, Time};

use super::calls::{self, Calls, Holder, Novelty, ReplyIds};
use super::hidden::{Hidden, report_on};
use super::messages::{Message, Speaker, Words};
use super::parts::Part;
use super::{envelopes, links};
use crate::api::Sink;
use crate::wire::otlp::Scope;

/// How far back results are looked for, in case a request's own were not its last messages.
const RECENT_MESSAGES: usize = 32;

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

impl Exchange<'_> {
    /// Adds the prompt and the reply to a request's fact, and emits the calls and results that it
    /// carries. `key` is the request's, in [`Role::Request`].
    pub fn of_request(&self, key: Key, request: Fact, out: &mut Sink<'_>) -> Fact {
        let mut request = self.with_prompt(request.also(key).also(key.as_role(Role::Record)), out);
        if !self.resumes() {
            request = request.with(self.system_prompt(out)).with(self.before_prompt(out));
        }
        self.emit_calls(key, out);
        self.report_switches(out);
        links::by_history(self, out);
        let reply = self.reply(request.outcome(), out);
        request = request.with(reply).with(self.thinking(out));
        if self.output.iter().any(Message::has_calls) {
            request = request.hint(Hint::AsksForTools);
        }
        request
    }

    /// An agent repeats its requests' messages, but is the only one to see a pause, or the results
    /// of its last calls.
    pub fn of_agent(&self, agent: Fact, out: &mut Sink<'_>) -> Fact {
        let messages: Vec<&Message> = self.input.iter().chain(self.output).collect();
        let (skipped, recent) = messages.split_at(first_recent(&messages));
        let mut calls = Calls::new(self.context(Holder::Agent), skipped);
        for message in recent {
            calls.read(message, Novelty::Repeated, out);
        }
        self.report_switches(out);
        self.with_prompt(agent, out)
    }

    fn report_switches(&self, out: &mut Sink<'_>) {
        let is_shown = |part: &Part| {
            matches!(part, Part::Text(Some(_)) | Part::Call { arguments: Some(_), .. })
        };
        let mut said = self.input.iter().filter(|message| message.speaker == Speaker::User);
        if said.any(|message| message.parts.iter().any(is_shown)) {
            report_on(self.hidden.input, self.trace, out);
        }
        if parts_of(self.output).any(is_shown) {
            report_on(self.hidden.output, self.trace, out);
        }
    }

    fn emit_calls(&self, request: Key, out: &mut Sink<'_>) {
        let input: Vec<&Message> = self.input.iter().collect();
        let first_new = last_reply(self.input).start;
        let first_read = first_recent(&input).min(first_new);
        let mut calls = Calls::new(self.context(Holder::Request), &input[..first_read]);
        for message in &input[first_read..first_new] {
            calls.read(message, Novelty::Repeated, out);
        }
        for message in &input[first_new..] {
            calls.read(message, Novelty::NewInputOf(request), out);
        }
        for message in self.output {
            calls.read(message, Novelty::ReplyOf(request), out);
        }
    }

    fn context(&self, holder: Holder) -> calls::Context {
        let latest_prompt = self.input.iter().rev().find_map(shown_prompt).unwrap_or_default();
        calls::Context {
            holder,
            reply_ids: self.reply_ids,
            trace: self.trace,
            history: self.trace.as_role(Role::Record).and(latest_prompt),
            hidden: self.hidden,
            start: self.start,
            end: self.end,
        }
    }

    /// Every node gets the prompt that its input ends with. The model's `find_prompts` decides
    /// which of them was a person's.
    fn with_prompt(&self, node: Fact, out: &mut Sink<'_>) -> Fact {
        let words = self.since_last_reply().iter().rev().find_map(prompt);
        if let Some(Words::Shown(text)) = &words {
            return node.with([out.text(Field::Prompt, text)]);
        }
        let has_no_input = self.input.iter().all(|message| message.speaker == Speaker::System);
        if words == Some(Words::Withheld) || has_no_input {
            node.with([Content::withheld(Field::Prompt, self.hidden.input)])
        } else if self.resumes() {
            node.hint(Hint::Resumes)
        } else {
            node
        }
    }

    /// The new user's messages before the last, in which an application may put what it retrieved.
    fn before_prompt(&self, out: &mut Sink<'_>) -> Vec<Content> {
        let mut texts: Vec<String> =
            self.since_last_reply().iter().filter_map(shown_prompt).collect();
        texts.pop();
        let slots = texts.iter().zip(0..);
        slots.map(|(text, slot)| out.text(Field::Context, text).in_slot(slot)).collect()
    }

    fn since_last_reply(&self) -> &[Message] {
        &self.input[last_reply(self.input).end..]
    }

    /// Whether the input ends with results or an answer, and holds no new prompt.
    fn resumes(&self) -> bool {
        let tail = self.since_last_reply();
        !tail.iter().any(|message| prompt(message).is_some())
            && parts_of(tail).any(|part| !matches!(part, Part::Text(_)))
    }

    fn system_prompt(&self, out: &mut Sink<'_>) -> Option<Content> {
        let system = self.input.iter().filter(|message| message.speaker == Speaker::System);
        let mut texts: Vec<String> = system.filter_map(Message::shown_text).collect();
        texts.dedup();
        if texts.is_empty() {
            return None;
        }
        Some(out.text(Field::System, &texts.join("\n\n")))
    }

    fn reply(&self, outcome: Option<Outcome>, out: &mut Sink<'_>) -> Option<Content> {
        let shown: Vec<String> = self.output.iter().filter_map(Message::shown_text).collect();
        let has_text = parts_of(self.output).any(|part| matches!(part, Part::Text(_)));
        let shows_calls =
            parts_of(self.output).any(|part| matches!(part, Part::Call { arguments: Some(_), .. }));
        // A reply that only calls tools is whole with no text.
        if !shown.is_empty() || (shows_calls && !has_text) {
            return Some(out.text(Field::Reply, &shown.join("\n")));
        }
        match outcome {
            None | Some(Outcome::Failed | Outcome::Unfinished) => None,
            Some(_) => Some(Content::withheld(Field::Reply, self.hidden.output)),
        }
    }

    fn thinking(&self, out: &mut Sink<'_>) -> Option<Content> {
        let mut thoughts: Vec<&str> = Vec::new();
        for part in parts_of(self.output) {
            if let Part::Thinking(thought) = part {
                thoughts.push(thought);
            }
        }
        let thinking = thoughts.join("\n");
        if thinking.trim().is_empty() {
            return None;
        }
        Some(out.text(Field::Thinking, &thinking))
    }
}

/// The words of a message that a person may have written.
fn prompt(message: &Message) -> Option<Words> {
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

/// Where the latest messages since the last prompt begin.
fn first_recent(messages: &[&Message]) -> usize {
    let prompted = messages.iter().rposition(|message| prompt(message).is_some()).unwrap_or(0);
    prompted.max(messages.len().saturating_sub(RECENT_MESSAGES))
}
