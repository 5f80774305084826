//! Time travel: a node shows from its start, and its outcome and usage from its end.

use std::sync::Arc;

use super::view::Session;
use crate::fact::Time;
use crate::tree::Rollup;
use crate::tree::Turn;

impl Session {
    /// The session as it was at a moment. Turns that were over by then are shared, not copied.
    pub fn at(&self, moment: Time) -> Session {
        let mut past = Session { rollup: Rollup::default(), ..self.clone() };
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
        past.rewinds = self
            .rewinds
            .iter()
            .filter(|(_, (_, to))| *to <= moment)
            .map(|(point, span)| (*point, *span))
            .collect();
        let over = self.last().is_none_or(|last| last <= moment);
        let known = self
            .reports
            .iter()
            .filter(|(_, report)| over || report.at.is_some_and(|at| at <= moment));
        past.reports = known.map(|(key, report)| (*key, report.clone())).collect();
        past.summed_up(None, over && self.state == super::view::State::Ended)
    }

    /// How many turns had begun by a moment.
    pub fn turns_begun_by(&self, moment: Time) -> usize {
        let after = |turn: &Arc<Turn>| turn.start().cmp(&moment).then(std::cmp::Ordering::Less);
        self.turns.binary_search_by(after).unwrap_or_else(|index| index)
    }
}
