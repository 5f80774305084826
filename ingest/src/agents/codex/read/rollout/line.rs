//! A rollout's line, borrowed and read in one pass. One struct holds the fields of every type of
//! payload.

use serde::Deserialize;
use spanwatch_model::{Content, Field};

use crate::agents::codex::read::nodes::Counts;
use crate::api::Sink;
use crate::wire::json::{Nested, Raw};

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
    pub id: Raw<'a>,

    pub turn_id: Raw<'a>,
    pub model: Raw<'a>,
    pub thread_settings: Raw<'a>,
    pub model_context_window: Raw<'a>,
    pub approval_policy: Raw<'a>,
    pub approvals_reviewer: Raw<'a>,
    pub error: Raw<'a>,

    pub role: Raw<'a>,
    pub content: Raw<'a>,
    pub summary: Raw<'a>,
    pub message: Raw<'a>,
    pub author: Raw<'a>,

    pub call_id: Raw<'a>,
    pub name: Raw<'a>,
    pub namespace: Raw<'a>,
    pub arguments: Raw<'a>,
    pub input: Raw<'a>,
    pub action: Raw<'a>,
    pub output: Raw<'a>,
    pub status: Raw<'a>,

    pub item: Nested<Item<'a>>,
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
    pub thread_settings: Raw<'a>,
    pub model_context_window: Raw<'a>,
}

/// Something that has finished, as Codex's own screen shows it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Item<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub id: Raw<'a>,
    pub status: Raw<'a>,
    pub content: Raw<'a>,

    pub source: Raw<'a>,
    pub command: Raw<'a>,
    pub aggregated_output: Raw<'a>,
    pub exit_code: Raw<'a>,
    pub duration: Raw<'a>,
    pub changes: Raw<'a>,

    pub tool: Raw<'a>,
    pub arguments: Raw<'a>,
    pub result: Raw<'a>,
    pub error: Raw<'a>,
    pub query: Raw<'a>,
    pub path: Raw<'a>,

    #[serde(rename = "kind")]
    pub activity: Raw<'a>,
    pub agent_thread_id: Raw<'a>,
}

/// A piece of a message or an output.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Part<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub text: Raw<'a>,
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
