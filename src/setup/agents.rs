//! The agents in the registry that can be wired.

use std::ffi::OsStr;
use std::path::Path;

use spanwatch_ingest::api::Agent;
use spanwatch_ingest::api::wiring::Wiring;

use crate::registry::registry;

#[derive(Clone, Copy)]
pub struct WiredAgent {
    pub agent: &'static dyn Agent,
    pub wiring: &'static dyn Wiring,
}

impl WiredAgent {
    pub fn all() -> impl Iterator<Item = WiredAgent> {
        registry()
            .agents
            .iter()
            .filter_map(|&agent| Some(WiredAgent { agent, wiring: agent.wiring()? }))
    }

    /// The agent whose name this program has. The program may be a path.
    pub fn of_program(program: &OsStr) -> Option<WiredAgent> {
        let name = Path::new(program).file_name()?;
        WiredAgent::all().find(|agent| name == agent.program())
    }

    pub fn program(self) -> &'static str {
        self.wiring.installation().program
    }

    pub fn title(self) -> &'static str {
        self.agent.title()
    }
}
