//! What is worked out about a turn once, on first use. A turn never changes, so nothing here goes
//! stale.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::effects;
use super::events::{self, Event};
use super::loops::{self, Loop};
use super::rules::{self, Examined};
use super::series::{self, Series};
use super::time_split::{self, Measured};
use super::unresolved;
use crate::fact::Kind;
use crate::session::Session;
use crate::tree::{NodeRef, Totals, Turn};

#[derive(Debug, Default)]
struct Memo {
    events: OnceLock<Box<[Event]>>,
    main_events: OnceLock<Box<[Event]>>,
    nodes_with_effects: OnceLock<Box<[usize]>>,
    open_nodes: OnceLock<Box<[usize]>>,
    loops: OnceLock<Box<[Loop]>>,
    series: OnceLock<Box<[Series]>>,
    /// By the subagent's index.
    subagent_totals: OnceLock<BTreeMap<usize, Totals>>,
    measured: OnceLock<Box<Measured>>,
    unresolved_failures: OnceLock<usize>,
    examined: OnceLock<Box<Examined>>,
    /// Only the answered prompts, and the nodes above them.
    answers: OnceLock<Box<Turn>>,
}

impl Session {
    /// Works out now what the rows of its latest turn will ask for later.
    pub fn prepare(&self) {
        if let Some(turn) = self.turns.back() {
            turn.prepare();
            self.unresolved_failures();
        }
    }
}

impl Turn {
    fn prepare(&self) {
        self.measured();
        self.examined();
        self.series();
        self.subagent_totals();
        self.main_events();
        self.nodes_with_effects();
        self.open_indexes();
    }

    /// Brings it back from the shelf, ready to be drawn.
    pub fn load(&self) {
        self.all_nodes();
        self.prepare();
    }

    /// Works out its time split and its answered prompts, and leaves it on the shelf.
    pub fn sketch(&self) {
        let copy = self.copy_from_shelf();
        let (memo, turn) = (self.memo::<Memo>(), copy.as_ref().unwrap_or(self));
        memo.measured.get_or_init(|| Box::new(time_split::measure(turn)));
        memo.answers.get_or_init(|| Box::new(turn.excerpt(is_answered)));
    }

    /// Whether a look at what [`Turn::sketch`] works out would have to read the shelf.
    pub fn lacks_sketch(&self) -> bool {
        self.is_on_shelf() && self.memo::<Memo>().answers.get().is_none()
    }

    /// Their indexes may not be those in this turn.
    pub fn answered_prompts(&self) -> impl DoubleEndedIterator<Item = NodeRef<'_>> {
        let turn = self.memo::<Memo>().answers.get().map_or(self, Box::as_ref);
        turn.nodes().filter(|&node| is_answered(node))
    }

    /// Without a look at the others, so that a frame takes no longer in a long turn.
    pub fn open_nodes(&self) -> impl Iterator<Item = NodeRef<'_>> {
        self.open_indexes().iter().map(|&index| self.node(index))
    }

    fn open_indexes(&self) -> &[usize] {
        self.memo::<Memo>().open_nodes.get_or_init(|| {
            self.nodes().filter(|node| node.is_open()).map(|node| node.index).collect()
        })
    }

    /// In order of time.
    pub fn events(&self) -> &[Event] {
        self.memo::<Memo>().events.get_or_init(|| events::in_turn(self, |_, _| true).into())
    }

    /// Those of [`Turn::events`] that leave one for each call.
    pub fn main_events(&self) -> &[Event] {
        let memo = self.memo::<Memo>();
        memo.main_events.get_or_init(|| events::in_turn(self, events::is_main).into())
    }

    /// In order of their first call.
    pub fn loops(&self) -> &[Loop] {
        self.memo::<Memo>().loops.get_or_init(|| loops::in_turn(self).into())
    }

    pub(super) fn nodes_with_effects(&self) -> &[usize] {
        self.memo::<Memo>().nodes_with_effects.get_or_init(|| effects::in_turn(self).into())
    }

    /// `before` is the part before this one, which changes only along with it.
    pub(super) fn unresolved_failures(&self, before: Option<&Turn>) -> usize {
        *self.memo::<Memo>().unresolved_failures.get_or_init(|| unresolved::in_parts(before, self))
    }

    pub(super) fn series(&self) -> &[Series] {
        self.memo::<Memo>().series.get_or_init(|| series::in_turn(self).into())
    }

    pub(super) fn measured(&self) -> &Measured {
        self.memo::<Memo>().measured.get_or_init(|| {
            // The session's split asks this of every turn.
            Box::new(time_split::measure(self.copy_from_shelf().as_ref().unwrap_or(self)))
        })
    }

    pub(super) fn examined(&self) -> &Examined {
        self.memo::<Memo>().examined.get_or_init(|| Box::new(rules::examine(self)))
    }

    fn subagent_totals(&self) -> &BTreeMap<usize, Totals> {
        self.memo::<Memo>().subagent_totals.get_or_init(|| {
            let subagents = self.nodes().filter(|node| node.kind() == Kind::Subagent);
            subagents.map(|subagent| (subagent.index, subagent.totals())).collect()
        })
    }
}

fn is_answered(wait: NodeRef<'_>) -> bool {
    wait.human_prompt().is_some() && !wait.is_open() && !wait.is_copy()
}

impl<'a> NodeRef<'a> {
    /// A subagent's [totals](NodeRef::totals), which only the first call for a turn adds up.
    pub fn subagent_totals(self) -> Option<&'a Totals> {
        self.turn.subagent_totals().get(&self.index)
    }
}
