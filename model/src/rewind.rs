//! Time travel: a node shows from its start, and its outcome and usage from its end.

use std::sync::Arc;

use crate::tree::Rollup;
use crate::{Flags, Kind, Node, Session, Status, Time, Turn};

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
        past.summed_up(None, over && self.state == crate::State::Ended)
    }

    /// How many turns had begun by a moment.
    pub fn turns_begun_by(&self, moment: Time) -> usize {
        let after = |turn: &Arc<Turn>| turn.start().cmp(&moment).then(std::cmp::Ordering::Less);
        self.turns.binary_search_by(after).unwrap_or_else(|index| index)
    }
}

impl Turn {
    fn at(&self, moment: Time) -> Turn {
        let mut nodes: Vec<Node> = Vec::new();
        let mut moved_to = vec![0; self.nodes().len()];
        let mut index = 0;
        while index < moved_to.len() {
            let node = self.node(index);
            if index > 0 && node.start > moment {
                index = node.after();
                continue;
            }
            let mut past = Node { parent: moved_to[node.parent as usize], ..node.get().clone() };
            if node.end.is_none_or(|end| end > moment) {
                past.end = None;
                past.flags.remove(Flags::UNTIMED | Flags::END_ESTIMATED);
                past.flags.set(Flags::REWOUND, node.end.is_some());
                past.status =
                    if node.human_prompt().is_some() { Status::Waiting } else { Status::Running };
            }
            if let Some(call) =
                nodes.get_mut(past.parent as usize).filter(|_| past.is_pending_prompt())
            {
                call.status = if call.kind == Kind::Tool && call.is_open() {
                    Status::Waiting
                } else {
                    call.status
                };
            }
            moved_to[index] = nodes.len() as u32;
            nodes.push(past);
            index += 1;
        }
        Turn::new(nodes)
    }
}
