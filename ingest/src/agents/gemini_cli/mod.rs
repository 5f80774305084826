//! Gemini CLI.

use crate::api::{Agent, Formats};

pub struct GeminiCli;

impl Agent for GeminiCli {
    fn name(&self) -> &'static str {
        "gemini-cli"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn formats(&self) -> Formats {
        Formats::NONE
    }
}
