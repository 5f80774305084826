//! The sums that a turn keeps in memory, and that add up over a session.

use std::ops::AddAssign;

use super::fullness::Fullness;
use super::node::Node;
use super::totals::Totals;
use crate::fact::{Channels, Kind, Time};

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
    /// Adds what a node says by itself. Its totals and its fullness depend on where it lies.
    pub(super) fn add_node(&mut self, node: &Node) {
        let is_act =
            matches!(node.kind(), Kind::Request | Kind::Tool) || node.human_prompt().is_some();
        self.acts += u64::from(is_act);
        self.nodes += u64::from(!node.provenance.is_implied && !node.provenance.is_continued);
        self.legs += u64::from(node.is_leg());
        self.loose_ends += u64::from(node.is_loose_end());
        self.has_problems |= node.is_problem();
        self.effects += u64::from(node.effect().is_some());
        self.pending += u64::from(node.is_pending_prompt());
        self.last = self.last.max(node.end).max(Some(node.start));
        if node.depth > 0 {
            self.first_step.get_or_insert(node.start);
            self.last_dated = self.last_dated.max(Some(node.reach()));
        }
        self.channels = self.channels | node.entity.channels();
        if node.is_open() {
            self.open += 1;
            return;
        }
        for field in node.expected_fields() {
            if node.gap(field).is_some_and(|gap| !gap.fix.is_empty()) {
                self.closable_gaps |= 1 << field as u16;
            }
        }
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
