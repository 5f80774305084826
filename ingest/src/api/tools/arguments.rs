//! Reads a call's arguments.

use spanwatch_model::ToolClass;
use spanwatch_model::tool_input::ToolInput;

pub fn parse(_class: Option<ToolClass>, _arguments: &str) -> ToolInput {
    ToolInput::Other
}
