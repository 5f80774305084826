//! OpenClaw: transcripts in JSON Lines or SQLite, which hold the same entries, the trajectory
//! beside them, and spans.
//!
//! Spans name no session. A trace joins the transcript that has one of its calls or replies at the
//! same time.

mod database;
mod keys;
mod spans;
mod trajectory;
mod transcript;

use std::path::Path;

use spanwatch_model::ToolClass;

use self::database::DATABASE;
use self::keys::AGENT;
use self::spans::spans;
use self::trajectory::TRAJECTORY;
use self::transcript::TRANSCRIPT;
use crate::api::{Agent, Formats, Home, Places};

pub struct OpenClaw;

impl Agent for OpenClaw {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn title(&self) -> &'static str {
        "OpenClaw"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats {
            records: &[&TRANSCRIPT, &TRAJECTORY],
            databases: &[&DATABASE],
            otlp: &[spans],
            ..Formats::NONE
        };
        FORMATS
    }

    fn home_variables(&self) -> &'static [&'static str] {
        &["OPENCLAW_STATE_DIR"]
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        let Some(root) = places.folder("OPENCLAW_STATE_DIR", ".openclaw") else {
            return Vec::new();
        };
        vec![Home { folder: root.join("agents"), local: None, holds, whole: false }]
    }

    fn owns(&self, path: &Path) -> bool {
        transcript::is_own_path(path)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[("sessionsspawn", ToolClass::Subagent)]
    }
}

fn holds(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let in_sessions = path.parent().is_some_and(|folder| folder.ends_with("sessions"));
    name == "openclaw-agent.sqlite"
        || (in_sessions && name.ends_with(".jsonl") && !name.ends_with(".trajectory.jsonl"))
}
