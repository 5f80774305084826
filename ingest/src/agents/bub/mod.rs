//! bub: tapes, which reach the disk when a turn ends, and OTLP, which shows it live. They share
//! these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | session | the tape's name, and the trace of each turn |
//! | turn | its root span |
//! | request | the run id |
//! | call | the call id |

mod keys;
mod prompt;
mod spans;
mod tape;

use std::path::Path;

use spanwatch_model::ToolClass;

use self::keys::AGENT;
use self::spans::spans;
use self::tape::TAPE;
use crate::api::{Agent, Formats, Home, Places};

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

    fn home_variables(&self) -> &'static [&'static str] {
        &["BUB_HOME"]
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        let Some(root) = places.folder("BUB_HOME", ".bub") else { return Vec::new() };
        vec![Home { folder: root.join("tapes"), local: None, holds: is_tape, whole: false }]
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("fsread", ToolClass::FileRead),
            ("fsedit", ToolClass::FileEdit),
            ("fswrite", ToolClass::FileWrite),
        ]
    }
}

fn is_tape(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}
