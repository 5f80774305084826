//! How a call ended. `TOOL_CALL_RESULT` has no flag for an error, so most servers pass on what the
//! model is told.

use spanwatch_model::{Fact, Hint, Outcome};

use crate::wire::json::{Object, Raw};

/// `result` is an event or a tool's message. Only a message can state an error.
pub fn conclude(call: Fact, result: &Object<'_>) -> Fact {
    if result.has("error") {
        call.ended(Outcome::Failed)
    } else if reads_as_error(&result.get("content").text()) {
        call.ended(Outcome::Failed).note("outcome", Some("inferred: its result reads as an error"))
    } else {
        call.ended(Outcome::Completed).hint(Hint::OutcomeUnstated)
    }
}

/// Pydantic AI follows a bad result with its outcome, as an encrypted value that is plain JSON.
pub fn outcome_in(encrypted_value: &str) -> Option<Outcome> {
    match &*Raw::of(encrypted_value).get("pydantic_ai").get("outcome").text() {
        "denied" => Some(Outcome::Rejected),
        "retried" | "failed" => Some(Outcome::Failed),
        _ => None,
    }
}

fn reads_as_error(text: &str) -> bool {
    let object = Raw::of(text).object();
    let error = object.get("error");
    text.starts_with("Error: ")
        || object.get("isError").is_true()
        || !error.text().is_empty()
        || error.get("message").exists()
}
