//! Cursor's agent SDK.

mod read;

use spanwatch_model::ToolClass;

use crate::api::{Agent, Formats};

pub struct Cursor;

impl Agent for Cursor {
    fn name(&self) -> &'static str {
        read::AGENT
    }

    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats { records: &[&read::MESSAGES], ..Formats::NONE };
        FORMATS
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("runterminalcmd", ToolClass::Shell),
            ("semsearch", ToolClass::Search),
            ("codebasesearch", ToolClass::Search),
            ("updatetodos", ToolClass::Todo),
        ]
    }
}
