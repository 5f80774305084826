//! Reads from the shelf, off the drawing thread, what a frame lacks and what the next key may need.

use std::sync::Arc;

use spanwatch_model::{Pin, Session, Turn, Version};

use super::App;
use crate::job::Job;
use crate::panes::prompts;

/// In nodes, of which two often share a row.
const SCREENFUL: usize = 100;

#[derive(Default)]
pub struct Preloading {
    job: Job<Vec<(Version, Need)>, ()>,
    /// For the turns in view and within reach, which would otherwise have to be read again and again.
    pins: Vec<Pin>,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// For a folded turn's row, and for the list of prompts.
    Sketch,
    Nodes,
}

impl App {
    pub(super) fn preload(&mut self) {
        let (in_view, within_reach) = (self.turns_in_view(), self.turns_within_reach());
        let pins = in_view.iter().chain(&within_reach).filter_map(|turn| turn.pin());
        self.preloading.pins = pins.collect();

        let mut wanted = self.lacking_in_frame(&in_view);
        let shelved = within_reach.into_iter().filter(|turn| turn.is_on_shelf());
        wanted.extend(shelved.map(|turn| (turn, Need::Nodes)));
        if wanted.is_empty() {
            return self.preloading.job.cancel();
        }
        let request = wanted.iter().map(|(turn, need)| (turn.version(), *need)).collect();
        self.preloading.job.request(request, &self.data.host, move |progress| {
            for (turn, need) in wanted.into_iter().take_while(|_| progress.is_wanted()) {
                match need {
                    Need::Sketch => turn.sketch(),
                    Need::Nodes => turn.load(),
                }
                progress.publish(());
            }
        });
    }

    /// None while a page hides the panes.
    fn session_in_panes(&self) -> Option<&Arc<Session>> {
        self.data.shown().filter(|_| self.mode.page().is_none())
    }

    fn turns_in_view(&self) -> Vec<Arc<Turn>> {
        let Some(shown) = self.session_in_panes() else { return Vec::new() };
        self.panes.tree.window().turns().filter_map(|turn| shown.turns.get(turn)).cloned().collect()
    }

    fn turns_within_reach(&self) -> Vec<Arc<Turn>> {
        // A screen that only follows its session leaves the shelf alone.
        let is_moving = !self.outline.is_following() || self.player.is_some();
        match (&self.data.session, self.panes.selected) {
            (Some(whole), Some(selected)) if is_moving && self.mode.page().is_none() => {
                around(whole, selected.turn)
            }
            _ => Vec::new(),
        }
    }

    /// The most urgent first.
    fn lacking_in_frame(&self, in_view: &[Arc<Turn>]) -> Vec<(Arc<Turn>, Need)> {
        let Some(shown) = self.session_in_panes() else { return Vec::new() };
        let unread =
            self.panes.tree.window().unread.iter().filter_map(|&turn| shown.turns.get(turn));
        // Even one that has just been loaded, since only the job's result brings another frame.
        let mut lacking = Vec::from_iter(unread.map(|turn| (turn.clone(), Need::Nodes)));
        for turn in in_view.iter().chain(prompts::turns_with_answers(shown, self.panes.focus)) {
            if turn.lacks_sketch() {
                lacking.push((turn.clone(), Need::Sketch));
            }
        }
        lacking
    }
}

/// Loads what a frame needs whose cursor is in the turn at this position.
pub fn load_around(session: &Session, position: usize) {
    for turn in around(session, position) {
        turn.load();
    }
}

/// The nearest first.
fn around(session: &Session, position: usize) -> Vec<Arc<Turn>> {
    let mut near = vec![position];
    near.extend(within_reach(session, (0..position).rev()));
    near.extend(within_reach(session, position + 1..session.turns.len()));
    near.sort_by_key(|near| near.abs_diff(position));
    near.into_iter().filter_map(|near| session.turns.get(near)).cloned().collect()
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
