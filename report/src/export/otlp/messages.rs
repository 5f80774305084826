//! `gen_ai.input.messages` and `gen_ai.output.messages`.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::value::RawValue;
use spanwatch_model::{Field, Kind, NodeRef, Note, Status, Turn};

use crate::export::texts::Texts;

#[derive(Serialize)]
struct Message {
    role: &'static str,
    parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finish_reason: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { content: String },
    Reasoning { content: String },
    ToolCall { id: Option<String>, name: String, arguments: Option<Arguments> },
    ToolCallResponse { id: Option<String>, response: String },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Arguments {
    /// Kept as it was written, since parsing it would change long numbers and repeated members.
    Object(Box<RawValue>),
    Text(String),
}

/// By the index of a request, the prompts and calls whose text was new to the model in it.
///
/// A real request repeats the whole conversation, which would make an export grow with the square
/// of its length.
///
/// ```text
/// turn "fix it"
///   request 1     ←  turn
///     call A
///   request 2     ←  call A
/// ```
pub fn new_inputs(turn: &Turn) -> HashMap<usize, Vec<NodeRef<'_>>> {
    let mut inputs = HashMap::new();
    // A subagent has a conversation of its own, and so has a tool that asks a model. Each goes by
    // its index.
    let mut conversation_below: Vec<usize> = Vec::new();
    let mut unsent: HashMap<usize, Vec<NodeRef<'_>>> = HashMap::new();
    for node in turn.nodes() {
        let conversation = node.parent().map_or(0, |parent| conversation_below[parent.index]);
        let has_own = matches!(node.kind(), Kind::Subagent | Kind::Tool);
        conversation_below.push(if has_own { node.index } else { conversation });
        if node.is_copy() {
            continue;
        }
        match node.kind() {
            Kind::Turn | Kind::Subagent => unsent.entry(node.index).or_default().push(node),
            Kind::Prompt | Kind::Tool => unsent.entry(conversation).or_default().push(node),
            Kind::Request if node.status() != Status::Failed && !node.is_side_call() => {
                inputs.insert(node.index, unsent.remove(&conversation).unwrap_or_default());
            }
            _ => {}
        }
    }
    inputs
}

/// The prompts and results of these nodes as JSON. None if there is no text.
pub fn input(sources: &[NodeRef<'_>], texts: &Texts<'_>) -> Option<String> {
    let mut messages = Vec::new();
    for &source in sources {
        if source.kind() != Kind::Tool {
            if let Some(content) = texts.field(source, Field::Prompt) {
                messages.push(Message {
                    role: "user",
                    parts: vec![Part::Text { content }],
                    finish_reason: None,
                });
            }
        } else if let Some(response) =
            texts.field(source, Field::Output).or_else(|| texts.field(source, Field::Error))
        {
            let parts = vec![Part::ToolCallResponse { id: call_id(source, texts), response }];
            messages.push(Message { role: "tool", parts, finish_reason: None });
        }
    }
    to_json(&messages)
}

/// What the model thought, said and called, as JSON. None if there is nothing.
pub fn output(request: NodeRef<'_>, texts: &Texts<'_>) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(content) = texts.field(request, Field::Thinking) {
        parts.push(Part::Reasoning { content });
    }
    if let Some(content) = texts.field(request, Field::Reply) {
        parts.push(Part::Text { content });
    }
    for call in calls(request) {
        let arguments = texts.field(call, Field::Input).map(arguments);
        parts.push(Part::ToolCall { id: call_id(call, texts), name: texts.name(call), arguments });
    }
    if parts.is_empty() {
        return None;
    }
    // A message must have a reason, and the conventions have none for a reply that never ended.
    let finish_reason = finish_reason(request).or(Some("unfinished"));
    to_json(&[Message { role: "assistant", parts, finish_reason }])
}

/// None if the request did not finish, or nothing is known of its reply.
pub fn finish_reason(request: NodeRef<'_>) -> Option<&'static str> {
    if request.status() == Status::Failed {
        return Some("error");
    }
    match request.entity().note(Note::StopReason) {
        Some("max_tokens" | "model_context_window_exceeded") => Some("length"),
        Some("refusal") => Some("content_filter"),
        _ if calls(request).next().is_some() => Some("tool_call"),
        _ if request.status() == Status::Completed && has_reply(request) => Some("stop"),
        _ => None,
    }
}

fn has_reply(request: NodeRef<'_>) -> bool {
    request.preview(Field::Reply).or(request.preview(Field::Thinking)).is_some()
}

fn calls(request: NodeRef<'_>) -> impl Iterator<Item = NodeRef<'_>> {
    request.children().filter(|child| child.kind() == Kind::Tool)
}

fn call_id(call: NodeRef<'_>, texts: &Texts<'_>) -> Option<String> {
    call.entity().id().map(|id| texts.identifier(id))
}

fn arguments(input: String) -> Arguments {
    match serde_json::from_str::<Box<RawValue>>(&input) {
        Ok(object) if object.get().starts_with('{') => Arguments::Object(object),
        _ => Arguments::Text(input),
    }
}

fn to_json(messages: &[Message]) -> Option<String> {
    if messages.is_empty() {
        return None;
    }
    Some(serde_json::to_string(messages).expect("a message is plain data"))
}
