//! What one channel says about one node.

mod merge;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use thin_vec::ThinVec;

use super::channel::{Channel, Dialect};
use super::content::{Content, Field, Location};
use super::description::{
    Author, Description, Kind, Lifetime, Outcome, Purpose, ToolClass, WaitReason,
};
use super::effect::Effect;
use super::hint::{Hint, Hints};
use super::key::{Key, Role};
use super::note::Note;
use super::time::{Precision, Time};
use super::usage::Usage;

/// A statement about a turn, request, call or other node. Facts that share a key are about the same
/// node.
///
/// Readers build one with [`Fact::new`] and the methods after it, which accept unknown values and
/// leave them unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    kind: Kind,
    description: Description,
    hints: Hints,
    #[serde(with = "super::statics")]
    dialect: &'static Dialect,
    /// Sorted, and never empty.
    keys: Keys,
    /// Sorted, which puts the nearest kind of parent first.
    parents: Keys,
    id: CompactString,
    name: CompactString,
    start: Option<Time>,
    end: Option<Time>,
    start_precision: Precision,
    end_precision: Precision,
    outcome: Option<Outcome>,
    retries: u16,
    usage: Option<Box<Usage>>,
    effect: Option<Box<Effect>>,
    /// Sorted by field, then slot.
    contents: ThinVec<Content>,
    /// Sorted by label.
    notes: ThinVec<(Note, CompactString)>,
    /// See [`Fact::sighting`]. It is boxed because most facts have none.
    sighted: Option<Box<Sighted>>,
    record: Option<Location>,
}

type Keys = SmallVec<[Key; 2]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Sighted {
    /// The key of the call's id.
    pub id: Key,
    pub at: Time,
}

/// Building.
impl Fact {
    pub fn new(kind: Kind, dialect: &'static Dialect, key: Key) -> Fact {
        Fact {
            kind,
            description: Description::default(),
            hints: Hints::default(),
            dialect,
            keys: smallvec::smallvec![key],
            parents: Keys::new(),
            id: CompactString::default(),
            name: CompactString::default(),
            start: None,
            end: None,
            start_precision: Precision::Measured,
            end_precision: Precision::Measured,
            outcome: None,
            retries: 0,
            usage: None,
            effect: None,
            contents: ThinVec::new(),
            notes: ThinVec::new(),
            sighted: None,
            record: None,
        }
    }

    /// Adds another key that this node goes by.
    pub fn also(mut self, key: impl Into<Option<Key>>) -> Fact {
        if let Some(key) = key.into() {
            insert_sorted(&mut self.keys, key);
        }
        self
    }

    /// Adds a possible parent. Name every one that is known: the nearest that exists is used.
    pub fn under(mut self, parent: impl Into<Option<Key>>) -> Fact {
        if let Some(parent) = parent.into() {
            insert_sorted(&mut self.parents, parent);
        }
        self
    }

    /// Makes this one sighting of a call, or of its approval, whose id other calls may have too.
    /// Its own key must name only this sighting. Derivation works out which sightings are of one
    /// call.
    pub fn sighting(mut self, call_id: &str, at: Option<Time>) -> Fact {
        if call_id.is_empty() {
            return self;
        }
        let id = Key::new(Role::Tool, call_id);
        self.sighted = Some(Box::new(Sighted { id, at: at.unwrap_or(Time::MAX) }));
        // Naming the id as a parent brings all its sightings into one group.
        self.under(id)
    }

    /// The producer's id. Only a node that has none is paired with another channel's by name and
    /// time.
    pub fn with_id(self, id: impl AsRef<str>) -> Fact {
        Fact { id: id.as_ref().into(), ..self }
    }

    /// A tool's, model's, agent's or span's name.
    pub fn named(self, name: impl AsRef<str>) -> Fact {
        Fact { name: name.as_ref().into(), ..self }
    }

    pub fn starting(self, start: impl Into<Option<Time>>) -> Fact {
        Fact { start: start.into(), ..self }
    }

    pub fn until(self, end: impl Into<Option<Time>>) -> Fact {
        Fact { end: end.into(), ..self }
    }

    pub fn start_estimated(self) -> Fact {
        Fact { start_precision: Precision::Estimated, ..self }
    }

    pub fn end_estimated(self) -> Fact {
        Fact { end_precision: Precision::Estimated, ..self }
    }

    /// For both the start and the end. One that was marked as an estimate stays one.
    pub fn timed(mut self, precision: Precision) -> Fact {
        self.start_precision = self.start_precision.max(precision);
        self.end_precision = self.end_precision.max(precision);
        self
    }

    pub fn ended(self, outcome: impl Into<Option<Outcome>>) -> Fact {
        Fact { outcome: outcome.into(), ..self }
    }

    /// For a turn or a prompt.
    pub fn written_by(mut self, author: Author) -> Fact {
        self.description.author = author;
        self
    }

    /// For a request, or for the node that marks a compaction.
    pub fn made_for(mut self, purpose: Purpose) -> Fact {
        self.description.purpose = purpose;
        self
    }

    /// For a request: how many attempts failed before its last one.
    pub fn retried(self, retries: u64) -> Fact {
        Fact { retries: retries.try_into().unwrap_or(u16::MAX), ..self }
    }

    /// For a call.
    pub fn classed(mut self, class: impl Into<Option<ToolClass>>) -> Fact {
        self.description.class = class.into();
        self
    }

    /// For a wait.
    pub fn waiting_for(mut self, reason: WaitReason) -> Fact {
        self.description.reason = reason;
        self
    }

