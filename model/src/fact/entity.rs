//! Everything known about one node: a fact per channel, and the rules that choose between them.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::channel::{Channel, Channels};
use super::content::{Content, Field};
use super::description::{Description, Kind, Outcome, ToolClass};
use super::hint::{Hint, Hints};
use super::key::Key;
use super::note::Note;
use super::statement::{Fact, Sighted};
use super::time::Time;
use super::usage::Usage;

/// A hook that nobody holds returns within this time.
const SHORTEST_HOLD: Duration = Duration::from_secs(1);

/// Facts united by their keys. Each field comes from the best channel that has it; nothing is ever
/// summed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entity {
    /// One for each channel, in the order of [`Channel`]. Never empty.
    facts: SmallVec<[Fact; 1]>,
}

impl Entity {
    pub(crate) fn new(fact: Fact) -> Entity {
        Entity { facts: smallvec::smallvec![fact] }
    }

    pub(crate) fn add(&mut self, fact: Fact) {
        match self.facts.binary_search_by_key(&fact.channel(), Fact::channel) {
            Ok(index) => self.facts[index].absorb(fact),
            Err(index) => {
                self.facts.reserve_exact(1);
                self.facts.insert(index, fact);
            }
        }
    }

    pub(crate) fn add_all(&mut self, other: &Entity) {
        for fact in other.facts() {
            self.add(fact.clone());
        }
    }

    pub(crate) fn into_facts(self) -> impl Iterator<Item = Fact> {
        self.facts.into_iter()
    }

    pub(crate) fn facts_mut(&mut self) -> &mut [Fact] {
        &mut self.facts
    }

    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    pub fn fact_from(&self, channel: Channel) -> Option<&Fact> {
        self.facts.iter().find(|fact| fact.channel() == channel)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.facts.iter().flat_map(Fact::keys).copied()
    }

    pub fn has_key(&self, key: Key) -> bool {
        self.keys().any(|own| own == key)
    }

    /// The smallest key. It can change as facts arrive, but the node keeps every key that it ever
    /// had.
    pub fn key(&self) -> Key {
        self.facts.iter().map(Fact::key).min().expect("an entity has a fact")
    }

    pub(crate) fn parents(&self) -> impl Iterator<Item = Key> {
        self.facts.iter().flat_map(Fact::parents).copied()
    }

    pub fn channels(&self) -> Channels {
        let mut channels = Channels::default();
        for fact in &self.facts {
            channels = channels | fact.channel().into();
        }
        channels
    }

    pub(crate) fn kind(&self) -> Kind {
        if self.facts.iter().any(|fact| fact.hints().has(Hint::Delegated)) {
            return Kind::Subagent;
        }
        self.facts.iter().map(Fact::kind).min().expect("an entity has a fact")
    }

    pub(crate) fn description(&self) -> Description {
        let mut description = Description::default();
        for fact in &self.facts {
            description = description.merged(fact.description());
        }
        let is_asked = description.is_asked && !self.hints().has(Hint::Unasked);
        Description { class: self.class(), is_asked, ..description }
    }

    pub(crate) fn hints(&self) -> Hints {
        self.facts.iter().map(Fact::hints).reduce(Hints::merged).expect("an entity has a fact")
    }

    pub(crate) fn sighted(&self) -> Option<Sighted> {
        self.facts.iter().find_map(Fact::sighted)
    }

    /// The id that it was seen with, which other calls may have too.
    pub(crate) fn call_id(&self) -> Option<Key> {
        Some(self.sighted()?.id)
    }

    /// Without the text that an agent is given as it works.
    pub(crate) fn without_additions(&self) -> Entity {
        let mut rest = self.clone();
        for fact in rest.facts_mut() {
            fact.retain_contents(|content| !Field::ADDITIONS.contains(&content.field()));
        }
        rest
    }

    pub fn id(&self) -> Option<&str> {
        self.facts.iter().map(Fact::id).find(|id| !id.is_empty())
    }

