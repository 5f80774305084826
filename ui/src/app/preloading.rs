//! Reads from the shelf, off the drawing thread, what a frame lacks and what the next key may need.

use std::sync::Arc;

use spanwatch_model::{Session, Turn, Version};

use super::App;
use crate::job::Job;
use crate::panes::prompts;

/// In nodes, of which two often share a row.
const SCREENFUL: usize = 100;

pub type Preloading = Job<Vec<(Version, Need)>, ()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// For a folded turn's row, and for the list of prompts.
    Sketch,
    Nodes,
}

impl App {
    pub(super) fn preload(&mut self) {
        let wanted = self.wanted_from_shelf();
        if wanted.is_empty() {
            return self.preloading.cancel();
        }
        let request = wanted.iter().map(|(turn, need)| (turn.version(), *need)).collect();
        self.preloading.request(request, &self.data.host, move |progress| {
            for (turn, need) in wanted.into_iter().take_while(|_| progress.is_wanted()) {
                match need {
                    Need::Sketch => {
                        turn.sketch();
                        progress.publish(());
                    }
                    Need::Nodes => turn.load(),
                }
            }
        });
    }

    /// The most urgent first.
    fn wanted_from_shelf(&self) -> Vec<(Arc<Turn>, Need)> {
        let (Some(shown), Some(whole)) = (self.data.shown(), &self.data.session) else {
            return Vec::new();
        };
        let Some(selected) = self.panes.selected.filter(|_| self.mode.page().is_none()) else {
            return Vec::new();
        };
        let mut wanted = Vec::new();
        let in_view = self.panes.tree.turns_in_view().filter_map(|turn| shown.turns.get(turn));
        for turn in in_view.chain(prompts::turns_with_answers(shown, self.panes.focus)) {
            if turn.lacks_sketch() {
                wanted.push((turn.clone(), Need::Sketch));
            }
        }
        // A screen that only follows its session leaves the shelf alone.
        if !self.outline.is_following() || self.player.is_some() {
            wanted.extend(
                shelved_around(whole, selected.turn).into_iter().map(|turn| (turn, Need::Nodes)),
            );
        }
        wanted
    }
}

/// Loads what a frame needs whose cursor is in the turn at this position.
pub fn load_around(session: &Session, position: usize) {
    for turn in shelved_around(session, position) {
        turn.load();
    }
}

/// The nearest first.
fn shelved_around(session: &Session, position: usize) -> Vec<Arc<Turn>> {
    let mut near = vec![position];
    near.extend(within_reach(session, (0..position).rev()));
    near.extend(within_reach(session, position + 1..session.turns.len()));
    near.sort_by_key(|near| near.abs_diff(position));
    let turns = near.into_iter().filter_map(|near| session.turns.get(near));
    turns.filter(|turn| turn.is_on_shelf()).cloned().collect()
}

/// The turn that one key can lead to, and a screenful beyond it.
fn within_reach(session: &Session, mut outwards: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut reached = Vec::from_iter(outwards.next());
    let mut nodes = 0;
    while nodes < SCREENFUL
        && let Some(position) = outwards.next()
    {
        nodes += session.turns[position].nodes().len();
        reached.push(position);
    }
    reached
}
