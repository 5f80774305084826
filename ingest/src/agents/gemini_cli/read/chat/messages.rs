//! The messages of a chat: prompts, replies and notices.

use spanwatch_model::{Content, Fact, Field, Hint, Kind, Outcome, Role, Time, Usage};

use super::{Chat, DIALECT};
use crate::agents::gemini_cli::read::nodes::Counts;
use crate::api::Sink;
use crate::formats::session_file::compaction;
use crate::wire::json::{Object, Raw};

/// What the agent itself says in the user's name.
const INJECTED: [&str; 4] =
    ["<session_context>", "<hook_context>", "System: Please continue", "System: Potential loop"];

/// What a message of type `user` is.
enum UserMessage<'a> {
    Prompt(Raw<'a>),
    /// A compaction's result.
    Summary(Raw<'a>),
    /// Context, or the results of calls once more.
    Injected,
}

pub fn is_prompt(message: &Object<'_>) -> bool {
    message.get("type").is("user") && matches!(UserMessage::of(message), UserMessage::Prompt(_))
}

impl Chat {
    pub(super) fn message(&mut self, message: &Object<'_>, out: &mut Sink<'_>) {
        let at = message.get("timestamp").time();
        match &*message.get("type").text() {
            "user" => match UserMessage::of(message) {
                UserMessage::Prompt(text) => self.prompt(text, message, at, out),
                UserMessage::Summary(text) => self.compaction(text, message, at, out),
                UserMessage::Injected => {}
            },
            "gemini" => self.reply(message, at, out),
            "info" if message.get("content").is("Request cancelled.") => {
                self.end_turn(Outcome::Unfinished, message, out);
            }
            "error" if message.get("content").text().contains("API Error") => {
                self.end_turn(Outcome::Failed, message, out);
            }
            "info" | "warning" | "error" => {}
            other => out.unknown("message", other),
        }
        self.latest = self.latest.max(at);
    }

    fn prompt(
        &mut self,
        text: Raw<'_>,
        message: &Object<'_>,
        at: Option<Time>,
        out: &mut Sink<'_>,
    ) {
        let id = message.get("id").text();
        let text = out.json(Field::Prompt, text).map(|text| text.at(at));
        if let Some(subagent) = self.subagent {
            // Later messages only urge it to finish.
            if !self.is_turn_open {
                out.fact(self.session, Fact::new(Kind::Subagent, &DIALECT, subagent).with(text));
            }
            self.is_turn_open = true;
            return;
        }
        let key = self.key(Role::Turn, &id);
        if !self.turns.contains(&key) {
            self.turns.push(key);
            self.is_turn_open = true;
        }
        let turn = Fact::new(Kind::Turn, &DIALECT, key).with_id(id).starting(at);
        out.fact(self.session, turn.with(text));
    }

    /// It has no parent, since the logs may show that a command began it.
    fn compaction(
        &self,
        text: Raw<'_>,
        message: &Object<'_>,
        at: Option<Time>,
        out: &mut Sink<'_>,
    ) {
        let node = compaction(&DIALECT, self.key(Role::Record, &message.get("id").text()), None)
            .under(self.subagent)
            .starting(at)
            .start_estimated()
            .until(at)
            .with(out.json(Field::Output, text));
        out.fact(self.session, node);
    }

    fn reply(&mut self, message: &Object<'_>, at: Option<Time>, out: &mut Sink<'_>) {
        let id = message.get("id").text();
        let key = self.key(Role::Request, &id);
        let calls = message.get("toolCalls").items();
        let counts = message.get("tokens").object();
        // The agent makes some replies up, to keep the roles alternating.
        if counts.0.is_empty() && !message.has("model") {
            self.calls(&calls, None, message, out);
            return;
        }
        let count = |member| counts.get(member).u64();
        let counts = Counts {
            input: count("input"),
            cached: count("cached"),
            tool: count("tool"),
            output: count("output"),
            thoughts: count("thoughts"),
        };
        let mut request = Fact::new(Kind::Request, &DIALECT, key)
            .with_id(id)
            .under(self.parent())
            .named(message.get("model").text())
            .starting(self.latest.min(at))
            .start_estimated()
            .until(at)
            .ended(Outcome::Completed)
            .used(Usage::from(counts.tokens()));
        for (slot, text) in texts(message.get("content")).into_iter().enumerate() {
            let text = out.json(Field::Reply, text);
            request = request.with(text.map(|text| text.in_slot(slot as u32).at(at)));
        }
        if request.pieces(Field::Reply).is_empty() {
            // It has calls, which are written a moment later. The empty text shows that the logs
            // withhold nothing.
            request = request.hint(Hint::AsksForTools).with([Content::inline(Field::Reply, "")]);
        } else if self.subagent.is_none() {
            self.is_turn_open = !calls.is_empty();
        }
        let thoughts = thoughts(message.get("thoughts"));
        if !thoughts.is_empty() {
            request = request.with([out.text(Field::Thinking, &thoughts).at(at)]);
        }
        out.fact(self.session, request);
        self.calls(&calls, Some(key), message, out);
    }

    fn end_turn(&mut self, outcome: Outcome, notice: &Object<'_>, out: &mut Sink<'_>) {
        let Some(&turn) = self.turns.last().filter(|_| self.is_turn_open) else { return };
        self.is_turn_open = false;
        let mut turn = Fact::new(Kind::Turn, &DIALECT, turn)
            .until(notice.get("timestamp").time())
            .ended(outcome);
        if outcome == Outcome::Failed {
            turn = turn.with(out.json(Field::Error, notice.get("content")));
        }
        out.mention(self.session, turn);
    }
}

impl<'a> UserMessage<'a> {
    fn of(message: &Object<'a>) -> UserMessage<'a> {
        // With `@file`, the content has the file as well.
        let content = message.get("displayContent").or(message.get("content"));
        if content.items().iter().any(|part| part.get("functionResponse").exists()) {
            return UserMessage::Injected;
        }
        for text in texts(content) {
            let words = text.text();
            let words = words.trim_start();
            if words.starts_with('<') && words.contains("<state_snapshot>") {
                return UserMessage::Summary(text);
            }
            if !INJECTED.iter().any(|start| words.starts_with(start)) {
                return UserMessage::Prompt(text);
            }
        }
        UserMessage::Injected
    }
}

/// The texts in a content that is a string or a list of parts. Empty ones are left out.
fn texts(content: Raw<'_>) -> Vec<Raw<'_>> {
    let mut texts = vec![content];
    for part in content.items() {
        let members = part.object();
        if !members.get("thought").is_true() {
            texts.push(members.get("text").or(part));
        }
    }
    texts.retain(|text| text.json().is_some_and(|json| json.starts_with('"') && json.len() > 2));
    texts
}

fn thoughts(list: Raw<'_>) -> String {
    let mut paragraphs = Vec::new();
    for thought in list.items() {
        let thought = thought.object();
        if let Some(subject) = thought.get("subject").str().filter(|subject| !subject.is_empty()) {
            paragraphs.push(format!("**{subject}**"));
        }
        paragraphs.extend(thought.get("description").str().map(String::from));
    }
    paragraphs.join("\n\n")
}
