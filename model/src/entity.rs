//! Everything known about one node: a fact per channel, and the rules that choose between them.

use smallvec::SmallVec;

use crate::{
    Channel, Channels, Content, Fact, Field, Flags, Key, Kind, Outcome, Time, ToolClass, Usage,
};

/// Facts united by their keys. Each field comes from the best channel that has it; nothing is ever
/// summed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity {
    /// One for each channel, in the order of [`Channel`].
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

    pub(crate) fn into_facts(self) -> impl Iterator<Item = Fact> {
        self.facts.into_iter()
    }

    pub(crate) fn facts_mut(&mut self) -> &mut [Fact] {
        &mut self.facts
    }

    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.facts.iter().flat_map(|fact| fact.keys.iter().copied())
    }

    /// The smallest key. It can change as facts arrive, but the node keeps every key that it ever
    /// had.
    pub fn key(&self) -> Key {
        self.facts.iter().map(|fact| fact.keys[0]).min().expect("an entity has a fact")
    }

    pub(crate) fn parents(&self) -> impl Iterator<Item = Key> {
        self.facts.iter().flat_map(|fact| fact.parents.iter().copied())
    }

    pub fn channels(&self) -> Channels {
        self.facts.iter().fold(Channels::default(), |all, fact| all | fact.channel().into())
    }

    pub(crate) fn kind(&self) -> Kind {
        if self.facts.iter().any(|fact| fact.flags.contains(Flags::DELEGATED)) {
            return Kind::Subagent;
        }
        self.facts.iter().map(|fact| fact.kind).min().expect("an entity has a fact")
    }

    pub(crate) fn flags(&self) -> Flags {
        let mut flags =
            self.facts.iter().map(|fact| fact.flags).reduce(Flags::merged).unwrap_or_default();
        flags.set(
            Flags::START_ESTIMATED,
            self.timed_start().is_some_and(|f| f.flags.contains(Flags::START_ESTIMATED)),
        );
        flags.set(
            Flags::END_ESTIMATED,
            self.timed_end().is_some_and(|f| f.flags.contains(Flags::END_ESTIMATED)),
        );
        flags
    }

    pub fn id(&self) -> Option<&str> {
        self.facts.iter().map(|fact| fact.id.as_str()).find(|id| !id.is_empty())
    }

    pub fn name(&self) -> &str {
        self.facts
            .iter()
            .map(|fact| fact.name.as_str())
            .find(|name| !name.is_empty())
            .unwrap_or_default()
    }

    pub fn class(&self) -> Option<ToolClass> {
        self.facts.iter().find_map(|fact| fact.class)
    }

    pub fn note(&self, label: &str) -> Option<&str> {
        self.facts
            .iter()
            .flat_map(Fact::notes)
            .find(|(name, _)| *name == label)
            .map(|(_, value)| value)
    }

    /// The fact whose start is used.
    pub fn timed_start(&self) -> Option<&Fact> {
        self.best_measure(|fact| fact.start.is_some(), Flags::START_ESTIMATED)
    }

    fn timed_end(&self) -> Option<&Fact> {
        self.best_measure(|fact| fact.end.is_some(), Flags::END_ESTIMATED)
    }

    fn best_measure(&self, has: impl Fn(&Fact) -> bool, estimated: Flags) -> Option<&Fact> {
        let candidates = self.facts.iter().filter(|fact| has(fact));
        candidates
            .min_by_key(|fact| (fact.flags.contains(estimated), fact.channel().measuring_rank()))
    }

    pub(crate) fn start(&self) -> Option<Time> {
        self.timed_start()?.start
    }

    pub(crate) fn end(&self) -> Option<Time> {
        self.timed_end()?.end
    }

    pub(crate) fn outcome(&self) -> Option<Outcome> {
        if self.kind() == Kind::Wait {
            return self.best_measure(|fact| fact.outcome.is_some(), Flags::END_ESTIMATED)?.outcome;
        }
        self.facts.iter().filter_map(|fact| fact.outcome).max()
    }

    pub(crate) fn usage(&self) -> Option<Usage> {
        let mut measured: SmallVec<[&Fact; 4]> =
            self.facts.iter().filter(|fact| fact.usage.is_some()).collect();
        measured.sort_by_key(|fact| fact.channel().measuring_rank());
        measured
            .into_iter()
            .filter_map(|fact| fact.usage.as_deref().copied())
            .reduce(|best, next| best.or(&next))
    }

    /// The pieces of a field from the channel that has it most nearly whole.
    pub(crate) fn content(&self, field: Field) -> Option<(Channel, &[Content])> {
        let offers = self.facts.iter().map(|fact| (fact.channel(), fact.pieces(field)));
        offers.filter(|(_, pieces)| !pieces.is_empty()).min_by_key(|(_, pieces)| {
            let states = pieces.iter().map(Content::completeness);
            std::cmp::Reverse((states.clone().max(), states.min()))
        })
    }
}
