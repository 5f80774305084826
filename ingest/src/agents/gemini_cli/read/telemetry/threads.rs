//! How far each conversation has got. Log events name neither their request nor, after a resume,
//! their turn, so each is tied to the one before it.

use serde::{Deserialize, Serialize};
use spanwatch_model::{Key, Role, Time};

use crate::api::Latest;

#[derive(Default, Serialize, Deserialize)]
pub struct Threads(Latest<Thread>);

/// The main agent of a session, or one subagent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// The subagent, or else the latest turn.
    pub parent: Option<Key>,
    pub phase: Phase,
    /// The request that awaits its response.
    pub open_request: Option<Key>,
    /// The request that was answered last, and when. Its calls begin then.
    pub reply: Option<(Key, Time)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// From a prompt to its first request, while hooks run and a model is chosen.
    Preparing,
    #[default]
    Working,
    /// The turn is a slash command's.
    Command,
}

impl Threads {
    /// A subagent's `prompt_id` is `<its id>#<n>`. The main agent's has no `#`, or eight.
    pub fn of_prompt(&mut self, session: Key, prompt_id: &str) -> &mut Thread {
        match prompt_id.rsplit_once('#') {
            Some((id, _)) if !id.ends_with('#') => {
                let subagent = Key::new(Role::Agent, id);
                let new = || Thread { parent: Some(subagent), ..Thread::default() };
                self.0.get_or_insert_with(subagent, new)
            }
            _ => self.0.get_or_insert_with(session, Thread::default),
        }
    }

    pub fn forget(&mut self, subagent: Key) {
        self.0.remove(subagent);
    }
}
