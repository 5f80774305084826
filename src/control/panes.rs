//! The tmux pane of each session that has lately fired a hook.

use std::collections::VecDeque;

use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_model::Key;

use crate::hooks::pane::Pane;

/// A recorder runs for months.
const MOST_SESSIONS: usize = 1000;

/// The latest first.
#[derive(Default)]
pub struct Panes(VecDeque<(Key, Pane)>);

impl Panes {
    /// `pane` is where the record's hook ran.
    pub fn note(&mut self, record: &HookRecord<'_>, pane: Option<&Pane>) {
        let Some(pane) = pane else { return };
        if !record.protocol.runs_in_terminal() {
            return;
        }
        let session = record.session();
        self.0.retain(|(known, _)| *known != session);
        self.0.push_front((session, pane.clone()));
        self.0.truncate(MOST_SESSIONS);
    }

    /// That of the session with these keys.
    pub fn find(&self, keys: &[Key]) -> Option<Pane> {
        self.0.iter().find(|(session, _)| keys.contains(session)).map(|(_, pane)| pane.clone())
    }
}
