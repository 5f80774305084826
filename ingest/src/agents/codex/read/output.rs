//! How a call ended. Codex has no error flag, but it starts each output with a header or a message
//! of its own.

use std::borrow::Cow;
use std::time::Duration;

use spanwatch_model::Outcome;

use crate::api::shell::takes_script;
use crate::api::tools::found_nothing;
use crate::wire::json::Raw;

/// No header is longer, apart from the command that some versions repeat in it.
const HEADER: usize = 400;
/// Enough of an output for its header and its row.
pub const START: usize = HEADER + 100;

const WITH_COMMAND: &str = "Command: ";
const WRAPPED: &str = r#"{"output":"#;
const END_OF_HEADER: &str = "\nOutput:\n";

const REFUSALS: [&str; 6] = [
    "exec command rejected",
    "patch rejected",
    "rejected by user",
    "approval policy is",
    "Command blocked by",
    "Tool call blocked by",
];
const MCP_REFUSALS: [&str; 2] = ["user rejected MCP tool call", "user cancelled MCP tool call"];
const INTERRUPTIONS: [&str; 2] = ["aborted", "Script terminated"];
const FAILURES: [&str; 6] = [
    "Script failed",
    "apply_patch verification failed",
    "failed to parse function arguments",
    "unsupported call",
    "unsupported custom tool call",
    "execution error",
];
/// These answer with JSON, so any sentence from them is an error.
const AGENT_TOOLS: [&str; 6] =
    ["spawn_agent", "wait_agent", "close_agent", "resume_agent", "send_input", "list_agents"];

/// What the model was told about a call.
pub struct Output<'a> {
    text: &'a str,
    header: &'a str,
    /// What the tool printed.
    pub printed: Cow<'a, str>,
    pub exit_code: Option<i64>,
    /// How long the tool ran. It leaves out a wait for approval, unless the tool is a script.
    pub wall_time: Option<Duration>,
}

impl<'a> Output<'a> {
    /// The first [`START`] bytes are enough, unless [`needs_whole`] says otherwise.
    pub fn of(text: &'a str) -> Output<'a> {
        if text.starts_with(WRAPPED) {
            let wrapper = Raw::of(text).object();
            let metadata = wrapper.get("metadata").object();
            return Output {
                text,
                header: "",
                printed: wrapper.get("output").text(),
                exit_code: metadata.get("exit_code").i64(),
                wall_time: metadata.get("duration_seconds").f64().and_then(seconds),
            };
        }
        let (header, printed) = split(text);
        let exit_code = value(header, "Process exited with code ").or(value(header, "Exit code: "));
        Output {
            text,
            header,
            printed: printed.into(),
            exit_code: exit_code.and_then(|code| code.parse().ok()),
            wall_time: wall_time(header),
        }
    }

    /// `command` is what the call ran, if it is a shell's.
    pub fn outcome(&self, tool: &str, command: &str) -> Outcome {
        if let Some(code) = self.exit_code {
            let is_fine = code == 0 || found_nothing(command, code, &self.printed);
            return if is_fine { Outcome::Completed } else { Outcome::Failed };
        }
        let message = self.message();
        let own_error = message.strip_prefix(tool).filter(|rest| rest.starts_with(" failed"));
        let opens = |phrases: &[&str]| phrases.iter().any(|phrase| message.starts_with(phrase));
        let is_sentence = !message.is_empty() && !message.starts_with('{');
        if opens(&INTERRUPTIONS) {
            Outcome::Unfinished
        } else if opens(&REFUSALS) || own_error.is_some_and(|error| error.contains("Rejected(")) {
            Outcome::Rejected
        } else if opens(&FAILURES)
            || own_error.is_some()
            || (is_sentence && AGENT_TOOLS.contains(&tool))
        {
            Outcome::Failed
        } else {
            Outcome::Completed
        }
    }

    /// The id of a command that is still running.
    pub fn running_process(&self) -> Option<&'a str> {
        value(self.header, "Process running with session ID ")
    }

