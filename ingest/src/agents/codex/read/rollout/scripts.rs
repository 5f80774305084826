//! Code mode. A call that a script made names no script, so it is matched to one by time.

use spanwatch_model::{Key, Time};

use super::approvals::Sandbox;
use crate::agents::codex::read::nodes::remember;

/// Oldest first.
#[derive(Default)]
pub struct Scripts(Vec<Script>);

#[derive(Clone, Copy)]
pub struct Script {
    pub key: Key,
    pub sandbox: Sandbox,
    start: Time,
    end: Option<Time>,
}

impl Scripts {
    pub fn began(&mut self, key: Key, sandbox: Sandbox, at: Time) {
        remember(&mut self.0, Script { key, sandbox, start: at, end: None });
    }

    /// Any call may be reported. One that is no script is ignored.
    pub fn ended(&mut self, key: Key, at: Time) {
        if let Some(script) = self.0.iter_mut().rfind(|script| script.key == key) {
            script.end = Some(at);
        }
    }

    /// The latest one that was running at a moment, or else simply the latest.
    pub fn running_at(&self, moment: Time) -> Option<Script> {
        let was_running =
            |script: &&Script| script.start <= moment && script.end.is_none_or(|end| moment <= end);
        self.0.iter().rfind(was_running).or(self.0.last()).copied()
    }
}

impl Script {
    pub fn is_over(self) -> bool {
        self.end.is_some()
    }
}
