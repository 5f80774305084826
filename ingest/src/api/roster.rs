//! What a reader may know of all the agents. It says nothing of readers, and so lies below them.

use spanwatch_model::ToolClass;

use super::hooks::HookProtocol;

pub trait Roster: Sync {
    /// For a name that is some agent's own, written in lower case and with no separators.
    fn tool_class(&self, name: &str) -> Option<ToolClass>;

    fn hooked_agents(&self) -> Vec<HookedAgent>;
}

#[derive(Clone, Copy)]
pub struct HookedAgent {
    pub name: &'static str,
    pub protocol: &'static dyn HookProtocol,
}
