//! OpenCode.

use crate::api::{Agent, Formats};

pub struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn formats(&self) -> Formats {
        Formats::NONE
    }
}
