//! What the event streams of a running agent share: they may have no times, they mark no model
//! requests, their text arrives in pieces, and their call ids can repeat.

mod call_ids;
mod growing;

use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind, Outcome, Precision, Role, Time};

pub use self::call_ids::{CallIds, Unseen, is_counter};
pub use self::growing::{Growing, Progress};
use crate::api::{Clock, Origin, Sink};

/// Where a stream has got to.
pub struct Run {
    pub session: Key,
    pub turn: Option<Key>,
    /// The subagent that the current record belongs to.
    pub agent: Option<Key>,
    pub now: Time,
    dialect: &'static Dialect,
    source: Key,
    /// Set for a pipe, which has no path to tell it from the others in the journal.
    is_piped: bool,
    records: u64,
    clock: Clock,
    precision: Precision,
}

impl Run {
    /// Until the stream names its session, its source stands for one.
    pub fn new(dialect: &'static Dialect, origin: &Origin) -> Run {
        let path = origin
            .path
            .as_deref()
            .map(|path| path.as_os_str().as_encoded_bytes())
            .unwrap_or_default();
        let source = Key::new(Role::Session, dialect.name).and(path);

        Run {
            session: source,
            turn: None,
            agent: None,
            now: Time::MIN,
            dialect,
            source,
            is_piped: origin.path.is_none(),
            records: 0,
            clock: Clock::default(),
            precision: Precision::Measured,
        }
    }

    /// Moves on to the next record.
    pub fn tick(&mut self, stamped: Option<Time>, out: &Sink<'_>) {
        if self.records == 0 && self.is_piped {
            self.source = self.source.and(out.arrived.nanos().to_le_bytes());
        }
        self.records += 1;
        (self.now, self.precision) = self.clock.tick(stamped, out.arrived);
    }

    /// A key for what the current record describes, when that has no id.
    pub fn here(&self) -> Key {
        self.source.as_role(Role::Record).and(self.records.to_le_bytes())
    }

    /// A fact that says nothing of when or where its node is.
    pub fn fact(&self, kind: Kind, key: Key) -> Fact {
        Fact::new(kind, self.dialect, key)
    }

    /// A node of the current turn, which began by now.
    pub fn node(&self, kind: Kind, key: Key) -> Fact {
        Fact::new(kind, self.dialect, key)
            .under(self.agent)
            .under(self.turn)
            .starting(self.now)
            .timed(self.precision)
    }

    /// A node that has ended now.
    pub fn ended(&self, kind: Kind, key: Key, outcome: Outcome) -> Fact {
        Fact::new(kind, self.dialect, key).until(self.now).ended(outcome).timed(self.precision)
    }

    pub fn begin_turn(&mut self, key: Key) -> Fact {
        let key = key.as_role(Role::Turn);
        self.turn = Some(key);
        Fact::new(Kind::Turn, self.dialect, key).starting(self.now).timed(self.precision)
    }

    pub fn end_turn(&self, outcome: Outcome, error: Option<Content>, out: &mut Sink<'_>) {
        if let Some(turn) = self.turn {
            out.mention(self.session, self.ended(Kind::Turn, turn, outcome).with(error));
        }
    }

    /// A reply or a thought. It is a row of its own, since there is no request to hold it.
    pub fn say(&self, key: Key, text: Option<Content>, progress: Progress, out: &mut Sink<'_>) {
        let Some(text) = text else { return };
        let name = if text.field() == Field::Thinking { "thinking" } else { "reply" };
        let mut said = self
            .node(Kind::Other, key.as_role(Role::Record))
            .named(name)
            .with([text.at(Some(self.now))]);
        if progress == Progress::Whole {
            said = said.until(self.now);
        }
        out.fact(self.session, said);
    }
}
