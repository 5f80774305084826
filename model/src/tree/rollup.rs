//! The sums that a turn keeps in memory, and that add up over a session.

use std::ops::AddAssign;

use super::fullness::Fullness;
use super::totals::Totals;
use super::turn::Turn;
use crate::fact::{Author, Channels, Kind, Time};

/// What a session needs to know about a run of turns without looking inside them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rollup {
    pub totals: Totals,
    pub open: u64,
    pub pending: u64,
    pub loose_ends: u64,
    pub has_problems: bool,
    /// Parts that are not the first of their turn.
    pub continued: u64,
    pub legs: u64,
    /// Turns that are more than a slash command.
    pub substantial: u64,
    /// Requests, calls and prompts for a person, however they ended.
    pub acts: u64,
    pub nodes: u64,
    /// Nodes that have an [`Effect`](crate::Effect).
    pub effects: u64,
    /// Turns that were copied from another session.
    pub copied: u64,
    /// A bit for each field in which a switch could reveal something.
    pub closable_gaps: u16,
    pub last: Option<Time>,
    /// The start of the first turn's first step.
    pub first_step: Option<Time>,
    /// Roots are left out.
    pub last_dated: Option<Time>,
    pub channels: Channels,
    pub fullness: Fullness,
}

impl Rollup {
    pub(super) fn of(turn: &Turn) -> Rollup {
        let root = turn.root();
        let is_trivial = root.author() == Some(Author::Command) || root.is_bookkeeping();
        let mut rollup = Rollup {
            totals: root.totals(),
            substantial: u64::from(root.has_children() || !is_trivial),
            copied: u64::from(root.is_copy()),
            continued: u64::from(turn.is_continued()),
            first_step: root.children().next().map(|step| step.start),
            ..Rollup::default()
        };
        for (agent, node) in turn.nodes_by_agent() {
            if agent.index == 0 {
                rollup.fullness += &Fullness::of(&node);
            }
            let is_act =
                matches!(node.kind(), Kind::Request | Kind::Tool) || node.human_prompt().is_some();
            rollup.acts += u64::from(is_act);
            rollup.nodes += u64::from(!node.provenance.is_implied && !node.provenance.is_continued);
            rollup.legs += u64::from(node.is_leg());
            rollup.loose_ends += u64::from(node.is_loose_end());
            rollup.has_problems |= node.is_problem();
            rollup.effects += u64::from(node.effect().is_some());
            rollup.pending += u64::from(node.is_pending_prompt());
            rollup.last = rollup.last.max(node.end).max(Some(node.start));
            if node.index > 0 {
                rollup.last_dated = rollup.last_dated.max(Some(node.reach()));
            }
            rollup.channels = rollup.channels | node.entity.channels();
            if node.is_open() {
                rollup.open += 1;
                continue;
            }
            for field in node.expected_fields() {
                if node.gap(field).is_some_and(|gap| !gap.fix.is_empty()) {
                    rollup.closable_gaps |= 1 << field as u16;
                }
            }
        }
        rollup
    }
}

impl AddAssign<&Rollup> for Rollup {
    fn add_assign(&mut self, other: &Rollup) {
        self.totals += &other.totals;
        self.open += other.open;
        self.pending += other.pending;
        self.loose_ends += other.loose_ends;
        self.has_problems |= other.has_problems;
        self.continued += other.continued;
        self.legs += other.legs;
        self.substantial += other.substantial;
        self.acts += other.acts;
        self.nodes += other.nodes;
        self.effects += other.effects;
        self.fullness += &other.fullness;
        self.copied += other.copied;
        self.closable_gaps |= other.closable_gaps;
        self.last = self.last.max(other.last);
        self.first_step = self.first_step.or(other.first_step);
        self.last_dated = self.last_dated.max(other.last_dated);
        self.channels = self.channels | other.channels;
    }
}
