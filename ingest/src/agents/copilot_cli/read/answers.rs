//! An answer from the viewer reaches the model as the reason for denying its question, and is
//! recorded as that denial.

const PREFACE: &str = "The user has already answered this in spanwatch, so do not ask again:\n";

pub fn as_reason(answers: &str) -> String {
    format!("{PREFACE}{answers}")
}

/// Copilot puts words of its own before the reason.
pub fn in_denial(message: &str) -> Option<&str> {
    Some(message.split_once(PREFACE)?.1)
}
