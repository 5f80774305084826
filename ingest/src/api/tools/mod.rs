//! One vocabulary for every agent's tools and their arguments.

mod applied;
mod arguments;
mod changes;
mod exit;
mod headline;
mod keys;
mod lists;
mod patches;
mod questions;
mod tasks;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind};

pub use self::arguments::parse;
pub use self::exit::found_nothing;
pub use self::headline::{headline, main_argument};
pub use self::keys::PATH as PATH_KEYS;
pub use self::patches::{PATCH_START, patched_files, quoted_patch};
pub use self::questions::{choices, questions};
pub use self::tasks::with_tasks;
use super::sink::Sink;
pub use super::tool_names::Tools;
use crate::wire::json::Raw;

/// A call as OpenAI's chat format has it: `{id, function: {name, arguments}}`.
pub fn function_call(
    dialect: &'static Dialect,
    key: Key,
    listed: Raw<'_>,
    out: &mut Sink<'_>,
) -> Fact {
    let function = listed.get("function").object();
    let arguments = function.get("arguments");
    let arguments = arguments.str().or(arguments.json().map(Cow::Borrowed));
    let call = Fact::new(Kind::Tool, dialect, key).with_id(listed.get("id").text());
    let call = out.tools().named(call, &function.get("name").text());
    call.with(arguments.map(|text| input(&text, out)))
}

/// What an edit did, from its agent's own diff in any shape that [`parse`] reads as a patch.
pub fn diff(applied: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    if matches!(applied.json()?, "[]" | "{}" | "null" | "\"\"") {
        return None;
    }
    out.json_headed(Field::Diff, applied, "")
}

/// The headline of a report that a command in the background has ended.
pub fn background_end(exit_code: Option<i64>, what: &str) -> String {
    match exit_code {
        Some(0) => format!("Background command completed: {what}"),
        Some(code) => format!("Background command failed with exit code {code}: {what}"),
        None => format!("Background command ended: {what}"),
    }
}

/// A call's input, from its arguments as JSON or as plain text.
pub fn input(arguments: &str, out: &mut Sink<'_>) -> Content {
    out.text_headed(Field::Input, arguments, headline(arguments).as_deref().unwrap_or(arguments))
}
