//! The messages in the semantic conventions' events: one event for each message up to 1.36, and one
//! for the whole exchange since. A span can carry them, and so can a log record.

use serde_json::{Value, json};

use super::values::{content, member, parsed};
use crate::wire::otlp::{Attributes, KeyValue, Span, attributes_to_json};

pub const DETAILS_EVENT: &str = "gen_ai.client.inference.operation.details";
pub const CHOICE_EVENT: &str = "gen_ai.choice";

#[derive(Default)]
pub struct EventMessages {
    pub system: Option<Value>,
    pub input: Option<Value>,
    pub output: Option<Value>,
    /// Whether any came in an event of its own, as they did up to 1.36.
    pub is_early: bool,
}

pub fn on_span(span: &Span) -> EventMessages {
    let mut found = EventMessages::default();
    let mut inputs = Vec::new();
    let mut outputs = Vec::new();
    for event in &span.events {
        let attributes = &event.attributes[..];
        match &*String::from_utf8_lossy(&event.name) {
            DETAILS_EVENT => {
                let details = in_details(attributes);
                found.system = found.system.or(details.system);
                found.input = found.input.or(details.input);
                found.output = details.output.or(found.output);
            }
            "gen_ai.content.prompt" => found.input = content(attributes, &["gen_ai.prompt"]),
            "gen_ai.content.completion" => {
                found.output = content(attributes, &["gen_ai.completion"]);
            }
            name => {
                let body = content(attributes, &["gen_ai.event.content"])
                    .unwrap_or_else(|| attributes_to_json(attributes));
                let list = if name == CHOICE_EVENT { &mut outputs } else { &mut inputs };
                list.extend(message(name, Some(body)));
            }
        }
    }
    // On a tool's span the same events carry its arguments and its result.
    let is_tool = span.attributes.is("gen_ai.operation.name", "execute_tool");
    let whole = |list: Vec<Value>| {
        let last = list.last()?;
        if is_tool { last.get("content").cloned().map(parsed) } else { Some(list.into()) }
    };
    EventMessages {
        is_early: !(inputs.is_empty() && outputs.is_empty()),
        system: found.system,
        input: found.input.or(whole(inputs)),
        output: found.output.or(whole(outputs)),
    }
}

/// The whole exchange, from the attributes of a [`DETAILS_EVENT`].
pub fn in_details(attributes: &[KeyValue]) -> EventMessages {
    EventMessages {
        system: content(attributes, &["gen_ai.system_instructions"]),
        input: content(attributes, &["gen_ai.input.messages"]),
        output: content(attributes, &["gen_ai.output.messages"]),
        is_early: false,
    }
}

/// The message in a per-message event, with the role that the event's name gives it.
pub fn message(event: &str, body: Option<Value>) -> Option<Value> {
    let role = match event {
        CHOICE_EVENT => "assistant",
        _ => event.strip_prefix("gen_ai.")?.strip_suffix(".message")?,
    };
    let body = body.unwrap_or_else(|| json!({}));
    let mut message = match member(&body, &["message"]).unwrap_or(&body) {
        inner if parsed(inner.clone()).is_object() => parsed(inner.clone()),
        content => json!({"content": content}),
    };
    message["role"] = role.into();
    Some(message)
}
