//! Every agent and format that spanwatch knows, in the order in which they are tried.

use crate::api::{Agent, Formats, Registry};
use crate::{agents, formats};

pub static REGISTRY: Registry = Registry { agents: AGENTS, standards: STANDARDS };

pub static AGENTS: &[&dyn Agent] = &[
    &agents::claude_code::ClaudeCode,
    &agents::codex::Codex,
    &agents::opencode::OpenCode,
    &agents::copilot_cli::CopilotCli,
    &agents::gemini_cli::GeminiCli,
    &agents::pi::Pi,
    &agents::bub::Bub,
    &agents::hermes::Hermes,
    &agents::openclaw::OpenClaw,
    &agents::eve::Eve,
    &agents::cursor::Cursor,
    &agents::vm0::Vm0,
];

pub static STANDARDS: &[Formats] = &[
    formats::OTLP_FILES,
    formats::SPAN_DUMPS,
    formats::HOOKS,
    formats::STATUSES,
    formats::AG_UI,
    formats::EVALS,
    formats::GENAI,
    // It takes every span and log record that is left.
    formats::PLAIN_SPANS,
];

#[cfg(test)]
mod tests {
    use spanwatch_model::ToolClass;

    use super::*;

    #[test]
    fn agents_names_for_one_tool_share_a_class() {
        let class = |name| crate::api::tools::Tools::of(&REGISTRY).class(name);
        let shells = ["Bash", "exec_command", "terminal", "shell"];
        assert_eq!(shells.map(class), [Some(ToolClass::Shell); 4]);
        assert_eq!(
            ["Edit", "apply_patch", "fs.edit", "file_edit"].map(class),
            [Some(ToolClass::FileEdit); 4]
        );
        assert_eq!(
            ["mcp__tracker__read", "refund", ""].map(class),
            [Some(ToolClass::Mcp), None, None]
        );
    }
}
