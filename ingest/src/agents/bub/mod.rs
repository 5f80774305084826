//! bub: tapes, which reach the disk when a turn ends, and OTLP, which shows it live. They share
//! these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | session | the tape's name, and the trace of each turn |
//! | turn | its root span |
//! | request | the run id |
//! | call | the call id |

mod spans;
mod tape;

use spanwatch_model::{Key, Role, ToolClass};

use spans::spans;
use tape::TAPE;

use crate::api::{Agent, Formats, Home, Places};

const AGENT: &str = "bub";

pub struct Bub;

impl Agent for Bub {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn title(&self) -> &'static str {
        "bub"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats { records: &[&TAPE], otlp: &[spans], ..Formats::NONE };
        FORMATS
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        homes(places)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("fsread", ToolClass::FileRead),
            ("fsedit", ToolClass::FileEdit),
            ("fswrite", ToolClass::FileWrite),
        ]
    }
}

fn homes(places: &Places) -> Vec<Home> {
    let holds =
        |path: &std::path::Path| path.extension().is_some_and(|extension| extension == "jsonl");
    let root = places.folder("BUB_HOME", ".bub");
    root.map(|root| Home { folder: root.join("tapes"), local: None, holds, whole: false })
        .into_iter()
        .collect()
}

fn tape_key(name: &str) -> Key {
    Key::new(Role::Session, name)
}

fn request_key(run: &str) -> Key {
    Key::new(Role::Request, run)
}

/// What the user typed. bub puts two lines before it: who sent it and where, and the date.
fn typed(prompt: &str) -> &str {
    let mut lines = prompt.splitn(3, '\n');
    match (lines.next(), lines.next(), lines.next()) {
        (Some(sender), Some(date), Some(text))
            if sender.contains('=') && date.starts_with("---Date: ") =>
        {
            text
        }
        _ => prompt,
    }
}
