//! OpenCode, whose two lines are both run as `opencode` and write to one database.
//!
//! Version 2 has a background server, which reports and takes answers with no set-up. Version 1 has
//! none. A plugin of ours serves both, and runs `spanwatch hook`.

mod hooks;
mod installation;
mod read;
mod route;
mod wiring;

use spanwatch_model::ToolClass;

use self::installation::AGENT;
use crate::api::hooks::HookProtocol;
use crate::api::route::Connector;
use crate::api::wiring::Wiring;
use crate::api::{Agent, Formats, Home, Places};

pub struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn resume(&self) -> Option<&'static str> {
        Some("opencode --session")
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats {
            records: &[&read::EVENTS, &read::STREAM],
            databases: &[&read::DATABASE],
            otlp: &[read::telemetry],
            ..Formats::NONE
        };
        FORMATS
    }

    fn home_variables(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "OPENCODE_DB"]
    }

    /// Each database by itself, since the folder also holds credentials, snapshots and worktrees.
    fn homes(&self, places: &Places) -> Vec<Home> {
        let home = |folder| Home { folder, local: None, holds: |_| true, whole: false };
        installation::databases(places).into_iter().map(home).collect()
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[("question", ToolClass::Question)]
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::OpenCodeWiring)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::OpenCodeHooks)
    }

    fn route(&self) -> Option<&'static dyn Connector> {
        Some(&route::OpenCodeConnector)
    }
}
