//! The commands that run now: those that a call waits for, and those in the background.

use crate::fact::{Effect, ToolClass};
use crate::insight::Place;
use crate::session::{Session, State};
use crate::tree::{NodeRef, Status};

/// How many of the latest turns are looked through for calls that still run.
const RECENT_TURNS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shell {
    /// The call that started it.
    pub call: Place,
    pub is_in_background: bool,
    /// The agent's id for one whose call has returned.
    pub id: Option<String>,
}

impl NodeRef<'_> {
    /// Whether it is a call that has returned, and left its command running.
    pub fn starts_background_shell(self) -> bool {
        matches!(self.effect(), Some(Effect::StartsShell { .. }))
    }
}

impl Session {
    /// The oldest first. It is cheap enough for every frame.
    pub fn shells(&self) -> Vec<Shell> {
        if self.state == State::Ended {
            return Vec::new();
        }
        let mut shells = Vec::new();
        let mut ended = Vec::new();
        for (call, effect) in self.effects() {
            match effect {
                Effect::EndsShell { id } => ended.push(id),
                // A fork copies the call, but not its process.
                Effect::StartsShell { .. } if call.within(self).is_copy() => {}
                Effect::StartsShell { id } if !ended.contains(&id) => {
                    shells.push(Shell { call, is_in_background: true, id: Some(id.clone()) });
                }
                _ => {}
            }
        }
        let recent = self.turns.iter().enumerate().rev().take(RECENT_TURNS);
        for (number, turn) in recent.filter(|(_, turn)| turn.has_open_nodes()) {
            for node in turn.open_nodes() {
                if node.status() == Status::Running && node.class() == Some(ToolClass::Shell) {
                    let is_in_background = node.outlives_parent();
                    shells.push(Shell {
                        call: Place::of(number, node),
                        is_in_background,
                        id: None,
                    });
                }
            }
        }
        shells.sort_by_key(|shell| shell.call);
        shells
    }
}
