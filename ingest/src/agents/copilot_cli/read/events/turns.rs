//! Prompts, and how their turns end. What Copilot calls a turn is one request and its calls.

use spanwatch_model::{Author, Effect, Fact, Field, Key, Kind, Outcome, Role};

use super::event::{Event, Line};
use crate::agents::copilot_cli::read::keys;
use crate::api::{Sink, tools};

#[derive(Default)]
pub struct Turns {
    current: Option<Key>,
    is_open: bool,
}

pub fn is_typed_while_idle(message: &Line<'_>) -> bool {
    message.agent().is_none()
        && author(message) == Author::Person
        && !message.data.get("delivery").is("steering")
}

impl Turns {
    pub fn current(&self) -> Option<Key> {
        self.current
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn prompt(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let named = event.get("interactionId").str().map(|id| keys::turn(&id));
        let author = author(event.line);
        let text = out.json(Field::Prompt, event.get("content")).map(|it| it.at(Some(event.at)));
        let prompt = |fact: Fact| fact.starting(event.at).with(text).written_by(author);

        let joins_turn = (named.is_some() && named == self.current)
            || (self.is_open && !is_typed_while_idle(event.line));
        if joins_turn && let Some(turn) = self.current {
            // Spans may know the rest of the turn by this message's id.
            out.mention(event.session, event.fact(Kind::Turn, turn).also(named));
            if author == Author::Person {
                out.fact(event.session, prompt(event.node(Kind::Prompt, event.key)));
            }
            return;
        }
        let key = named.unwrap_or(event.key.as_role(Role::Turn));
        self.current = Some(key);
        self.is_open = true;
        let turn = event.fact(Kind::Turn, key).with_id(event.get("interactionId").text());
        out.fact(event.session, prompt(turn));
    }

    /// A hook, or a background task's end, can set the agent to work again with no prompt.
    pub fn go_on(&mut self, event: &Event<'_>) {
        self.is_open |= event.agent.is_none();
    }

    /// With a message that asks for no tool. The model takes that for the turn's end by itself.
    pub fn replied(&mut self, event: &Event<'_>) {
        self.is_open &= event.agent.is_some();
    }

    pub fn fail(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        if let Some(turn) = self.end(Outcome::Failed, event) {
            let error = out.json(Field::Error, event.get("message"));
            out.mention(event.session, turn.with(error));
        }
    }

    pub fn interrupt(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        if let Some(turn) = self.end(Outcome::Unfinished, event) {
            out.mention(event.session, turn);
        }
    }

    fn end(&mut self, outcome: Outcome, event: &Event<'_>) -> Option<Fact> {
        if !self.is_open || event.agent.is_some() {
            return None;
        }
        self.is_open = false;
        Some(event.fact(Kind::Turn, self.current?).until(event.at).ended(outcome))
    }
}

/// The notice that a command in the background has ended. Its turn goes on from there.
pub fn report_shell(event: &Event<'_>, out: &mut Sink<'_>) {
    let shell = event.get("kind").object();
    let headline =
        tools::background_end(shell.get("exitCode").i64(), &shell.get("description").text());
    let text = out.text_headed(Field::Prompt, &event.get("content").text(), &headline);
    let report = event
        .node(Kind::Prompt, event.key)
        .starting(event.at)
        .with([text])
        .written_by(Author::Agent)
        .causing(Some(Effect::EndsShell { id: shell.get("shellId").text().into() }));
    out.fact(event.session, report);
}

/// A `source` names what injected the message, such as a skill or another agent.
fn author(message: &Line<'_>) -> Author {
    let is_injected = message.data.get("source").str().is_some_and(|source| source != "user");
    if is_injected || message.data.get("isAutopilotContinuation").is_true() {
        Author::Agent
    } else {
        Author::Person
    }
}
