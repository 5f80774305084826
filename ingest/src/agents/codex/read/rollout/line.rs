//! A rollout's line, borrowed and read in one pass. One struct holds the fields of every type of
//! payload, and of every item, since those have the fields of the events that they replaced.

use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;
use serde::Deserialize;
use spanwatch_model::{Content, Field};

use crate::agents::codex::read::nodes::Counts;
use crate::api::Sink;
use crate::storage::bodies::open_regular;
use crate::wire::json::{Nested, Raw};

/// No line that leads into a turn is longer.
const LOOK_BACK: u64 = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Line<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub timestamp: Raw<'a>,
    pub ordinal: Raw<'a>,
    pub payload: Option<Nested<Payload<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    #[serde(rename = "kind")]
    pub subkind: Raw<'a>,
    pub record_type: Raw<'a>,
    pub id: Raw<'a>,

    pub turn_id: Raw<'a>,
    pub model: Raw<'a>,
    pub thread_settings: Raw<'a>,
    pub model_context_window: Raw<'a>,
    pub approval_policy: Raw<'a>,
    pub approvals_reviewer: Raw<'a>,
    pub error: Raw<'a>,
    pub codex_error_info: Raw<'a>,
    pub last_agent_message: Raw<'a>,
    pub num_turns: Raw<'a>,
    pub thread_name: Raw<'a>,
    pub user_facing_hint: Raw<'a>,
    pub review_output: Raw<'a>,

    pub role: Raw<'a>,
    pub content: Raw<'a>,
    pub summary: Raw<'a>,
    pub message: Raw<'a>,
    pub author: Raw<'a>,
    pub fragments: Raw<'a>,

    pub call_id: Raw<'a>,
    pub name: Raw<'a>,
    pub namespace: Raw<'a>,
    pub arguments: Raw<'a>,
    pub input: Raw<'a>,
    pub action: Raw<'a>,
    pub output: Raw<'a>,
    pub tools: Raw<'a>,
    pub status: Raw<'a>,

    pub source: Raw<'a>,
    pub command: Raw<'a>,
    pub process_id: Raw<'a>,
    pub aggregated_output: Raw<'a>,
    pub exit_code: Raw<'a>,
    pub duration: Raw<'a>,
    pub changes: Raw<'a>,
    pub success: Raw<'a>,
    pub stderr: Raw<'a>,

    pub tool: Raw<'a>,
    pub invocation: Raw<'a>,
    pub result: Raw<'a>,
    pub query: Raw<'a>,
    pub path: Raw<'a>,
    pub revised_prompt: Raw<'a>,

    pub event_id: Raw<'a>,
    pub agent_thread_id: Raw<'a>,
    pub agent_path: Raw<'a>,

    item: Option<Box<Nested<Payload<'a>>>>,
    pub started_at_ms: Raw<'a>,
    pub completed_at_ms: Raw<'a>,

    pub response_id: Raw<'a>,
    pub usage: Nested<Counts<'a>>,
    pub info: Nested<RunningCounts<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RunningCounts<'a> {
    #[serde(borrow)]
    pub total_token_usage: Nested<Counts<'a>>,
    pub last_token_usage: Nested<Counts<'a>>,
    pub model_context_window: Raw<'a>,
}

/// A piece of a message or an output.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Part<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub text: Raw<'a>,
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
            let list: Vec<Nested<Part<'_>>> = value.parse().unwrap_or_default();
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
