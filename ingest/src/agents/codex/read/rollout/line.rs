//! A rollout's line, borrowed and read in one pass. One struct holds the fields of every type of
//! payload, and of every item, since those have the fields of the events that they replaced.

use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;
use spanwatch_model::{Content, Field};

use crate::agents::codex::read::nodes::Counts;
use crate::api::Sink;
use crate::storage::bodies::open_regular;
use crate::wire::json::{Nested, Raw, record};

/// No line that leads into a turn is longer.
const LOOK_BACK: u64 = 64 << 10;

record! {
    pub struct Line<'a> {
        pub kind: Raw<'a> = "type",
        pub timestamp: Raw<'a> = "timestamp",
        pub ordinal: Raw<'a> = "ordinal",
        pub payload: Option<Nested<Payload<'a>>> = "payload",
    }
}

record! {
    pub struct Payload<'a> {
        pub kind: Raw<'a> = "type",
        pub subkind: Raw<'a> = "kind",
        pub record_type: Raw<'a> = "record_type",
        pub id: Raw<'a> = "id",

        pub turn_id: Raw<'a> = "turn_id",
        pub model: Raw<'a> = "model",
        pub thread_settings: Raw<'a> = "thread_settings",
        pub model_context_window: Raw<'a> = "model_context_window",
        pub approval_policy: Raw<'a> = "approval_policy",
        pub approvals_reviewer: Raw<'a> = "approvals_reviewer",
        pub error: Raw<'a> = "error",
        pub codex_error_info: Raw<'a> = "codex_error_info",
        pub last_agent_message: Raw<'a> = "last_agent_message",
        pub num_turns: Raw<'a> = "num_turns",
        pub thread_name: Raw<'a> = "thread_name",
        pub user_facing_hint: Raw<'a> = "user_facing_hint",
        pub review_output: Raw<'a> = "review_output",

        pub role: Raw<'a> = "role",
        pub content: Raw<'a> = "content",
        pub summary: Raw<'a> = "summary",
        pub message: Raw<'a> = "message",
        pub author: Raw<'a> = "author",
        pub fragments: Raw<'a> = "fragments",

        pub call_id: Raw<'a> = "call_id",
        pub name: Raw<'a> = "name",
        pub namespace: Raw<'a> = "namespace",
        pub arguments: Raw<'a> = "arguments",
        pub input: Raw<'a> = "input",
        pub action: Raw<'a> = "action",
        pub output: Raw<'a> = "output",
        pub tools: Raw<'a> = "tools",
        pub status: Raw<'a> = "status",

        pub source: Raw<'a> = "source",
        pub command: Raw<'a> = "command",
        pub process_id: Raw<'a> = "process_id",
        pub aggregated_output: Raw<'a> = "aggregated_output",
        pub exit_code: Raw<'a> = "exit_code",
        pub duration: Raw<'a> = "duration",
        pub changes: Raw<'a> = "changes",
        pub success: Raw<'a> = "success",
        pub stderr: Raw<'a> = "stderr",

        pub tool: Raw<'a> = "tool",
        pub invocation: Raw<'a> = "invocation",
        pub result: Raw<'a> = "result",
        pub query: Raw<'a> = "query",
        pub path: Raw<'a> = "path",
        pub revised_prompt: Raw<'a> = "revised_prompt",

        pub event_id: Raw<'a> = "event_id",
        pub agent_thread_id: Raw<'a> = "agent_thread_id",
        pub agent_path: Raw<'a> = "agent_path",

        item: Option<Box<Nested<Payload<'a>>>> = "item",
        pub started_at_ms: Raw<'a> = "started_at_ms",
        pub completed_at_ms: Raw<'a> = "completed_at_ms",

        pub response_id: Raw<'a> = "response_id",
        pub usage: Nested<Counts<'a>> = "usage",
        pub info: Nested<RunningCounts<'a>> = "info",
    }
}

record! {
    pub struct RunningCounts<'a> {
        pub total_token_usage: Nested<Counts<'a>> = "total_token_usage",
        pub last_token_usage: Nested<Counts<'a>> = "last_token_usage",
        pub model_context_window: Raw<'a> = "model_context_window",
    }
}

record! {
    /// A piece of a message or an output.
    pub struct Part<'a> {
        pub kind: Raw<'a> = "type",
        pub text: Raw<'a> = "text",
    }
}

impl<'a> Payload<'a> {
    /// Something that has finished, as Codex's own screen shows it.
    pub fn item(&self) -> Option<&Payload<'a>> {
        self.item.as_deref().map(|item| &item.0)
    }
}

/// The line that ends at `offset` in a file.
pub fn before(offset: u64, path: &Path) -> Option<String> {
    let start = offset.saturating_sub(LOOK_BACK);
    let mut bytes = vec![0; (offset - start) as usize];
    open_regular(path, OFlags::empty()).ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(String::from_utf8_lossy(&bytes).lines().next_back()?.to_owned())
}

/// The pieces of a list, or a plain string as one piece.
pub fn parts(value: Raw<'_>) -> Vec<Part<'_>> {
    match value.json() {
        Some(json) if json.starts_with('[') => {
            let list: Vec<Nested<Part<'_>>> = value.read().unwrap_or_default();
            list.into_iter().map(|part| part.0).collect()
        }
        Some(_) => vec![Part { text: value, ..Part::default() }],
        None => Vec::new(),
    }
}

/// Each part's text in a slot of its own, and a mention of each image.
pub fn texts(field: Field, parts: &[Part<'_>], out: &mut Sink<'_>) -> Vec<Content> {
    let mut contents = Vec::new();
    for (slot, part) in (0..).zip(parts) {
        if let Some(text) = out.json(field, part.text) {
            contents.push(text.in_slot(slot));
        } else if part.kind.text().contains("image") {
            contents.push(Content::inline(field, "[image]").in_slot(slot));
        }
    }
    contents
}
