//! What a call does to its agent's list of tasks.

use serde_json::Value;
use spanwatch_model::{Effect, Fact, Task, ToolClass};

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
    let named = || keys::TASK_LIST.iter().find_map(|key| arguments.get(key));
    let items = match if arguments.is_array() { arguments } else { named()? } {
        Value::Array(items) => items,
        Value::String(markdown) => return Some(Effect::ListsTasks(lists::checklist(markdown))),
        _ => return None,
    };
    let (cancelled, kept): (Vec<&Value>, _) = items.iter().partition(|item| is_cancelled(item));
    if arguments[keys::MERGES_TASKS] != true {
        return Some(Effect::ListsTasks(kept.into_iter().map(lists::task).collect()));
    }
    // Such a list has only the tasks that changed, and need not repeat their words.
    let changed = |item: &Value| {
        let text = text_in(item, keys::TASK_TEXT).unwrap_or_default().to_owned();
        Task { text, ..lists::task(item) }
    };
    Some(Effect::MergesTasks {
        tasks: kept.into_iter().map(changed).collect(),
        removed: cancelled.into_iter().filter_map(lists::id).collect(),
    })
}

pub(super) fn is_cancelled(task: &Value) -> bool {
    matches!(task[keys::TASK_STATUS].as_str(), Some("cancelled" | "TODO_STATUS_CANCELLED"))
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
