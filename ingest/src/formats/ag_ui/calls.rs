//! Which call an id names. It names a new one in each turn, and after each result.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use spanwatch_model::{Key, Role};

use crate::formats::run::{CallIds, Run};
use crate::wire::json::Raw;

#[derive(Default)]
pub struct Calls {
    by_session: FxHashMap<Key, CallIds>,
    /// By id, how many results the current turn has had.
    results: FxHashMap<Key, u32>,
}

impl Calls {
    pub fn begin_turn(&mut self) {
        self.results.clear();
    }

    /// Every chunk of a call may name its tool, so one call can begin many times.
    pub fn begin(&mut self, id: Raw<'_>, run: &Run) {
        let Some(id) = text_of(id) else { return };
        let results = self.results.get(&Key::new(Role::Tool, &*id)).copied().unwrap_or(0);
        let turn = run.turn.unwrap_or(run.session).as_role(Role::Tool);
        let own = turn.and(&*id).and(results.to_le_bytes());
        // Replies are not marked, so each call counts as one.
        self.by_session.entry(run.session).or_default().begin(&id, own, own);
    }

    pub fn latest(&mut self, id: Raw<'_>, run: &Run) -> Option<Key> {
        Some(self.by_session.entry(run.session).or_default().latest(&text_of(id)?))
    }

    /// The call that a result ends.
    pub fn end(&mut self, id: Raw<'_>, run: &Run) -> Option<Key> {
        *self.results.entry(Key::new(Role::Tool, &*text_of(id)?)).or_default() += 1;
        self.latest(id, run)
    }
}

fn text_of(id: Raw<'_>) -> Option<Cow<'_, str>> {
    id.str().filter(|id| !id.is_empty())
}
