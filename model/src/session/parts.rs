//! What a session's turns are called, and what they are when whole, given that a very long one
//! comes in parts.

use std::fmt;
use std::sync::Arc;

use imbl::Vector;

use super::view::Session;
use crate::fact::Time;
use crate::tree::{NodeRef, Turn};

/// `12`, or `12.3` for a part. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TurnNumber {
    pub turn: usize,
    pub part: Option<usize>,
}

impl Session {
    /// All parts of a turn count as one.
    pub fn turn_count(&self) -> usize {
        if !self.has_parts() {
            return self.turns.len();
        }
        self.turns.iter().filter(|turn| !turn.is_continued()).count()
    }

    pub fn turn_number(&self, position: usize) -> TurnNumber {
        if !self.has_parts() {
            return TurnNumber { turn: position + 1, part: None };
        }
        let mut turn = 0;
        let mut part = 0;
        for earlier in self.turns.iter().take(position + 1) {
            if !earlier.is_continued() {
                turn += 1;
                part = 0;
            }
            part += 1;
        }
        TurnNumber { turn, part: self.turns[position].is_part().then_some(part) }
    }

    /// The position at which the turn begins that has a part at another.
    pub(crate) fn first_part(&self, position: usize) -> usize {
        (0..=position).rfind(|&part| !self.turns[part].is_continued()).unwrap_or(0)
    }

    /// The parts that continue the one at a position.
    pub fn later_parts(&self, position: usize) -> impl Iterator<Item = &Arc<Turn>> {
        let later = (position + 1..self.turns.len()).map(|position| &self.turns[position]);
        later.take_while(|part| part.is_continued())
    }

    /// All legs of the subagent that a node of the turn at a position stands for, each after its
    /// part's position. It is just that node unless the subagent is very long.
    pub(crate) fn legs_of<'a>(
        &'a self,
        position: usize,
        subagent: NodeRef<'a>,
    ) -> Vec<(usize, NodeRef<'a>)> {
        if !subagent.is_leg() {
            return vec![(position, subagent)];
        }
        let first = self.first_part(position);
        let mut legs = Vec::new();
        for part in first..=first + self.later_parts(first).count() {
            let own = self.turns[part].legs().into_iter().filter(|leg| leg.is_leg_of(&subagent));
            legs.extend(own.map(|leg| (part, leg)));
        }
        legs
    }

    pub fn start_of_last_turn(&self) -> Option<Time> {
        let last = self.turns.len().checked_sub(1)?;
        Some(self.turns[self.first_part(last)].start())
    }

    /// The same session with the parts of each turn joined, as the commands see it.
    pub fn with_whole_turns(&self) -> Session {
        let mut turns = Vector::new();
        let mut parts: Vec<&Turn> = Vec::new();
        for turn in &self.turns {
            if !turn.is_part() {
                turns.push_back(turn.clone());
                continue;
            }
            parts.push(turn);
            if !turn.goes_on() {
                turns.push_back(Arc::new(Turn::joined(&parts)));
                parts.clear();
            }
        }
        Session { turns, ..self.clone() }
    }

    fn has_parts(&self) -> bool {
        self.rollup.continued > 0
    }
}

impl fmt::Display for TurnNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            Some(part) => formatter.pad(&format!("{}.{part}", self.turn)),
            None => formatter.pad(&self.turn.to_string()),
        }
    }
}
