//! GitHub Copilot CLI.

mod hooks;
mod installation;
mod read;
mod wiring;

use spanwatch_model::ToolClass;

use crate::api::hooks::HookProtocol;
use crate::api::wiring::Wiring;
use crate::api::{Agent, Formats, Home, Places};

pub struct CopilotCli;

impl Agent for CopilotCli {
    fn name(&self) -> &'static str {
        installation::AGENT
    }

    fn title(&self) -> &'static str {
        installation::TITLE
    }

    fn resume(&self) -> Option<&'static str> {
        Some("copilot --resume")
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats {
            records: &[&read::EVENTS_FILE, &read::STREAM],
            documents: &[read::open_lock, read::open_workspace],
            otlp: &[read::spans],
            ..Formats::NONE
        };
        FORMATS
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        let Some(folder) = installation::sessions_folder(places) else { return Vec::new() };
        let holds = |path: &std::path::Path| path.ends_with(installation::EVENTS_FILE);
        vec![Home { folder, local: None, holds, whole: false }]
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("view", ToolClass::FileRead),
            ("create", ToolClass::FileWrite),
            ("rg", ToolClass::Search),
            ("askuser", ToolClass::Question),
            ("updatetodo", ToolClass::Todo),
        ]
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::CopilotWiring)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::CopilotHooks)
    }
}
