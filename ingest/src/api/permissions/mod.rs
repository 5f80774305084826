//! An agent's permission rules: which of them would let a call through without a prompt.

mod action;
pub mod commands;
mod programs;

use std::path::Path;

use spanwatch_model::NodeRef;
use spanwatch_model::permissions::{NoRule, Rule};

pub use self::action::{Action, path_words, resolved};

pub trait Permissions: Sync {
    /// Where its rules go, as a sentence.
    fn place(&self) -> &'static str;

    /// The rules that together would end the prompt for a call. `project` is the session's folder.
    /// [`commands::scope`] says how much of a command is safe to allow.
    fn rules(&self, action: &Action, project: Option<&Path>) -> Result<Vec<Rule>, NoRule>;

    /// Whether its reader only concluded from a pause that there was this prompt.
    fn is_inferred(&self, _wait: NodeRef<'_>) -> bool {
        false
    }
}
