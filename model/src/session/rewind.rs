//! Time travel: a node shows from its start, and its outcome and usage from its end.

use std::cmp::Ordering;
use std::sync::Arc;

use imbl::OrdMap;

use super::view::{Session, State};
use crate::fact::Time;
use crate::tree::{Rollup, Turn};

impl Session {
    /// The session as it was at a moment. Turns that were over by then are shared, not copied.
    pub fn at(&self, moment: Time) -> Session {
        let is_over = self.last().is_none_or(|last| last <= moment);
        let mut past = Session {
            state: if is_over && self.state == State::Ended { State::Ended } else { State::Idle },
            rollup: Rollup::default(),
            rewinds: OrdMap::new(),
            reports: OrdMap::new(),
            ..self.clone()
        };
        past.turns.truncate(self.turns_begun_by(moment));
        for (index, turn) in self.turns.iter().take(past.turns.len()).enumerate() {
            if turn.last() <= moment {
                past.rollup += &turn.rollup;
                continue;
            }
            let cut = turn.at(moment);
            past.rollup += &cut.rollup;
            past.turns.set(index, Arc::new(cut));
        }
        for (point, branches) in &self.rewinds {
            if branches.last <= moment {
                past.rewinds.insert(*point, *branches);
            }
        }
        for (key, report) in &self.reports {
            if is_over || report.at.is_some_and(|at| at <= moment) {
                past.reports.insert(*key, report.clone());
            }
        }
        past.summed_up()
    }

    /// How many turns had begun by a moment.
    pub fn turns_begun_by(&self, moment: Time) -> usize {
        // `Vector` has no `partition_point`. A search that never finds a match does the same.
        let side = |turn: &Arc<Turn>| {
            if turn.start() <= moment { Ordering::Less } else { Ordering::Greater }
        };
        self.turns.binary_search_by(side).unwrap_or_else(|index| index)
    }
}
