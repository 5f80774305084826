//! Gemini CLI.

mod hooks;
mod installation;
mod read;
mod wiring;

use spanwatch_model::ToolClass;

use crate::api::hooks::HookProtocol;
use crate::api::wiring::Wiring;
use crate::api::{Agent, Formats, Home, Places};

pub struct GeminiCli;

impl Agent for GeminiCli {
    fn name(&self) -> &'static str {
        installation::AGENT
    }

    fn title(&self) -> &'static str {
        installation::TITLE
    }

    fn resume(&self) -> Option<&'static str> {
        Some("gemini --resume")
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats {
            records: &[&read::CHAT_FILE, &read::STREAM],
            documents: &[read::open_whole_chat, read::open_input_history],
            otlp: &[read::telemetry],
            ..Formats::NONE
        };
        FORMATS
    }

    fn provider(&self) -> Option<&'static str> {
        Some("gcp.gemini")
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        Vec::from_iter(read::home(places))
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("readmanyfiles", ToolClass::FileRead),
            ("replace", ToolClass::FileEdit),
            ("grepsearch", ToolClass::Search),
            ("searchfilecontent", ToolClass::Search),
            ("googlewebsearch", ToolClass::WebSearch),
            ("invokeagent", ToolClass::Subagent),
            ("askuser", ToolClass::Question),
            ("writetodos", ToolClass::Todo),
        ]
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::GeminiWiring)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::GeminiHooks)
    }
}
