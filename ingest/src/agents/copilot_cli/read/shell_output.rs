//! What a command printed, and how it exited.

use spanwatch_model::Outcome;

use crate::api::tools;

/// The last line of a command that has ended is `<shellId: 0 completed with exit code 1>`.
const TRAILER_STARTS: [&str; 2] = ["<shellId: ", "<exited "];
const IN_BACKGROUND: &str = "<command started in background with shellId: ";
const EXIT_CODE: &str = "with exit code ";

pub struct ShellOutput<'a> {
    pub printed: &'a str,
    pub exit_code: Option<i64>,
}

impl<'a> ShellOutput<'a> {
    pub fn of(result: &'a str) -> ShellOutput<'a> {
        let (printed, trailer) = result.trim_end().rsplit_once('\n').unwrap_or(("", result));
        if TRAILER_STARTS.iter().any(|start| trailer.starts_with(start))
            && let Some((_, code)) = trailer.rsplit_once(EXIT_CODE)
            && let Ok(code) = code.trim_end().trim_end_matches('>').parse()
        {
            return ShellOutput { printed, exit_code: Some(code) };
        }
        ShellOutput { printed: result, exit_code: None }
    }

    /// The id of a command that goes on after its call.
    pub fn background_shell(&self) -> Option<&'a str> {
        self.printed.strip_prefix(IN_BACKGROUND)?.strip_suffix('>')
    }

    /// Copilot calls it a success whatever the code is.
    pub fn outcome(&self, command: &str) -> Outcome {
        match self.exit_code {
            None | Some(0) => Outcome::Completed,
            Some(code) if tools::found_nothing(command, code, self.printed) => Outcome::Completed,
            Some(_) => Outcome::Failed,
        }
    }
}
