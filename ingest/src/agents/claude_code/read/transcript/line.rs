//! A transcript's line, borrowed and read in one pass. One struct holds the fields of every type.

use serde::Deserialize;
use spanwatch_model::{Channel, Counted, Dialect, Key, Role};

use crate::agents::claude_code::read::message::{Decision, Message, ResultDetails};
use crate::wire::json::{Nested, Raw};

pub static DIALECT: Dialect = Dialect {
    name: "Claude Code transcript",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Line<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub subtype: Raw<'a>,
    pub uuid: Raw<'a>,
    pub parent_uuid: Raw<'a>,
    pub timestamp: Raw<'a>,
    pub session_id: Raw<'a>,
    pub agent_id: Raw<'a>,
    pub is_sidechain: Raw<'a>,
    pub cwd: Raw<'a>,
    pub git_branch: Raw<'a>,
    pub version: Raw<'a>,
    pub entrypoint: Raw<'a>,
    pub permission_mode: Raw<'a>,
    pub message: Nested<Message<'a>>,

    pub prompt_id: Raw<'a>,
    pub turn_prompt_id: Raw<'a>,
    pub origin: Raw<'a>,
    pub is_meta: Raw<'a>,
    pub is_compact_summary: Raw<'a>,

    pub request_id: Raw<'a>,
    pub request_ref: Raw<'a>,
    pub request_session_id: Raw<'a>,
    pub api_block_index: Raw<'a>,
    pub is_api_error_message: Raw<'a>,

    pub tool_use_result: Nested<ResultDetails<'a>>,
    pub permission_decision: Nested<Decision<'a>>,
    pub tool_denial_kind: Raw<'a>,
    pub tool_call_ended: Raw<'a>,

    pub id: Raw<'a>,
    pub query_source: Raw<'a>,
    pub params: Raw<'a>,
    pub shape: Raw<'a>,
    pub shape_hash: Raw<'a>,
    pub tool_use_id: Raw<'a>,
    pub name: Raw<'a>,
    pub input: Raw<'a>,
    pub error: Raw<'a>,
    pub retry_in_ms: Raw<'a>,
    pub content: Raw<'a>,
    pub data: Nested<Progress<'a>>,
    #[serde(rename = "parentToolUseID")]
    pub parent_tool_use_id: Raw<'a>,
    pub start_time: Raw<'a>,
    pub total_duration: Raw<'a>,
    pub compact_metadata: Raw<'a>,
    pub attachment: Nested<Attachment<'a>>,
    pub rendered: Raw<'a>,
    pub ai_title: Raw<'a>,
    pub custom_title: Raw<'a>,
    pub summary: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Attachment<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub prompt: Raw<'a>,
    pub source_uuid: Raw<'a>,
    pub files: Raw<'a>,
    pub path: Raw<'a>,
    pub content: Raw<'a>,
    #[serde(rename = "commandMode")]
    pub command_mode: Raw<'a>,
    #[serde(rename = "isMeta")]
    pub is_meta: Raw<'a>,
    pub origin: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub agent_id: Raw<'a>,
    /// One of a subagent's own lines.
    pub message: Raw<'a>,
    pub status: Raw<'a>,
    pub elapsed_time_seconds: Raw<'a>,
}

/// Not every `user` line is a person.
#[derive(PartialEq)]
pub enum Speaker {
    Person,
    Command,
    Report,
    Interrupt,
    Machinery,
}

impl Line<'_> {
    pub fn speaker(&self) -> Speaker {
        let text = self.message.first_text();
        let opens = |tags: &[&str]| tags.iter().any(|tag| text.starts_with(tag));
        if self.is_meta.is_true() || self.is_compact_summary.is_true() {
            Speaker::Machinery
        } else if is_command(&text) {
            Speaker::Command
        } else if self.origin.get("kind").is("human") {
            // A person can type anything, our own markers too.
            Speaker::Person
        } else if opens(&["[Request interrupted by user"]) {
            Speaker::Interrupt
        } else if opens(&["<local-command-", "<bash-std"]) || self.message.is_only_context() {
            Speaker::Machinery
        } else if is_from_an_agent(&text, self.origin) {
            Speaker::Report
        } else {
            Speaker::Person
        }
    }

    /// The key that log events know this line by.
    pub fn key(&self, json: &str) -> Key {
        Key::new(Role::Record, self.uuid.str().unwrap_or(json.into()).as_bytes())
    }
}

/// A slash command, or a shell command that was typed after `!`.
fn is_command(text: &str) -> bool {
    let is_slash = text.starts_with("<command-") && text.contains("</command-name>");
    is_slash || (text.starts_with("<bash-input>") && text.contains("</bash-input>"))
}

/// Whether a prompt is a background task's report or another agent's message. Older versions give
/// no origin.
pub fn is_from_an_agent(text: &str, origin: Raw<'_>) -> bool {
    match origin.get("kind").str() {
        Some(kind) => kind != "human",
        None => ["<task-notification>", "<teammate-message", "<cross-session-message"]
            .iter()
            .any(|tag| text.starts_with(tag)),
    }
}