    /// The id of a script that is still running.
    pub fn running_script(&self) -> Option<&'a str> {
        value(self.header, "Script running with cell ID ")
    }

    /// Whether it tells how a command or a script is doing, and is not an error of the call's own.
    pub fn is_status(&self) -> bool {
        !self.header.is_empty()
    }

    fn message(&self) -> &str {
        let mut lines = self.text.lines();
        let first = lines.next().unwrap_or_default();
        if first.starts_with("Wall time") { lines.next().unwrap_or_default() } else { first }
    }
}

/// Whether more than this start of an output is needed to tell how its call ended.
pub fn needs_whole(start: &str) -> bool {
    if start.starts_with(WITH_COMMAND) {
        let (header, printed) = split(start);
        return header.is_empty() || printed.len() < START - HEADER;
    }
    start.starts_with(WRAPPED)
}

/// The `status` of an item. None while it is in progress.
pub fn of_status(status: &str) -> Option<Outcome> {
    match status {
        "in_progress" | "inProgress" => None,
        "failed" => Some(Outcome::Failed),
        "declined" => Some(Outcome::Rejected),
        _ => Some(Outcome::Completed),
    }
}

/// The same for an item that can have an error. A refused MCP call has the status `failed`, and
/// only its error tells.
pub fn of_item(status: &str, error: &str) -> Option<Outcome> {
    if MCP_REFUSALS.contains(&error) { Some(Outcome::Rejected) } else { of_status(status) }
}

/// Whether an item that Codex calls `failed` is a search with no match.
pub fn is_empty_search(command: Raw<'_>, exit_code: Raw<'_>, printed: Raw<'_>) -> bool {
    exit_code.i64() == Some(1) && found_nothing(&command_line(command), 1, &printed.text())
}

/// A command as one line. Codex writes it as text, or as a program and its arguments.
pub fn command_line(command: Raw<'_>) -> Cow<'_, str> {
    if let Some(line) = command.str() {
        return line;
    }
    match &command.items()[..] {
        [shell, flag, line] if takes_script(&shell.text(), &flag.text()) => line.text(),
        words => words.iter().map(|word| word.text()).collect::<Vec<_>>().join(" ").into(),
    }
}

/// Splits an output into Codex's header, if it has one, and what the tool printed.
fn split(output: &str) -> (&str, &str) {
    let mut rest = output;
    if output.starts_with(WITH_COMMAND)
        && let Some(end_of_command) = output.find("\nWall time: ")
    {
        rest = &output[end_of_command..];
    }
    let start = &rest[..rest.floor_char_boundary(HEADER)];
    match start.split_once(END_OF_HEADER) {
        Some((header, _)) if header.contains("Wall time") => {
            (header, &rest[header.len() + END_OF_HEADER.len()..])
        }
        _ => ("", output),
    }
}

/// The rest of the header's line that starts with `label`.
fn value<'a>(header: &'a str, label: &str) -> Option<&'a str> {
    header.lines().find_map(|line| line.strip_prefix(label))
}

fn wall_time(header: &str) -> Option<Duration> {
    let time = value(header, "Wall time")?.trim_start_matches([':', ' ']);
    seconds(time.strip_suffix(" seconds")?.parse().ok()?)
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_header_decides() {
        let cases = [
            (
                "Wall time: 1 seconds\nProcess exited with code 0\nOutput:\nExit code: 1\n",
                Outcome::Completed,
            ),
            (
                "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\naborted",
                Outcome::Completed,
            ),
            ("Exit code: 2\nWall time: 0.1 seconds\nOutput:\nok", Outcome::Failed),
            (r#"{"output":"ok","metadata":{"exit_code":1}}"#, Outcome::Failed),
            (
                "Script failed\nWall time 2 seconds\nOutput:\nshell failed: Rejected(\"no\")",
                Outcome::Failed,
            ),
            (
                "shell failed: CreateProcess { message: \"Rejected(\\\"no\\\")\" }",
                Outcome::Rejected,
            ),
            ("Wall time: 3.3 seconds\naborted by user", Outcome::Unfinished),
            ("3 tests failed", Outcome::Completed),
        ];
        for (output, expected) in cases {
            assert_eq!(Output::of(output).outcome("shell", "make"), expected, "{output}");
        }
    }
}
