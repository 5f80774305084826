//! The words that name a call on screen. They are looked for in every call as it is read, so this
//! borrows from the input and does not parse all of it.

use std::borrow::Cow;

use serde_json::Value;
use spanwatch_model::{Progress, Task};

use super::keys::{self, Keys};
use super::lists;
use super::patches::{PATCH_START, patched_files};
use super::tasks::is_cancelled;
use crate::wire::json::{self, Object, Raw};

/// A list of arguments stops short of a preview's length, so that no value in it is cut. Half a
/// secret could not be told from ordinary text.
const LONGEST_LIST: usize = 84;
/// Objects inside objects are opened this far.
const DEEPEST: usize = 3;

/// Words for any JSON object, and for a patch. Other text speaks for itself.
pub fn headline(arguments: &str) -> Option<Cow<'_, str>> {
    let Some(members) = object(arguments) else { return first_patched_file(arguments) };
    if let Some(progress) = task_list(&members).or_else(|| task_update(&members)) {
        return Some(progress.into());
    }
    let (plainest, others) = keys::HEADLINE.split_at(keys::PLAINEST_HEADLINES);
    let words = first_words(&members, plainest)
        .or_else(|| first_words(&members, &[keys::TITLE]))
        .or_else(|| first_words(&members, others))
        .or_else(|| only_words(&members));
    match words {
        Some(words) if words.starts_with(PATCH_START) => {
            Some(first_patched_file(&words).unwrap_or_default().into_owned().into())
        }
        Some(words) if keys::PLAN.iter().any(|key| members.get(key).is(&words)) => {
            Some(title_of_plan(&words).to_owned().into())
        }
        Some(words) => Some(words),
        None => Some(listed(&members).into()),
    }
}

/// The one argument that says most about a call, or the first file of a patch.
pub fn main_argument(arguments: &str) -> Option<Cow<'_, str>> {
    let Some(members) = object(arguments) else { return first_patched_file(arguments) };
    first_words(&members, keys::HEADLINE).or_else(|| only_words(&members))
}

/// Its first line, without the marks of a heading.
fn title_of_plan(markdown: &str) -> &str {
    markdown.trim_start().lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
}

fn object(arguments: &str) -> Option<Object<'_>> {
    if arguments.starts_with('{') { json::read(arguments).ok() } else { None }
}

fn first_patched_file(patch: &str) -> Option<Cow<'_, str>> {
    if !patch.starts_with(PATCH_START) {
        return None;
    }
    patched_files(patch).first().map(|&file| file.into())
}

fn first_words<'a>(members: &Object<'a>, keys: &[Keys]) -> Option<Cow<'a, str>> {
    keys.iter().copied().flatten().find_map(|key| words(members.get(key)))
}

fn only_words<'a>(members: &Object<'a>) -> Option<Cow<'a, str>> {
    match members.0[..] {
        [(_, only)] => words(only),
        _ => None,
    }
}

fn words(value: Raw<'_>) -> Option<Cow<'_, str>> {
    let words = value.str().or_else(|| words_of_list(value))?;
    if words.trim().is_empty() { None } else { Some(words) }
}

/// An argument vector, or the first of a list of questions.
fn words_of_list(list: Raw<'_>) -> Option<Cow<'_, str>> {
    let items = list.items();
    let strings: Option<Vec<_>> = items.iter().map(|item| item.str()).collect();
    match strings {
        Some(strings) => Some(strings.join(" ").into()),
        None => items.first()?.get(keys::QUESTION).str(),
    }
}

/// How many tasks are done, and the one that is under way or next: `4/5 Clean shipping`, or else
/// `5/5 done`.
fn task_list(members: &Object<'_>) -> Option<String> {
    let list = members.get(keys::TASK_LIST.iter().find(|key| members.has(key))?);
    let tasks: Vec<Task> = match list.str() {
        // A plan in Markdown is no list of tasks, whatever boxes it has.
        Some(_) if keys::PLAN.iter().any(|key| members.has(key)) => return None,
        Some(markdown) => lists::checklist(&markdown),
        None => {
            let mut items: Vec<Value> = serde_json::from_str(list.json()?).ok()?;
            items.retain(|item| item[keys::TASK_STATUS].is_string() && !is_cancelled(item));
            items.iter().map(lists::task).collect()
        }
    };
    // A list of only the tasks that changed does not tell how many there are.
    if members.get(keys::MERGES_TASKS).is_true() {
        return Some(format!("{} changed", tasks.len()));
    }
    let with = |progress| tasks.iter().filter(move |task| task.progress == progress);
    let done = with(Progress::Done).count();
    let current = match with(Progress::Started).chain(with(Progress::Pending)).next() {
        Some(task) => &task.text,
        None if done > 0 => "done",
        None => return None,
    };
    Some(format!("{done}/{} {current}", tasks.len()))
}

/// `#3 in progress`.
fn task_update(members: &Object<'_>) -> Option<String> {
    let status = members.get(keys::TASK_STATUS).str()?;
    let id = first_words(members, &[keys::TASK_ID])?;
    Some(format!("#{id} {}", status.replace('_', " ")))
}

/// `city="Oslo" days=3`, with as many arguments as fit.
fn listed(members: &Object<'_>) -> String {
    let mut pairs = Vec::new();
    add_pairs(members, DEEPEST, &mut pairs);
    let mut list = String::new();
    for pair in pairs {
        if list.len() + pair.len() > LONGEST_LIST {
            return list + "…";
        }
        list += &pair;
        list.push(' ');
    }
    list.trim_end().to_owned()
}

fn add_pairs(members: &Object<'_>, levels: usize, pairs: &mut Vec<String>) {
    for (name, value) in &members.0 {
        let json = value.json().unwrap_or_default();
        let is_short = name.len() + json.len() < LONGEST_LIST;
        if matches!(json, "" | "null" | "\"\"" | "[]") {
            continue;
        } else if json.starts_with('{') {
            if levels > 0 {
                add_pairs(&value.object(), levels - 1, pairs);
            }
        } else if json.starts_with('[') && (!is_short || json.contains('{')) {
            pairs.push(format!("{name} ×{}", value.items().len()));
        } else if is_short {
            pairs.push(format!("{name}={json}"));
        } else {
            pairs.push(format!("{name}=…"));
        }
    }
}