    pub fn name(&self) -> &str {
        self.facts.iter().map(Fact::name).find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// A request is named for its model. Anything else that has usage says so in a note.
    pub fn model(&self) -> Option<&str> {
        if self.kind() != Kind::Request {
            return self.note(Note::Model);
        }
        Some(self.name()).filter(|name| !name.is_empty())
    }

    pub fn class(&self) -> Option<ToolClass> {
        self.facts.iter().find_map(Fact::class)
    }

    pub fn note(&self, label: Note) -> Option<&str> {
        let mut notes = self.facts.iter().flat_map(Fact::notes);
        notes.find(|(own, _)| *own == label).map(|(_, value)| value)
    }

    /// Whether any channel counts failed attempts before this request's last one.
    pub fn was_retried(&self) -> bool {
        self.facts.iter().any(|fact| fact.retries() > 0)
    }

    /// The fact whose start is used.
    pub fn timed_start(&self) -> Option<&Fact> {
        let dated = self.facts.iter().filter(|fact| fact.start().is_some());
        let best =
            dated.min_by_key(|fact| (fact.start_precision(), fact.channel().measuring_rank()))?;
        // The agent stands still while a hook is held, and may open its dialog only afterwards.
        if self.kind() == Kind::Wait
            && let Some(hook) = self.fact_from(Channel::Hooks)
            && hook.start().is_some_and(|asked| Some(asked + SHORTEST_HOLD) < best.start())
        {
            return Some(hook);
        }
        Some(best)
    }

    /// The fact whose end is used.
    pub(crate) fn timed_end(&self) -> Option<&Fact> {
        self.best_at_ends(|fact| fact.end().is_some())
    }

    fn best_at_ends(&self, qualifies: impl Fn(&Fact) -> bool) -> Option<&Fact> {
        let candidates = self.facts.iter().filter(|fact| qualifies(fact));
        candidates.min_by_key(|fact| (fact.end_precision(), fact.channel().measuring_rank()))
    }

    pub(crate) fn start(&self) -> Option<Time> {
        self.timed_start()?.start()
    }

    pub(crate) fn end(&self) -> Option<Time> {
        self.timed_end()?.end()
    }

    /// Its start, or else its end.
    pub(crate) fn time(&self) -> Option<Time> {
        self.start().or_else(|| self.end())
    }

    pub(crate) fn outcome(&self) -> Option<Outcome> {
        if self.kind() == Kind::Wait {
            return self.best_at_ends(|fact| fact.outcome().is_some())?.outcome();
        }
        self.facts.iter().filter_map(Fact::outcome).max()
    }

    pub(crate) fn usage(&self) -> Option<Usage> {
        if let [only] = &self.facts[..] {
            return only.usage();
        }
        let mut best_first: SmallVec<[&Fact; 4]> = self.facts.iter().collect();
        best_first.sort_by_key(|fact| (fact.has_usage_gap(), fact.channel().measuring_rank()));
        best_first.into_iter().filter_map(Fact::usage).reduce(|best, next| best.or(&next))
    }

    /// The pieces of a field from the channel that has it most nearly whole.
    pub(crate) fn content(&self, field: Field) -> Option<(Channel, &[Content])> {
        if field == Field::Usage
            && let Some(channel) = self.channel_that_fills_usage()
        {
            return Some((channel, &[]));
        }
        // The agent's own records keep what the model asked for.
        let is_edit = |fact: &&Fact| fact.notes().any(|(label, _)| label == Note::EditedFrom);
        if field == Field::Input
            && self.facts.len() > 1
            && let Some(edit) = self.facts.iter().find(is_edit)
        {
            return Some((edit.channel(), edit.pieces(field)));
        }
        let versions = self.facts.iter().map(|fact| (fact.channel(), fact.pieces(field)));
        versions.filter(|(_, pieces)| !pieces.is_empty()).min_by_key(|(_, pieces)| {
            let best = pieces.iter().map(Content::completeness).max();
            let worst = pieces.iter().map(Content::completeness).min();
            Reverse((best, worst))
        })
    }

    /// Where one channel has a gap in its counts, another that has them all.
    fn channel_that_fills_usage(&self) -> Option<Channel> {
        if !self.facts.iter().any(Fact::has_usage_gap) {
            return None;
        }
        let is_whole = |fact: &&Fact| {
            !fact.has_usage_gap() && fact.usage().is_some_and(|usage| usage.tokens.output.is_some())
        };
        self.facts.iter().find(is_whole).map(Fact::channel)
    }

    /// The first piece of [`Entity::content`].
    pub(crate) fn first_piece(&self, field: Field) -> Option<&Content> {
        let (_, pieces) = self.content(field)?;
        pieces.first()
    }
}
