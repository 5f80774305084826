//! The hooks of Claude Code and Codex, which share one protocol.
//!
//! A record is `{"at_unix_ms", "payload"}`, where the payload is what the agent gave the hook.
//! `spanwatch hook` adds an `id`, and `stopped` when a breakpoint holds the call. What became of a
//! held hook follows as `{"at_unix_ms", "settles": id, "outcome"}`, with the `input` if the user
//! changed it.

mod reader;
mod reply;

use std::borrow::Cow;

use serde_json::{Value, json};
use spanwatch_model::{Key, Role, Time, ToolClass};

pub use reader::HOOKS;

use crate::api::tools;
use crate::api::tools::Tools;
use crate::wire::json::{Object, Raw};

/// One record.
pub struct Hook<'a> {
    record: Object<'a>,
    payload: Object<'a>,
    tools: Tools,
}

/// A call that is about to be made, as far as a breakpoint looks at it.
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

impl<'a> Hook<'a> {
    /// The record for a payload, on one line. `more` is an object of further members.
    pub fn record(payload: &str, at: Time, mut more: Value) -> String {
        more["at_unix_ms"] = json!(at.millis());
        let members = more.to_string();
        // The payload is not parsed and written again, since it can hold half a surrogate pair,
        // which would not parse.
        format!(
            "{},\"payload\":{}}}",
            &members[..members.len() - 1],
            payload.trim().replace(['\n', '\r'], " ")
        )
    }

    pub fn parse(record: &'a str, tools: Tools) -> Option<Hook<'a>> {
        let record: Object<'a> = serde_json::from_str(record).ok()?;
        let payload = record.get("payload").object();
        (payload.has("hook_event_name") && payload.has("session_id")).then_some(Hook {
            record,
            payload,
            tools,
        })
    }

    pub fn next_call(&self) -> Option<NextCall<'a>> {
        if self.event() != "PreToolUse" {
            return None;
        }
        let tool = self.text("tool_name");
        let input = self.get("tool_input");
        let main =
            input.str().or_else(|| tools::headline(self.input())).unwrap_or(self.input().into());
        let is_path = tools::PATH_KEYS
            .iter()
            .any(|key| input.get(key).str().is_some_and(|path| path == main));
        let words = input.get("command").or(input.get("cmd")).items();
        let words: Vec<String> = words.into_iter().map(|word| word.text().into()).collect();
        Some(NextCall {
            session: self.session_id(),
            cwd: self.text("cwd"),
            class: self.tools.class(&tool),
            tool,
            command_words: (!words.is_empty()).then_some(words),
            path: is_path.then(|| main.to_string()),
            patched_files: tools::patched_files(&main).into_iter().map(str::to_owned).collect(),
            main_argument: if main.starts_with(tools::PATCH_START) {
                String::new()
            } else {
                main.into_owned()
            },
        })
    }

    /// Whether the agent waits for what the hook prints.
    pub fn awaits_answer(&self) -> bool {
        self.is_stopped() || self.event() == "PermissionRequest"
    }

    pub fn is_stopped(&self) -> bool {
        self.record.get("stopped").exists()
    }

    /// Whether the agent may show no dialog of its own while this hook is held.
    pub fn hides_dialog(&self) -> bool {
        self.is_codex() || self.get("agent_id").exists()
    }

    pub fn session_id(&self) -> Cow<'a, str> {
        self.text("session_id")
    }

    pub fn session(&self) -> Key {
        Key::new(Role::Session, self.session_id().as_bytes())
    }

    /// Codex's hooks can be run by its daemon, whose environment says nothing about the session's
    /// terminal.
    pub fn is_codex(&self) -> bool {
        let transcript = self.text("transcript_path");
        self.payload.has("turn_id")
            || transcript.rsplit('/').next().is_some_and(|name| name.starts_with("rollout-"))
    }

    fn id(&self) -> Cow<'a, str> {
        let made_up = || {
            format!("{} {}", self.record.get("at_unix_ms").json().unwrap_or_default(), self.input())
        };
        self.record.get("id").str().unwrap_or_else(|| made_up().into())
    }

    fn wait(&self) -> Key {
        self.session().as_role(Role::Wait).and(self.id().as_bytes())
    }

    fn at(&self) -> Option<Time> {
        self.record.get("at_unix_ms").time()
    }

    fn event(&self) -> Cow<'a, str> {
        self.text("hook_event_name")
    }

    fn input(&self) -> &'a str {
        self.get("tool_input").json().unwrap_or("{}")
    }

    fn get(&self, name: &str) -> Raw<'a> {
        self.payload.get(name)
    }

    fn text(&self, name: &str) -> Cow<'a, str> {
        self.get(name).text()
    }
}
