//! Arguments that are lists of edits, tasks, questions or choices, read for showing.

use serde_json::Value;
use spanwatch_model::tool_input::{
    List, ListedChoice, ListedQuestion, Progress, Replacement, Task,
};

use super::keys::{self, Keys, text_in};

/// `style` only says how the agent would draw the choice.
const CHOICE_MEMBERS: Keys = &[keys::ID, keys::LABEL, keys::DESCRIPTION, "style"];
/// Beside a task's words, these only name it, rank it or say it again.
const TASK_MEMBERS: Keys =
    &[keys::ID, keys::TASK_STATUS, keys::TASK_IS_DONE, "activeForm", "priority"];
/// Beside a question's words and choices, these only say how the agent would draw it.
const QUESTION_MEMBERS: Keys =
    &[keys::ID, keys::QUESTION, keys::CHOICES, "header", "multiSelect", "multiple", "type"];

pub fn list(name: &str, items: &[Value]) -> Option<List> {
    if keys::TASK_LIST.contains(&name) {
        let is_complete = items.iter().all(is_plain_task);
        return Some(List::Tasks { tasks: items.iter().map(task).collect(), is_complete });
    }
    match name {
        keys::EDITS => edits(items),
        keys::QUESTIONS => Some(List::Questions {
            questions: items.iter().map(question).collect(),
            is_complete: items.iter().all(is_plain_question),
        }),
        keys::CHOICES => Some(List::Choices {
            choices: items.iter().map(choice).collect(),
            is_complete: items.iter().all(|item| has_only(item, CHOICE_MEMBERS)),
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
    Task { id: id(item), text: words(item, keys::TASK_TEXT), progress }
}

pub fn id(item: &Value) -> Option<String> {
    Some(item[keys::ID].as_str()?.to_owned())
}

/// The tasks of a list in Markdown, such as `- [x] Build`. Its other lines are passed over.
pub fn checklist(markdown: &str) -> Vec<Task> {
    let mut tasks = Vec::new();
    for line in markdown.lines() {
        let item = line.trim_start().trim_start_matches(['-', '*', ' ']);
        let Some((mark, text)) = item.strip_prefix('[').and_then(|it| it.split_once("] ")) else {
            continue;
        };
        let progress = match mark {
            "x" | "X" => Progress::Done,
            "-" | "~" => Progress::Started,
            " " => Progress::Pending,
            _ => continue,
        };
        tasks.push(Task { id: None, text: text.trim().to_owned(), progress });
    }
    tasks
}

pub fn progress(status: &str) -> Progress {
    match status {
        "completed" | "TODO_STATUS_COMPLETED" => Progress::Done,
        "in_progress" | "inProgress" | "TODO_STATUS_IN_PROGRESS" => Progress::Started,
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

fn is_plain_task(item: &Value) -> bool {
    let shown = keys::TASK_TEXT.iter().copied().find(|key| item[key].is_string());
    has_only(item, &[TASK_MEMBERS, shown.as_slice()].concat())
}

fn is_plain_question(item: &Value) -> bool {
    let mut choices = item[keys::CHOICES].as_array().into_iter().flatten();
    has_only(item, QUESTION_MEMBERS) && choices.all(|choice| has_only(choice, CHOICE_MEMBERS))
}

fn has_only(item: &Value, names: &[&str]) -> bool {
    let Some(members) = item.as_object() else { return true };
    members.keys().all(|name| names.contains(&name.as_str()))
}

/// The first of these members that is text, or else the whole item.
fn words(item: &Value, keys: Keys) -> String {
    match text_in(item, keys).or(item.as_str()) {
        Some(text) => text.to_owned(),
        None => item.to_string(),
    }
}
