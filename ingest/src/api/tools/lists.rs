//! Arguments that are lists of edits, tasks, questions or choices, read for showing.

use serde_json::Value;
use spanwatch_model::tool_input::{
    List, ListedChoice, ListedQuestion, Progress, Replacement, Task,
};

use super::keys::{self, Keys, text_in};

/// `style` only says how the agent would draw the choice.
const CHOICE_MEMBERS: Keys = &[keys::ID, keys::LABEL, keys::DESCRIPTION, "style"];

pub fn list(name: &str, items: &[Value]) -> Option<List> {
    if keys::TASK_LIST.contains(&name) {
        return Some(List::Tasks(items.iter().map(task).collect()));
    }
    match name {
        keys::EDITS => edits(items),
        keys::QUESTIONS => Some(List::Questions(items.iter().map(question).collect())),
        keys::CHOICES => Some(List::Choices {
            choices: items.iter().map(choice).collect(),
            is_complete: items.iter().all(has_only_choice_members),
        }),
        _ => None,
    }
}

fn edits(items: &[Value]) -> Option<List> {
    let mut edits = Vec::new();
    let mut is_complete = true;
    for item in items {
        let old = text_in(item, keys::OLD_TEXT)?;
        let new = text_in(item, keys::NEW_TEXT);
        let members_read = if new.is_some() { 2 } else { 1 };
        if item.as_object()?.len() > members_read {
            is_complete = false;
        }
        edits.push(Replacement { old: old.to_owned(), new: new.unwrap_or_default().to_owned() });
    }
    Some(List::Edits { edits, is_complete })
}

pub fn task(item: &Value) -> Task {
    let progress = match item[keys::TASK_STATUS].as_str() {
        Some(status) => progress(status),
        None if item[keys::TASK_IS_DONE] == true => Progress::Done,
        None => Progress::Pending,
    };
    Task { text: words(item, keys::TASK_TEXT), progress }
}

pub fn progress(status: &str) -> Progress {
    match status {
        "completed" => Progress::Done,
        "in_progress" => Progress::Started,
        _ => Progress::Pending,
    }
}

fn question(item: &Value) -> ListedQuestion {
    let choices = match item[keys::CHOICES].as_array() {
        Some(choices) => choices.iter().map(choice).collect(),
        None => Vec::new(),
    };
    ListedQuestion { text: words(item, &[keys::QUESTION]), choices }
}

fn choice(item: &Value) -> ListedChoice {
    ListedChoice {
        label: words(item, &[keys::LABEL, keys::ID]),
        description: item[keys::DESCRIPTION].as_str().map(str::to_owned),
    }
}

fn has_only_choice_members(item: &Value) -> bool {
    let Some(members) = item.as_object() else { return true };
    members.keys().all(|name| CHOICE_MEMBERS.contains(&name.as_str()))
}

/// The first of these members that is text, or else the whole item.
fn words(item: &Value, keys: Keys) -> String {
    match text_in(item, keys).or(item.as_str()) {
        Some(text) => text.to_owned(),
        None => item.to_string(),
    }
}
