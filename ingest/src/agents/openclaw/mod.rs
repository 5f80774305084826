//! OpenClaw: transcripts in JSON Lines or SQLite, which hold the same entries, the trajectory
//! beside them, and spans.
//!
//! Spans name no session. A trace joins the transcript that has one of its calls or replies at the
//! same time.

mod database;
mod spans;
mod trajectory;
mod transcript;

use std::path::Path;

use spanwatch_model::{Key, Role, ToolClass};

use database::DATABASE;
use spans::spans;
use trajectory::TRAJECTORY;
use transcript::TRANSCRIPT;

use crate::api::{Agent, Formats, Home, Places};

const AGENT: &str = "openclaw";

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

    fn homes(&self, places: &Places) -> Vec<Home> {
        homes(places)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[("sessionsspawn", ToolClass::Subagent)]
    }
}

fn homes(places: &Places) -> Vec<Home> {
    let root = places.folder("OPENCLAW_STATE_DIR", ".openclaw");
    root.map(|root| Home { folder: root.join("agents"), local: None, holds, whole: false })
        .into_iter()
        .collect()
}

fn holds(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let in_sessions = path.parent().is_some_and(|folder| folder.ends_with("sessions"));
    name == "openclaw-agent.sqlite"
        || (in_sessions && name.ends_with(".jsonl") && !name.ends_with(".trajectory.jsonl"))
}

fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

/// What a transcript and a span both know of a reply.
fn reply_mark(model: &str, output_tokens: u64) -> Key {
    Key::new(Role::Request, model).and(output_tokens.to_le_bytes())
}
