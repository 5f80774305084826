//! A transcript's line, borrowed and read in one pass. One struct holds the fields of every type.

use spanwatch_model::{Channel, Counted, Dialect, Key, Role};

use crate::agents::claude_code::read::message::{Decision, Message, ResultDetails};
use crate::wire::json::{Nested, Raw, record};

pub static DIALECT: Dialect = Dialect {
    name: "Claude Code transcript",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};

record! {
    pub struct Line<'a> {
        pub kind: Raw<'a> = "type",
        pub subtype: Raw<'a> = "subtype",
        pub uuid: Raw<'a> = "uuid",
        pub parent_uuid: Raw<'a> = "parentUuid",
        pub timestamp: Raw<'a> = "timestamp",
        pub session_id: Raw<'a> = "sessionId",
        pub agent_id: Raw<'a> = "agentId",
        pub is_sidechain: Raw<'a> = "isSidechain",
        pub cwd: Raw<'a> = "cwd",
        pub git_branch: Raw<'a> = "gitBranch",
        pub version: Raw<'a> = "version",
        pub entrypoint: Raw<'a> = "entrypoint",
        pub permission_mode: Raw<'a> = "permissionMode",
        pub message: Nested<Message<'a>> = "message",

        pub prompt_id: Raw<'a> = "promptId",
        pub turn_prompt_id: Raw<'a> = "turnPromptId",
        pub origin: Raw<'a> = "origin",
        pub is_meta: Raw<'a> = "isMeta",
        pub is_compact_summary: Raw<'a> = "isCompactSummary",

        pub request_id: Raw<'a> = "requestId",
        pub request_ref: Raw<'a> = "requestRef",
        pub request_session_id: Raw<'a> = "requestSessionId",
        pub api_block_index: Raw<'a> = "apiBlockIndex",
        pub is_api_error_message: Raw<'a> = "isApiErrorMessage",

        pub tool_use_result: Nested<ResultDetails<'a>> = "toolUseResult",
        pub permission_decision: Nested<Decision<'a>> = "permissionDecision",
        pub tool_denial_kind: Raw<'a> = "toolDenialKind",
        pub tool_call_ended: Raw<'a> = "toolCallEnded",

        pub id: Raw<'a> = "id",
        pub query_source: Raw<'a> = "querySource",
        pub params: Raw<'a> = "params",
        pub shape: Raw<'a> = "shape",
        pub shape_hash: Raw<'a> = "shapeHash",
        pub tool_use_id: Raw<'a> = "toolUseId",
        pub name: Raw<'a> = "name",
        pub input: Raw<'a> = "input",
        pub error: Raw<'a> = "error",
        pub retry_in_ms: Raw<'a> = "retryInMs",
        pub content: Raw<'a> = "content",
        pub data: Nested<Progress<'a>> = "data",
        pub parent_tool_use_id: Raw<'a> = "parentToolUseID",
        pub start_time: Raw<'a> = "startTime",
        pub total_duration: Raw<'a> = "totalDuration",
        pub compact_metadata: Raw<'a> = "compactMetadata",
        pub attachment: Nested<Attachment<'a>> = "attachment",
        pub rendered: Raw<'a> = "rendered",
        pub ai_title: Raw<'a> = "aiTitle",
        pub custom_title: Raw<'a> = "customTitle",
        pub summary: Raw<'a> = "summary",
    }
}

record! {
    pub struct Attachment<'a> {
        pub kind: Raw<'a> = "type",
        pub prompt: Raw<'a> = "prompt",
        pub source_uuid: Raw<'a> = "source_uuid",
        pub files: Raw<'a> = "files",
        pub path: Raw<'a> = "path",
        pub content: Raw<'a> = "content",
        pub command_mode: Raw<'a> = "commandMode",
        pub is_meta: Raw<'a> = "isMeta",
        pub origin: Raw<'a> = "origin",
    }
}

record! {
    pub struct Progress<'a> {
        pub kind: Raw<'a> = "type",
        pub agent_id: Raw<'a> = "agentId",
        /// One of a subagent's own lines.
        pub message: Raw<'a> = "message",
        pub status: Raw<'a> = "status",
        pub elapsed_time_seconds: Raw<'a> = "elapsedTimeSeconds",
    }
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
