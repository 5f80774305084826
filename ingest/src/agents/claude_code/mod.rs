//! Claude Code, and programs built on the Claude Agent SDK.

mod hooks;
mod installation;
mod permissions;
mod read;
mod wiring;

use std::path::PathBuf;

use spanwatch_model::ToolClass;

use crate::api::hooks::HookProtocol;
use crate::api::permissions::Permissions;
use crate::api::wiring::Wiring;
use crate::api::{Agent, Formats, Home, Places, RunningCommand};

pub struct ClaudeCode;

impl Agent for ClaudeCode {
    fn name(&self) -> &'static str {
        read::AGENT
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn resume(&self) -> Option<&'static str> {
        Some("claude --resume")
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats {
            records: &[&read::TRANSCRIPT, &read::STREAM],
            documents: &[read::open_status, read::open_subagent_meta],
            otlp: &[read::telemetry],
            ..Formats::NONE
        };
        FORMATS
    }

    fn provider(&self) -> Option<&'static str> {
        Some("anthropic")
    }

    fn home_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CODE_TMPDIR"]
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        read::homes(places)
    }

    fn status_folder(&self, places: &Places) -> Option<PathBuf> {
        read::status_folder(places)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("notebookread", ToolClass::FileRead),
            ("multiedit", ToolClass::FileEdit),
            ("notebookedit", ToolClass::FileEdit),
            ("askuserquestion", ToolClass::Question),
            ("todowrite", ToolClass::Todo),
            ("taskcreate", ToolClass::Todo),
            ("taskupdate", ToolClass::Todo),
        ]
    }

    fn output_file(&self, places: &Places, command: &RunningCommand<'_>) -> Option<PathBuf> {
        read::output_file(places, command)
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::ClaudeCodeWiring)
    }

    fn permissions(&self) -> Option<&'static dyn Permissions> {
        Some(&permissions::ClaudeCodePermissions)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::ClaudeCodeHooks)
    }
}
