//! How a call or a request went. Each is only marked as an error, and its text tells the rest.

use std::borrow::Cow;

use spanwatch_model::Outcome;

use crate::api::tools;
use crate::wire::json::{Object, Raw};

const EXIT_LINE: &str = "Command exited with code ";
const ABORTED_LINES: [&str; 2] = ["Command aborted", "Operation aborted"];

/// For a call that ran. `command` is empty unless it is a shell's.
pub fn outcome_of_run(command: &str, result: &Object<'_>) -> Outcome {
    if !result.get("isError").is_true() {
        return Outcome::Completed;
    }
    outcome_of_error(command, result.get("content"))
}

/// The same for one that is marked as an error, given its result's content.
pub fn outcome_of_error(command: &str, content: Raw<'_>) -> Outcome {
    let text = text(content);
    if ABORTED_LINES.iter().any(|line| text.ends_with(line)) {
        return Outcome::Unfinished;
    }
    match split_exit(&text) {
        Some((output, code)) if tools::found_nothing(command, code, output) => Outcome::Completed,
        _ => Outcome::Failed,
    }
}

/// For a call that never ran: the model got it wrong, the user interrupted, or an extension blocked
/// it.
pub fn outcome_of_refusal(result: &Object<'_>) -> Outcome {
    let outcome = outcome_of_run("", result);
    let text = text(result.get("content"));
    let is_unknown_tool = text.starts_with("Tool ") && text.ends_with(" not found");
    let is_mistake = is_unknown_tool || text.starts_with("Validation failed");
    if outcome == Outcome::Failed && !is_mistake { Outcome::Rejected } else { outcome }
}

/// None for a command that succeeded.
pub fn exit_code(result: &Object<'_>) -> Option<i64> {
    if !result.get("isError").is_true() {
        return None;
    }
    split_exit(&text(result.get("content"))).map(|(_, code)| code)
}

/// Whether a reply is an error that pi does not try again. The file does not say, but the message
/// starts with the HTTP status.
pub fn is_final_error(reply: &Object<'_>) -> bool {
    let message = reply.get("errorMessage").text();
    let status = message.split([':', ' ']).next().and_then(|status| status.parse::<u16>().ok());
    reply.get("stopReason").is("error") && matches!(status, Some(400..=404))
}

fn text(content: Raw<'_>) -> Cow<'_, str> {
    content.items().pop().unwrap_or_default().get("text").text()
}

/// What a command printed, and its exit code.
fn split_exit(text: &str) -> Option<(&str, i64)> {
    let (output, code) = text.rsplit_once(EXIT_LINE)?;
    Some((output.trim().trim_start_matches("(no output)"), code.trim().parse().ok()?))
}
