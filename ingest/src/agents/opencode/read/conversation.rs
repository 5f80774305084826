//! The turns of one session. A subagent's session has none: all its work is under one node.

use spanwatch_model::{
    About, Author, Content, Dialect, Fact, Field, Key, Kind, Note, Observation, Outcome, Rank,
    Ranked, Time,
};

use super::keys;
use crate::agents::opencode::installation::AGENT;
use crate::api::Sink;
use crate::wire::json::Raw;

/// Version 2 puts this before a subagent's task.
const TASK_PREAMBLE: &str = "You are a subagent spawned by another session.\n";
/// A session has such a title, with a date, until the model has given it one.
const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];

#[derive(Clone, Copy)]
pub struct Conversation {
    pub session: Key,
    pub dialect: &'static Dialect,
    subagent: Option<Key>,
    /// Or the subagent, once it has its task.
    turn: Option<Key>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Working,
    /// The model is about to be asked again, so a prompt only steers the turn.
    BetweenSteps,
    Over,
}

/// What OpenCode says about a session as a whole.
#[derive(Clone, Default, PartialEq)]
pub struct Info {
    pub id: String,
    pub parent: Option<String>,
    pub title: Option<String>,
    pub directory: Option<String>,
    pub version: Option<String>,
    /// Which of the configured agents runs in it.
    pub agent: Option<String>,
    pub created: Option<Time>,
    pub updated: Option<Time>,
}

impl Conversation {
    pub fn new(id: &str, dialect: &'static Dialect) -> Conversation {
        let session = keys::session(id);
        Conversation { session, dialect, subagent: None, turn: None, stage: Stage::Working }
    }

    pub fn describe(&mut self, info: &Info, out: &mut Sink<'_>) {
        if let Some(parent) = &info.parent {
            let key = keys::subagent(&info.id);
            self.subagent = Some(key);
            let subagent = Fact::new(Kind::Subagent, self.dialect, key)
                .with_id(&info.id)
                .named(info.agent.as_deref().unwrap_or_default())
                .starting(info.created)
                .note(Note::Task, info.title.as_deref().map(without_agent));
            out.observe(self.session, Observation::SameSession(keys::session(parent)));
            out.about(self.session, About::new(AGENT, ""));
            out.mention(self.session, subagent);
            return;
        }
        let about = About {
            title: title(info.title.as_deref(), info.updated),
            cwd: Ranked::new(Rank::Own, info.directory.as_ref()),
            version: Ranked::new(Rank::Own, info.version.as_ref()),
            born: info.created,
            ..About::new(AGENT, &info.id)
        };
        out.about(self.session, about);
    }

    pub fn rename(&self, text: Option<&str>, at: Option<Time>, out: &mut Sink<'_>) {
        if self.subagent.is_none() {
            out.about(self.session, About { title: title(text, at), ..About::default() });
        }
    }

    /// What work goes under.
    pub fn parent(&self) -> Option<Key> {
        self.subagent.or(self.turn)
    }

    /// The text of a user's message.
    pub fn prompt_text(&self, text: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
        if self.subagent.is_some()
            && let Some(task) = text.text().strip_prefix(TASK_PREAMBLE)
        {
            return Some(out.text(Field::Prompt, task));
        }
        out.json(Field::Prompt, text)
    }

    /// The node for a user's message, without its time and text.
    pub fn prompt(&mut self, message: &str, author: Author) -> Fact {
        let key = keys::turn(message);
        let is_steering = self.is_between_steps() && self.turn.is_some();
        if !is_steering {
            self.stage = Stage::Working;
        }
        let within = Fact::new(Kind::Prompt, self.dialect, key).with_id(message).under(self.turn);
        match self.subagent {
            Some(_) if self.turn.is_some() => within.written_by(Author::Agent),
            Some(subagent) => {
                self.turn = Some(subagent);
                Fact::new(Kind::Subagent, self.dialect, subagent).written_by(Author::Agent)
            }
            None if is_steering => within.written_by(author),
            None => {
                self.turn = Some(key);
                Fact::new(Kind::Turn, self.dialect, key).with_id(message).written_by(author)
            }
        }
    }

    /// The node for `/compact`.
    pub fn compact_command(&mut self, message: &str, at: Option<Time>) -> Fact {
        let command = Content::inline(Field::Prompt, "/compact");
        self.prompt(message, Author::Command).starting(at).with([command])
    }

    /// The request of an assistant's message. One that comes after the turn's end, as when a
    /// subagent reports from the background, opens another.
    pub fn request(&mut self, message: &str, start: Option<Time>, out: &mut Sink<'_>) -> Fact {
        if self.stage == Stage::Over && self.subagent.is_none() {
            let turn = self.prompt(message, Author::Agent);
            out.mention(self.session, turn.starting(start));
        }
        self.stage = Stage::Working;
        self.mention_request(message).starting(start)
    }

    pub fn mention_request(&self, message: &str) -> Fact {
        Fact::new(Kind::Request, self.dialect, keys::request(message))
            .with_id(message)
            .under(self.parent())
    }

    /// Says that the turn goes on with another request.
    pub fn expect_step(&mut self) {
        self.stage = Stage::BetweenSteps;
    }

    pub fn is_between_steps(&self) -> bool {
        self.stage == Stage::BetweenSteps
    }

    pub fn end_turn(&mut self, outcome: Outcome, at: Option<Time>, out: &mut Sink<'_>) {
        self.stage = Stage::Over;
        let Some(key) = self.parent() else { return };
        let kind = if self.subagent.is_some() { Kind::Subagent } else { Kind::Turn };
        out.mention(self.session, Fact::new(kind, self.dialect, key).until(at).ended(outcome));
    }
}

fn title(text: Option<&str>, at: Option<Time>) -> Ranked {
    let is_given = |text: &&str| !PLACEHOLDER_TITLES.iter().any(|start| text.starts_with(start));
    Ranked::new(Rank::Latest(at.map_or(0, Time::millis) as u64), text.filter(is_given))
}

/// Version 1 calls a subagent's session `read code (@general subagent)`.
fn without_agent(title: &str) -> &str {
    title.rsplit_once(" (@").map_or(title, |(task, _)| task)
}
