//! Codex.

mod app_server;
mod hooks;
mod installation;
mod permissions;
mod read;
mod route;
mod wiring;

use spanwatch_model::ToolClass;

use crate::api::hooks::HookProtocol;
use crate::api::permissions::Permissions;
use crate::api::route::Connector;
use crate::api::wiring::Wiring;
use crate::api::{Agent, Formats, Home, Places};

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        read::AGENT
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn resume(&self) -> Option<&'static str> {
        Some("codex resume")
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats {
            records: &[&read::ROLLOUT, &read::TITLES, &read::EXEC, &app_server::APP_SERVER],
            documents: &[read::open_lock],
            otlp: &[read::telemetry],
            ..Formats::NONE
        };
        FORMATS
    }

    fn provider(&self) -> Option<&'static str> {
        Some("openai")
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        read::homes(places)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("shellcommand", ToolClass::Shell),
            ("localshell", ToolClass::Shell),
            ("execcommand", ToolClass::Shell),
            ("writestdin", ToolClass::Shell),
            ("commandexecution", ToolClass::Shell),
            ("viewimage", ToolClass::FileRead),
            ("filechange", ToolClass::FileEdit),
            ("grepfiles", ToolClass::Search),
            ("spawnagent", ToolClass::Subagent),
            ("mcptoolcall", ToolClass::Mcp),
            ("requestuserinput", ToolClass::Question),
            ("todolist", ToolClass::Todo),
            ("updateplan", ToolClass::Todo),
        ]
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::CodexWiring)
    }

    fn permissions(&self) -> Option<&'static dyn Permissions> {
        Some(&permissions::CodexPermissions)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::CodexHooks)
    }

    fn route(&self) -> Option<&'static dyn Connector> {
        Some(&route::CodexConnector)
    }
}
