//! A call that is about to be made, as far as a breakpoint looks at it.

use std::borrow::Cow;

use spanwatch_model::ToolClass;

use super::record::HookRecord;
use crate::api::hooks::Event;
use crate::api::tools;
use crate::wire::json::Raw;

pub struct NextCall<'a> {
    pub session: Cow<'a, str>,
    pub cwd: Cow<'a, str>,
    pub tool: Cow<'a, str>,
    pub class: Option<ToolClass>,
    /// The command, the path, or whatever else says most about it. Empty for a patch.
    pub main_argument: String,
    /// The program and its arguments, if the command came as a list.
    pub command_words: Option<Vec<String>>,
    /// The main argument, if it is a path.
    pub path: Option<String>,
    /// The files of a patch, which Codex also takes inside a shell command.
    pub patched_files: Vec<String>,
}

impl<'a> HookRecord<'a> {
    /// None unless the agent can be stopped at this hook.
    pub fn next_call(&self) -> Option<NextCall<'a>> {
        let (Event::BeforeCall(call) | Event::BeforeQuestions(call)) = &self.hook.event else {
            return None;
        };
        let json = call.input_json();
        let input = Raw::of(&json);
        let main =
            input.str().or_else(|| tools::main_argument(&json)).unwrap_or(Cow::Borrowed(&json));
        let input = input.object();
        let is_path = tools::PATH_KEYS
            .iter()
            .any(|key| input.get(key).str().is_some_and(|path| path == main));
        let is_patch = main.starts_with(tools::PATCH_START);
        let words = input.get("command").or(input.get("cmd")).items();
        let words: Vec<String> = words.into_iter().map(|word| word.text().into()).collect();
        Some(NextCall {
            session: self.hook.session.clone(),
            cwd: self.hook.cwd.clone().unwrap_or_default(),
            tool: call.tool.clone(),
            class: self.tools.class(&call.tool),
            command_words: if words.is_empty() { None } else { Some(words) },
            path: if is_path { Some(main.to_string()) } else { None },
            patched_files: tools::patched_files(&main).into_iter().map(str::to_owned).collect(),
            main_argument: if is_patch { String::new() } else { main.into_owned() },
        })
    }
}
