//! Reads a call's arguments into a [`ToolInput`].

use serde_json::{Map, Value};
use spanwatch_model::ToolClass;
use spanwatch_model::tool_input::{Argument, ArgumentValue, Operation, Replacement, ToolInput};

use super::keys::{self, Keys};
use super::{applied, changes, lists, patches};

/// `arguments` is a JSON object, or else a command, a patch or any other text.
pub fn parse(class: Option<ToolClass>, arguments: &str) -> ToolInput {
    let json = serde_json::from_str::<Value>(arguments).ok();
    let changed_files = match (class, &json) {
        (Some(ToolClass::FileEdit | ToolClass::FileWrite), Some(json)) => changes::files(json),
        (Some(ToolClass::FileEdit | ToolClass::FileWrite), None) => patches::files(arguments),
        _ => Vec::new(),
    };
    if class == Some(ToolClass::FileEdit)
        && let Some(patch) = json.as_ref().and_then(applied::patch)
    {
        let changed_files = patches::files(&patch);
        let operation = Operation::Patch(patch);
        return ToolInput { path: None, operation, arguments: Vec::new(), changed_files };
    }
    if class.is_none()
        && json.is_none()
        && let Some((patch, place)) = patches::quoted_patch(arguments)
    {
        let mut script = arguments.trim_end().to_owned();
        script.replace_range(place, "⟨the patch above⟩");
        let arguments = vec![argument("script".to_owned(), script.into())];
        return ToolInput {
            path: None,
            operation: Operation::Patch(patch),
            arguments,
            changed_files,
        };
    }
    let Some(Value::Object(members)) = json else {
        let operation = unnamed_operation(class, arguments.to_owned());
        return ToolInput { path: None, operation, arguments: Vec::new(), changed_files };
    };
    let mut unread = Unread(members);
    let path = unread.take(keys::PATH);
    let operation = operation(class, &mut unread).unwrap_or(Operation::Other);
    let arguments = unread.0.into_iter().map(|(name, value)| argument(name, value)).collect();
    ToolInput { path, operation, arguments, changed_files }
}

fn unnamed_operation(class: Option<ToolClass>, text: String) -> Operation {
    match class {
        Some(ToolClass::Shell) => Operation::Shell { command: text, argument: None },
        Some(ToolClass::FileEdit) => Operation::Patch(text),
        _ => Operation::Text(text),
    }
}

fn operation(class: Option<ToolClass>, unread: &mut Unread) -> Option<Operation> {
    let Some(class) = class else { return unread.take(keys::PLAN).map(Operation::Plan) };
    match class {
        ToolClass::Shell => {
            let argument = unread.find(keys::COMMAND);
            Some(Operation::Shell { command: unread.take(keys::COMMAND)?, argument })
        }
        ToolClass::FileEdit => edit(unread),
        ToolClass::FileWrite => Some(Operation::Write { content: unread.take(keys::CONTENT)? }),
        ToolClass::FileRead => Some(Operation::Read),
        ToolClass::Search => Some(Operation::Search),
        ToolClass::Subagent => Some(Operation::Delegate { task: unread.take(keys::TASK)? }),
        ToolClass::Todo => Some(Operation::Tasks),
        ToolClass::Question => Some(Operation::Question),
        _ => None,
    }
}

fn edit(unread: &mut Unread) -> Option<Operation> {
    let old = unread.take(keys::OLD_TEXT);
    let new = unread.take(keys::NEW_TEXT);
    if old.is_some() || new.is_some() {
        let replacement =
            Replacement { old: old.unwrap_or_default(), new: new.unwrap_or_default() };
        return Some(Operation::Edit(replacement));
    }
    // Some agents pass a patch as the command of their patch tool.
    let places = [keys::PATCH, keys::HUNKS, keys::COMMAND];
    places.into_iter().find_map(|keys| unread.take(keys)).map(Operation::Patch)
}

fn argument(name: String, value: Value) -> Argument {
    let list = value.as_array().and_then(|items| lists::list(&name, items));
    let value = match value {
        Value::String(text) => ArgumentValue::Text(text),
        json => ArgumentValue::Json { compact: json.to_string(), indented: format!("{json:#}") },
    };
    Argument { is_description: name == keys::DESCRIPTION, name, value, list }
}

/// The members that have no place in the result yet. Reading one removes it, so that none is lost
/// or shown twice.
struct Unread(Map<String, Value>);

impl Unread {
    /// The first of these names whose member is text.
    fn find(&self, keys: Keys) -> Option<&'static str> {
        keys.iter().copied().find(|key| self.0.get(*key).is_some_and(Value::is_string))
    }

    fn take(&mut self, keys: Keys) -> Option<String> {
        let key = self.find(keys)?;
        match self.0.shift_remove(key)? {
            Value::String(text) => Some(text),
            _ => None,
        }
    }
}
