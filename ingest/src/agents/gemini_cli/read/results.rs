//! A call's result, as the model is given it.

use std::borrow::Cow;

use spanwatch_model::Outcome;

use crate::api::tools;
use crate::wire::json::Raw;

const WRAPPER: (&str, &str) = ("<untrusted_context>\n", "\n</untrusted_context>");
const EXIT_CODE: &str = "Exit Code: ";
/// The lines that can follow what a command printed.
const TRAILERS: [&str; 4] = [EXIT_CODE, "Signal: ", "Background PIDs: ", "Process Group PGID: "];

/// ```text
/// Output: 1 failed
/// Exit Code: 1
/// Process Group PGID: 44
/// ```
pub struct ShellOutput<'a> {
    pub printed: &'a str,
    /// It is left out when it is 0.
    pub exit_code: Option<i64>,
    was_killed: bool,
}

/// ```text
/// Subagent 'generalist' finished.
/// Termination Reason: GOAL
/// Result:
/// {"response": "It subtracts."}
/// ```
pub struct SubagentReport<'a> {
    pub text: Cow<'a, str>,
    /// Gemini CLI also calls it a success when a subagent runs out of time or turns.
    pub outcome: Outcome,
}

/// Without the tags that tell the model not to trust it.
pub fn unwrapped(output: &str) -> &str {
    let (open, close) = WRAPPER;
    output.strip_prefix(open).and_then(|inner| inner.strip_suffix(close)).unwrap_or(output)
}

/// Whether a person refused the call in its dialog.
pub fn is_denial(error: &str) -> bool {
    error.contains("User denied execution") || error.contains("User did not allow tool call")
}

/// Whether a hook or a policy refused the call.
pub fn is_block(error: &str) -> bool {
    let starts = ["Tool execution blocked", "Tool execution denied", "Agent execution stopped"];
    starts.iter().any(|start| error.starts_with(start))
}

impl<'a> SubagentReport<'a> {
    pub fn of(output: &'a str) -> Option<SubagentReport<'a>> {
        let rest = unwrapped(output).strip_prefix("Subagent '")?;
        let (_, rest) = rest.split_once("' finished.\nTermination Reason: ")?;
        let (reason, result) = rest.split_once("\nResult:\n")?;
        let text = match Raw::of(result).object().0[..] {
            [(_, only)] => only.str(),
            _ => None,
        };
        let outcome = if reason == "GOAL" { Outcome::Completed } else { Outcome::Failed };
        Some(SubagentReport { text: text.unwrap_or(result.into()), outcome })
    }
}

impl<'a> ShellOutput<'a> {
    pub fn of(output: &'a str) -> ShellOutput<'a> {
        let text = unwrapped(output);
        let mut shell = ShellOutput { printed: text, exit_code: None, was_killed: false };
        let Some(mut printed) = text.strip_prefix("Output: ") else { return shell };
        // Each comes at most once and in this order, so a line of the command's own stays.
        for trailer in TRAILERS.into_iter().rev() {
            let Some((before, line)) = printed.rsplit_once('\n') else { break };
            let Some(value) = line.strip_prefix(trailer) else { continue };
            printed = before;
            if trailer == EXIT_CODE {
                shell.exit_code = value.parse().ok();
            }
            shell.was_killed |= trailer == "Signal: " && !matches!(value, "0" | "(none)");
        }
        shell.printed = if printed == "(empty)" { "" } else { printed };
        shell
    }

    /// Gemini CLI calls it a success however it exits.
    pub fn outcome(&self, command: &str) -> Outcome {
        match self.exit_code {
            _ if self.was_killed => Outcome::Failed,
            None | Some(0) => Outcome::Completed,
            Some(code) if tools::found_nothing(command, code, self.printed) => Outcome::Completed,
            Some(_) => Outcome::Failed,
        }
    }
}
