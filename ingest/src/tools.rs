//! One vocabulary for every agent's tools, and the argument that names a call on screen.

use std::borrow::Cow;

use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind, Role, ToolClass};

use crate::json::Raw;
use crate::sink::Sink;

/// In order of how much they say about a call.
const HEADLINE_KEYS: [&str; 16] = [
    "command",
    "cmd",
    "pattern",
    "file_path",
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
    "message",
    "plan",
];

/// The fact that a call with this id and name exists.
pub fn call(dialect: &'static Dialect, id: &str, name: &str) -> Fact {
    named(Fact::new(Kind::Tool, dialect, Key::new(Role::Tool, id)).id(id), name)
}

/// Gives a call its agent's name for the tool, and ours.
pub fn named(call: Fact, name: &str) -> Fact {
    let mut call = call.named(name);
    call.class = class(name);
    call
}

pub fn class(name: &str) -> Option<ToolClass> {
    Some(match name {
        "Bash" | "PowerShell" => ToolClass::Shell,
        "Read" | "NotebookRead" => ToolClass::FileRead,
        "Edit" | "MultiEdit" | "NotebookEdit" => ToolClass::FileEdit,
        "Write" => ToolClass::FileWrite,
        "Grep" | "Glob" | "LS" => ToolClass::Search,
        "WebFetch" => ToolClass::WebFetch,
        "WebSearch" => ToolClass::WebSearch,
        "Agent" | "Task" => ToolClass::Subagent,
        "AskUserQuestion" => ToolClass::Question,
        "TodoWrite" => ToolClass::Todo,
        _ if name.starts_with("mcp_") => ToolClass::Mcp,
        _ => return None,
    })
}

/// A call's input, from its arguments as JSON or as plain text.
pub fn input(arguments: &str, out: &mut Sink<'_>) -> Content {
    let members = arguments.starts_with('{').then(|| serde_json::from_str::<crate::json::Object<'_>>(arguments).ok());
    let headline = members.flatten().and_then(|members| {
        let known = HEADLINE_KEYS.iter().find_map(|key| words(members.get(key)));
        known.or_else(|| if let [(_, only)] = members.0[..] { words(only) } else { None })
    });
    out.text_headed(Field::Input, arguments, headline.as_deref().unwrap_or(arguments))
}

/// A string, an argument vector, or the first of a list of questions.
fn words(value: Raw<'_>) -> Option<Cow<'_, str>> {
    let listed = || {
        let items = value.items();
        let arguments: Option<Vec<_>> = items.iter().map(|item| item.str()).collect();
        arguments.map(|arguments| arguments.join(" ").into()).or_else(|| items.first()?.get("question").str())
    };
    value.str().or_else(listed).filter(|words| !words.trim().is_empty())
}
