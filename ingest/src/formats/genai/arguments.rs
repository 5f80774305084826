//! What a decorated function was called with.

use serde_json::Value;

use super::values::{items, member};

/// The names that applications and frameworks give the argument which holds a person's words.
const TASKS: [&str; 9] = [
    "prompt",
    "task",
    "question",
    "query",
    "user_msg",
    "user_message",
    "user_input",
    "input",
    "message",
];

/// A function's arguments, without the `args` and `kwargs` that a decorator wraps them in.
pub fn unwrapped(input: &Value) -> &Value {
    let is_wrapped =
        input.get("args").is_some() || input.as_object().is_some_and(|all| all.len() == 1);
    if !is_wrapped {
        return input;
    }
    let Some(named) = input.get("kwargs") else { return input };
    match items(input.get("args")) {
        [] => named,
        [only] if named.as_object().is_some_and(|named| named.is_empty()) => only,
        _ => input,
    }
}

/// The text that an agent or a chain was given as its task.
pub fn task(input: &Value) -> Option<&str> {
    let input = unwrapped(input);
    member(input, &TASKS).unwrap_or(input).as_str().filter(|task| !task.trim().is_empty())
}
