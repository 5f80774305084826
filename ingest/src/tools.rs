//! One vocabulary for every agent's tools, and the argument that names a call on screen.

use std::borrow::Cow;

use compact_str::CompactString;
use spanwatch_model::control::{Choice, Question};
use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind, Role, ToolClass};

use crate::json::Raw;
use crate::sink::Sink;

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

/// The fact that a call with this id and name exists.
pub fn call(dialect: &'static Dialect, id: &str, name: &str) -> Fact {
    named(Fact::new(Kind::Tool, dialect, Key::new(Role::Tool, id)).with_id(id), name)
}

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
    named(
        Fact::new(Kind::Tool, dialect, key).with_id(listed.get("id").text()),
        &function.get("name").text(),
    )
    .with(arguments.map(|text| input(&text, out)))
}

/// Gives a call its agent's name for the tool, and ours.
pub fn named(call: Fact, name: &str) -> Fact {
    call.named(name).classed(class(name))
}

/// What a tool does. Case and separators are ignored, so `WebFetch`, `web_fetch` and `web.fetch`
/// are one name.
///
/// A reader sets [`Fact::class`] itself where its agent gives one of these names another meaning.
pub fn class(name: &str) -> Option<ToolClass> {
    if name.starts_with("mcp_") {
        return Some(ToolClass::Mcp);
    }
    let letters =
        name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
    Some(match &*letters.collect::<CompactString>() {
        "bash" | "powershell" | "shell" | "shellcommand" | "localshell" | "exec"
        | "execcommand" | "writestdin" | "commandexecution" | "terminal" | "runcommand"
        | "runshellcommand" | "runterminalcmd" => ToolClass::Shell,
        "read" | "readfile" | "fileread" | "fsread" | "notebookread" | "viewimage" => {
            ToolClass::FileRead
        }
        "edit" | "editfile" | "fileedit" | "fsedit" | "multiedit" | "notebookedit" | "patch"
        | "applypatch" | "filechange" | "strreplace" | "searchreplace" => ToolClass::FileEdit,
        "write" | "writefile" | "filewrite" | "fswrite" | "createfile" => ToolClass::FileWrite,
        "grep" | "grepfiles" | "glob" | "ls" | "listdir" | "listdirectory" | "searchfiles"
        | "semsearch" | "codebasesearch" => ToolClass::Search,
        "webfetch" | "webextract" | "fetchurl" => ToolClass::WebFetch,
        "websearch" => ToolClass::WebSearch,
        "agent" | "task" | "agenttask" | "subagent" | "spawnagent" | "sessionsspawn"
        | "delegatetask" => ToolClass::Subagent,
        "mcp" | "mcptoolcall" => ToolClass::Mcp,
        "askuserquestion" | "askquestion" | "requestuserinput" | "clarify" => ToolClass::Question,
        "todo" | "todowrite" | "todolist" | "updatetodos" | "updateplan" => ToolClass::Todo,
        _ => return None,
    })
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
        .then(|| serde_json::from_str::<crate::json::Object<'_>>(arguments).ok());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_names_for_one_tool_share_a_class() {
        let shells = ["Bash", "exec_command", "terminal", "shell"];
        assert_eq!(shells.map(class), [Some(ToolClass::Shell); 4]);
        assert_eq!(
            ["Edit", "apply_patch", "fs.edit", "file_edit"].map(class),
            [Some(ToolClass::FileEdit); 4]
        );
        assert_eq!(
            ["mcp__tracker__read", "refund", ""].map(class),
            [Some(ToolClass::Mcp), None, None]
        );
    }
}
