//! Where turns begin and end, what opened them, and which of them the user took back.

use spanwatch_model::{
    About, Author, Content, Fact, Field, Hint, Key, Kind, Observation, Outcome, Rank, Ranked, Role,
};

use super::Rollout;
use super::context::{Context, DIALECT};
use super::line::{Payload, parts, texts};
use super::messages;
use super::thread::Layout;
use crate::agents::codex::read::{prompt, switches};
use crate::api::Sink;
use crate::wire::json::Raw;

/// Errors about a request of the user's, which leave the turn running.
const HARMLESS_ERRORS: [&str; 2] = ["thread_rollback_failed", "active_turn_not_steerable"];

#[derive(Clone, Copy)]
pub struct Turn {
    pub key: Key,
    opened_by: OpenedBy,
    is_over: bool,
    pub prompted: bool,
    /// Its latest compaction.
    pub compaction: Option<Key>,
    /// It has `token_usage_record`s, which its `token_count`s repeat.
    pub has_records: bool,
    pub review: Option<Review>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OpenedBy {
    /// `task_started`. Later prompts are then part of the turn, until it is over.
    Event,
    /// Versions without that event open a turn with each prompt.
    Prompt,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Review {
    Entered,
    /// The reviewer's turn has started.
    Running,
    Over,
}

/// A message that a rollback counts.
#[derive(Clone, Copy)]
pub enum Message {
    Opened(Key),
    MidTurn,
}

impl Turn {
    /// Whether it is known to be running.
    pub fn takes_prompts(self) -> bool {
        self.opened_by == OpenedBy::Event && !self.is_over
    }
}

impl Rollout {
    pub(super) fn task_started(
        &mut self,
        event: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        self.counts.set_window(event.model_context_window);
        let id = event.turn_id.text();
        if self.reviewer_started(&id, context, out) {
            return;
        }
        let context = self.begin_turn(&id, OpenedBy::Event, context, out);
        if context.is_in_subagent() {
            self.name_reviewer(&id, context, out);
            self.requests.expect(context, out);
        } else if let Some(point) = context.point() {
            out.observe(context.session, Observation::Continues { point, at: context.at });
        }
    }

    pub(super) fn task_complete(
        &mut self,
        event: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        if event.error.exists() {
            let error = out.json(Field::Error, event.error.get("message"));
            self.requests.fail(error, context, out);
        } else if self.layout() == Layout::Events
            && self.requests.is_unanswered()
            && !event.last_agent_message.exists()
        {
            let error = Content::withheld(Field::Error, &switches::ERROR);
            self.requests.fail(Some(error), context, out);
        }
        let outcome = if self.requests.has_failed() { Outcome::Failed } else { Outcome::Completed };
        self.end_turn(outcome, context, out);
    }

    /// Only some older versions write this event.
    pub(super) fn error(&mut self, event: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        let cause = event.codex_error_info.json().unwrap_or_default();
        let is_harmless = HARMLESS_ERRORS.iter().any(|name| cause.contains(name));
        let message = out.json(Field::Error, event.message);
        if is_harmless || self.turn.is_none_or(|turn| turn.is_over) {
            let warning = context.remark(Kind::Other, out).named("warning").with(message);
            out.fact(context.session, warning);
        } else {
            self.requests.fail(message, context, out);
        }
    }

    /// Returns the context of the lines that follow.
    pub(super) fn begin_turn(
        &mut self,
        id: &str,
        opened_by: OpenedBy,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Context {
        if self.turn.is_some_and(|turn| !turn.takes_prompts()) && self.requests.has_reply() {
            self.requests.end_turn(Outcome::Completed, context, out);
        }
        let by_position = || context.file.as_role(Role::Turn).and(out.offset().to_le_bytes());
        let key = if id.is_empty() { by_position() } else { Key::new(Role::Turn, id) };
        self.turn = Some(Turn {
            key,
            opened_by,
            is_over: false,
            prompted: false,
            compaction: None,
            has_records: false,
            review: None,
        });
        self.requests.begin_turn(key, context.at);
        self.calls.begin_turn();
        if context.is_in_subagent() {
            return context;
        }
        // The prompt's time replaces this one, since it is all that log events have to be paired
        // by.
        let turn = Fact::new(Kind::Turn, &DIALECT, key).with_id(id).starting(context.at);
        out.mention(context.session, turn.start_estimated());
        Context { parent: Some(key), ..context }
    }

    pub(super) fn end_turn(&mut self, outcome: Outcome, context: Context, out: &mut Sink<'_>) {
        self.requests.end_turn(outcome, context, out);
        if self.turn.is_some_and(|turn| turn.compaction.is_some()) && !self.requests.has_any() {
            self.command("/compact", context, out);
        }
        if let Some(turn) = &mut self.turn {
            turn.is_over = true;
        }
        if let Some(owner) = context.owner() {
            out.mention(context.session, owner.until(context.at).ended(outcome));
        }
        self.subagents.look_for_files(out);
    }

    pub(super) fn prompt(&mut self, content: Raw<'_>, mut context: Context, out: &mut Sink<'_>) {
        if self.reviewer().is_some() {
            return;
        }
        if !self.turn.is_some_and(Turn::takes_prompts) {
            context = self.begin_turn("", OpenedBy::Prompt, context, out);
        }
        let Some(turn) = &mut self.turn else { return };
        let is_first = !turn.prompted;
        turn.prompted = true;
        // A compaction that comes before its turn's prompt was not asked for.
        if is_first && let Some(compaction) = turn.compaction {
            let compaction = Fact::new(Kind::Other, &DIALECT, compaction).hint(Hint::Automatic);
            out.mention(context.session, compaction);
        }
        let message = if is_first { Message::Opened(turn.key) } else { Message::MidTurn };

        let (author, said) = said_in(content, context, out);
        let opens_thread = self.is_from_start && self.messages.is_empty();
        let fact = match context.owner() {
            Some(agent) if agent.kind() == Kind::Subagent => {
                agent.with(said.into_iter().map(|task| messages::later_task(task, context)))
            }
            Some(turn) if is_first => {
                // A title is otherwise taken only from what a person asked.
                if author == Author::Agent && opens_thread {
                    let title = Ranked::new(Rank::Fallback, said.first().map(Content::preview));
                    out.about(context.session, About { title, ..About::default() });
                }
                turn.with(said).written_by(author)
            }
            _ => context.remark(Kind::Prompt, out).with(said).written_by(author),
        };
        out.fact(context.session, fact.starting(context.at).timed(context.precision));
        self.messages.push(message);
        self.requests.expect(context, out);
    }

    /// A turn with no prompt was opened by what the user typed for Codex itself.
    pub(super) fn command(&self, typed: &str, context: Context, out: &mut Sink<'_>) {
        if let Some(turn) =
            self.turn.filter(|turn| !turn.prompted && Some(turn.key) == context.parent)
        {
            let command =
                Fact::new(Kind::Turn, &DIALECT, turn.key).with([out.text(Field::Prompt, typed)]);
            out.mention(context.session, command.written_by(Author::Command));
        }
    }

    /// `num_turns` counts the user's messages, those typed during a turn too.
    pub(super) fn rolled_back(
        &mut self,
        event: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        if context.is_in_subagent() {
            return;
        }
        for _ in 0..event.num_turns.u64().unwrap_or(0) {
            match self.messages.pop() {
                Some(Message::Opened(turn)) => {
                    let turn = Fact::new(Kind::Turn, &DIALECT, turn).hint(Hint::Abandoned);
                    out.mention(context.session, turn);
                }
                Some(Message::MidTurn) => {}
                None => return out.pass_over("a rollback reaches before the part that was read"),
            }
        }
    }
}

/// A prompt's pieces without their wrappers, and who wrote it.
fn said_in(content: Raw<'_>, context: Context, out: &mut Sink<'_>) -> (Author, Vec<Content>) {
    let mut author = Author::Person;
    let mut said = Vec::new();
    for part in parts(content) {
        let text = part.text.text();
        let piece = match prompt::unwrap(&text) {
            Some(unwrapped) => {
                author = author.max(unwrapped.author);
                Some(out.text(Field::Prompt, &unwrapped.text))
            }
            None => texts(Field::Prompt, std::slice::from_ref(&part), out).pop(),
        };
        if let Some(piece) = piece {
            said.push(piece.in_slot(said.len() as u32).at(Some(context.at)));
        }
    }
    (author, said)
}
