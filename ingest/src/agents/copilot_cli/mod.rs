//! Copilot CLI.

use crate::api::{Agent, Formats};

pub struct CopilotCli;

impl Agent for CopilotCli {
    fn name(&self) -> &'static str {
        "copilot-cli"
    }

    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn formats(&self) -> Formats {
        Formats::NONE
    }
}
