//! How a call ended. Codex has no error flag, but it starts each output with a header or a message
//! of its own.

use spanwatch_model::Outcome;

use crate::wire::json::Raw;

/// No header is longer.
pub const HEADER: usize = 400;

const REFUSALS: [&str; 4] =
    ["exec command rejected", "patch rejected", "rejected by user", "approval policy is"];
const MCP_REFUSALS: [&str; 2] = ["user rejected MCP tool call", "user cancelled MCP tool call"];
const FAILURES: [&str; 6] = [
    "Script failed",
    "apply_patch verification failed",
    "failed to parse function arguments",
    "unsupported call",
    "unsupported custom tool call",
    "execution error",
];

/// Splits an output into Codex's header, if it has one, and what the tool printed.
pub fn split(output: &str) -> (&str, &str) {
    let start = &output[..output.floor_char_boundary(HEADER)];
    let header = start.find("\nOutput:\n").filter(|&end| start[..end].contains("Wall time"));
    header.map_or(("", output), |end| (&output[..end], &output[end + "\nOutput:\n".len()..]))
}

/// `output` must be whole if it is JSON. Otherwise its first [`HEADER`] bytes are enough.
pub fn outcome(tool: &str, output: &str) -> Outcome {
    if let Some(code) = exit_code(output) {
        return if code == 0 { Outcome::Completed } else { Outcome::Failed };
    }
    let mut lines = output.lines();
    let first = lines.next().unwrap_or_default();
    let message =
        if first.starts_with("Wall time") { lines.next().unwrap_or_default() } else { first };
    let own_error = message.strip_prefix(tool).filter(|rest| rest.starts_with(" failed"));
    let opens = |phrases: &[&str]| phrases.iter().any(|phrase| message.starts_with(phrase));
    if message.starts_with("aborted") {
        Outcome::Unfinished
    } else if opens(&REFUSALS) || own_error.is_some_and(|error| error.contains("Rejected(")) {
        Outcome::Rejected
    } else if opens(&FAILURES) || own_error.is_some() {
        Outcome::Failed
    } else {
        Outcome::Completed
    }
}

/// Older versions wrap a command's output in JSON.
pub fn is_wrapped(output: &str) -> bool {
    output.starts_with(r#"{"output":"#)
}

pub fn exit_code(output: &str) -> Option<i64> {
    if is_wrapped(output) {
        return Raw::of(output).get("metadata").get("exit_code").i64();
    }
    let code = |line: &str| {
        let code =
            line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: "))?;
        code.parse().ok()
    };
    split(output).0.lines().find_map(code)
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
            assert_eq!(outcome("shell", output), expected, "{output}");
        }
    }
}
