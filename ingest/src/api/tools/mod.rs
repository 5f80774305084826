//! One vocabulary for every agent's tools, and the argument that names a call on screen.

mod arguments;
mod names;

use std::borrow::Cow;

use spanwatch_model::control::{Choice, Question};
use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind};

pub use self::arguments::parse;
pub use self::names::Tools;
use crate::api::Sink;
use crate::wire::json::Raw;

/// In order of how much they say about a call.
const HEADLINE_KEYS: &[&str] = &[
    "command",
    "cmd",
    "pattern",
    "globPattern",
    "file_path",
    "filePath",
    "notebook_path",
    "path",
    "url",
    "query",
    "skill",
    "question",
    "questions",
    "description",
    "prompt",
    "task",
    "goal",
    "task_name",
    "message",
    "plan",
];

/// Those of the headline keys that hold a path.
pub const PATH_KEYS: &[&str] = &["file_path", "filePath", "notebook_path", "path"];

pub const PATCH_START: &str = "*** Begin Patch";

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
    out.tools()
        .named(
            Fact::new(Kind::Tool, dialect, key).with_id(listed.get("id").text()),
            &function.get("name").text(),
        )
        .with(arguments.map(|text| input(&text, out)))
}

/// A call's input, from its arguments as JSON or as plain text.
pub fn input(arguments: &str, out: &mut Sink<'_>) -> Content {
    out.text_headed(Field::Input, arguments, headline(arguments).as_deref().unwrap_or(arguments))
}

/// The argument that says most about a call, or the first file of a patch.
pub fn headline(arguments: &str) -> Option<Cow<'_, str>> {
    if arguments.starts_with(PATCH_START) {
        return patched_files(arguments).first().map(|&file| file.into());
    }
    let members = arguments
        .starts_with('{')
        .then(|| serde_json::from_str::<crate::wire::json::Object<'_>>(arguments).ok());
    members.flatten().and_then(|members| {
        let known = HEADLINE_KEYS.iter().find_map(|key| words(members.get(key)));
        known.or_else(|| if let [(_, only)] = members.0[..] { words(only) } else { None })
    })
}

/// The files that a patch in this text adds, changes, deletes or moves a file to.
pub fn patched_files(text: &str) -> Vec<&str> {
    const MARKERS: [&str; 4] =
        ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let Some((_, patch)) = text.split_once(PATCH_START) else { return Vec::new() };
    let mut files = Vec::new();
    for line in patch.lines() {
        // Codex ignores blank space around a marker.
        if let Some(file) = MARKERS.iter().find_map(|marker| line.trim_start().strip_prefix(marker))
        {
            files.push(file.trim());
        }
    }
    files
}

/// The list that a question tool takes. A question or choice without an id goes by its text.
pub fn questions(list: Raw<'_>) -> Vec<Question> {
    let question = |question: Raw<'_>| Question {
        id: question.get("id").or(question.get("question")).text().into(),
        text: question.get("question").text().into(),
        choices: choices(question.get("options")),
        takes_several: question.get("multiSelect").is_true(),
        takes_text: true,
        is_secret: question.get("isSecret").is_true(),
    };
    list.items().into_iter().map(question).collect()
}

pub fn choices(list: Raw<'_>) -> Vec<Choice> {
    let choice = |option: Raw<'_>| Choice {
        id: option.get("id").or(option.get("label")).text().into(),
        label: option.get("label").or(option.get("id")).text().into(),
        description: option.get("description").text().into(),
    };
    list.items().into_iter().map(choice).collect()
}

/// A string, an argument vector, or the first of a list of questions.
fn words(value: Raw<'_>) -> Option<Cow<'_, str>> {
    let listed = || {
        let items = value.items();
        let arguments: Option<Vec<_>> = items.iter().map(|item| item.str()).collect();
        arguments
            .map(|arguments| arguments.join(" ").into())
            .or_else(|| items.first()?.get("question").str())
    };
    value.str().or_else(listed).filter(|words| !words.trim().is_empty())
}
