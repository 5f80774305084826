//! What a call does to its agent's list of tasks.

use serde_json::Value;
use spanwatch_model::{Effect, Fact, ToolClass};

use super::keys::{self, text_in};
use super::lists;

/// Adds the effect of a call that lists tasks or changes one. The call must have its class.
pub fn with_tasks(call: Fact, arguments: Option<&str>) -> Fact {
    if call.class() != Some(ToolClass::Todo) {
        return call;
    }
    let arguments = arguments.and_then(|json| serde_json::from_str::<Value>(json).ok());
    call.causing(arguments.and_then(|arguments| list(&arguments).or_else(|| change(&arguments))))
}

fn list(arguments: &Value) -> Option<Effect> {
    // Such a list has only the tasks that changed.
    if arguments[keys::MERGES_TASKS] == true {
        return None;
    }
    let named = || keys::TASK_LIST.iter().find_map(|key| arguments[key].as_array());
    let items = arguments.as_array().or_else(named)?;
    let kept = items.iter().filter(|item| item[keys::TASK_STATUS] != "cancelled");
    Some(Effect::ListsTasks(kept.map(lists::task).collect()))
}

fn change(arguments: &Value) -> Option<Effect> {
    let id = match keys::TASK_ID.iter().find_map(|key| arguments.get(key))? {
        Value::String(id) => id.clone(),
        number => number.to_string(),
    };
    let status = arguments[keys::TASK_STATUS].as_str();
    if status == Some("deleted") {
        return Some(Effect::RemovesTask { id });
    }
    let text = text_in(arguments, keys::TITLE).map(str::to_owned);
    Some(Effect::ChangesTask { id, text, progress: status.map(lists::progress) })
}
