//! What is new in one exchange with a model. Every request repeats the history, so only its end is
//! read.

use spanwatch_model::{Content, Fact, Field, Hint, Key, Outcome, Role};

use super::calls::{self, Calls, Holder, Novelty};
use super::exchange::{Exchange, last_reply, parts_of, prompt, shown_prompt};
use super::hidden::report_on;
use super::links;
use super::messages::{Message, Speaker, Words};
use super::parts::Part;
use crate::api::Sink;

/// How far back results are looked for, in case a request's own were not its last messages.
const RECENT_MESSAGES: usize = 32;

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

/// Where the latest messages since the last prompt begin.
fn first_recent(messages: &[&Message]) -> usize {
    let prompted = messages.iter().rposition(|message| prompt(message).is_some()).unwrap_or(0);
    prompted.max(messages.len().saturating_sub(RECENT_MESSAGES))
}
