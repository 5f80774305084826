//! The prompts of a session whose closing is reported by a hook of its own.

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{Fact, Key, Kind, Outcome};

use super::context::{Context, DIALECT};

#[derive(Default)]
pub struct Dialogs {
    /// The wait of the latest one, if that has no id.
    unnamed: Option<Key>,
    /// By their ids.
    open: FxHashSet<Key>,
    /// Each hook is a process of its own, so an instant answer can overtake its prompt.
    closed_early: FxHashMap<Key, Option<Outcome>>,
}

impl Dialogs {
    /// Takes the fact that begins a wait, and completes it.
    pub fn open(&mut self, wait: Fact, context: &Context<'_>) -> Fact {
        let Some(id) = context.dialog else {
            self.unnamed = Some(context.record.wait_key());
            return wait;
        };
        let wait = wait.also(id);
        if let Some(outcome) = self.closed_early.remove(&id) {
            return wait.until(context.at).ended(outcome);
        }
        self.open.insert(id);
        wait
    }

    /// The fact that ends a wait. None if its beginning was not seen.
    pub fn close(&mut self, outcome: Option<Outcome>, context: &Context<'_>) -> Option<Fact> {
        let wait = match context.dialog {
            None => self.unnamed.take()?,
            Some(id) if self.open.remove(&id) => id,
            Some(id) => {
                self.closed_early.insert(id, outcome);
                return None;
            }
        };
        Some(Fact::new(Kind::Wait, &DIALECT, wait).until(context.at).ended(outcome))
    }
}