    /// For a wait that was put to a person, or to a hook in their place, and not settled by a rule.
    pub fn asked(mut self) -> Fact {
        self.description.is_asked = true;
        self
    }

    pub fn lasting(mut self, lifetime: Lifetime) -> Fact {
        self.description.lifetime = lifetime;
        self
    }

    /// For a framework's internal step, which is folded away by default.
    pub fn bookkeeping(mut self) -> Fact {
        self.description.is_bookkeeping = true;
        self
    }

    pub fn hint(mut self, hint: impl Into<Option<Hint>>) -> Fact {
        if let Some(hint) = hint.into() {
            self.hints.insert(hint);
        }
        self
    }

    pub fn used(self, usage: impl Into<Option<Usage>>) -> Fact {
        let usage = usage.into().filter(|usage| *usage != Usage::default());
        Fact { usage: usage.map(Box::new), ..self }
    }

    pub fn causing(self, effect: Option<Effect>) -> Fact {
        Fact { effect: effect.map(Box::new).or(self.effect), ..self }
    }

    pub fn with(mut self, contents: impl IntoIterator<Item = Content>) -> Fact {
        for content in contents {
            self.add_content(content);
        }
        self
    }

    /// Adds a short labelled value for the detail pane.
    pub fn note(mut self, label: impl Into<Note>, value: Option<impl AsRef<str>>) -> Fact {
        if let Some(value) = value {
            self.add_note(label.into(), value.as_ref().into());
        }
        self
    }

    /// The raw record behind this fact, unless it names one already.
    pub fn read_from(mut self, record: Option<Location>) -> Fact {
        self.record = self.record.or(record);
        self
    }
}

/// Reading.
impl Fact {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.dialect
    }

    pub fn channel(&self) -> Channel {
        self.dialect.channel
    }

    /// The smallest of its keys.
    pub fn key(&self) -> Key {
        self.keys[0]
    }

    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Empty when it has none.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Empty when it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn class(&self) -> Option<ToolClass> {
        self.description.class
    }

    pub fn purpose(&self) -> Purpose {
        self.description.purpose
    }

    pub fn is_asked(&self) -> bool {
        self.description.is_asked
    }

    pub fn start(&self) -> Option<Time> {
        self.start
    }

    pub fn end(&self) -> Option<Time> {
        self.end
    }

    pub fn start_precision(&self) -> Precision {
        self.start_precision
    }

    pub fn end_precision(&self) -> Precision {
        self.end_precision
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome
    }

    pub fn retries(&self) -> u16 {
        self.retries
    }

    pub fn usage(&self) -> Option<Usage> {
        self.usage.as_deref().copied()
    }

    /// Sorted by field, then slot.
    pub fn contents(&self) -> &[Content] {
        &self.contents
    }

    pub fn pieces(&self, field: Field) -> &[Content] {
        let first = self.contents.partition_point(|content| content.field() < field);
        let after = self.contents.partition_point(|content| content.field() <= field);
        &self.contents[first..after]
    }

    pub fn notes(&self) -> impl Iterator<Item = (Note, &str)> {
        self.notes.iter().map(|(label, value)| (*label, value.as_str()))
    }

    /// The newest raw record behind this fact.
    pub fn record(&self) -> Option<Location> {
        self.record
    }

    /// Whether its counts are missing, or only placeholders.
    pub(crate) fn has_usage_gap(&self) -> bool {
        self.pieces(Field::Usage).iter().any(|piece| piece.gap().is_some())
    }

    pub(crate) fn effect(&self) -> Option<&Effect> {
        self.effect.as_deref()
    }

    pub(crate) fn parents(&self) -> &[Key] {
        &self.parents
    }

    pub(crate) fn description(&self) -> Description {
        self.description
    }

    pub(crate) fn hints(&self) -> Hints {
        self.hints
    }

    pub(crate) fn sighted(&self) -> Option<Sighted> {
        self.sighted.as_deref().copied()
    }
}

/// The changes that merging and derivation make.
impl Fact {
    /// Undoes [`Fact::sighting`], once it is known which call this is.
    pub(crate) fn resolve_sighting(&mut self) {
        if let Some(sighted) = self.sighted.take() {
            self.parents.retain(|parent| *parent != sighted.id);
        }
    }

    pub(crate) fn set_usage(&mut self, usage: Option<Usage>) {
        self.usage = usage.map(Box::new);
    }

    pub(crate) fn retain_contents(&mut self, keep: impl FnMut(&Content) -> bool) {
        self.contents.retain(keep);
    }

    pub(crate) fn add_content(&mut self, content: Content) {
        let position = |content: &Content| (content.field(), content.slot());
        match self.contents.binary_search_by_key(&position(&content), position) {
            Ok(index) => {
                if content.merit() > self.contents[index].merit() {
                    self.contents[index] = content;
                }
            }
            Err(index) => {
                // Most nodes have one or two pieces, and there are many nodes.
                self.contents.reserve_exact(1);
                self.contents.insert(index, content);
            }
        }
    }

    fn add_note(&mut self, label: Note, value: CompactString) {
        match self.notes.binary_search_by_key(&label, |(label, _)| *label) {
            Ok(index) => {
                if value > self.notes[index].1 {
                    self.notes[index].1 = value;
                }
            }
            Err(index) => {
                self.notes.reserve_exact(1);
                self.notes.insert(index, (label, value));
            }
        }
    }
}

fn insert_sorted(keys: &mut Keys, key: Key) {
    if let Err(index) = keys.binary_search(&key) {
        keys.insert(index, key);
    }
}
