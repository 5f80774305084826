//! One line of a reply, as a fact about its request.

use spanwatch_model::{Content, Fact, Field, Hint, Key, Kind, Note, Outcome, Role, Usage};

use super::message::{Block, Context, Message};
use super::{calls, switches};
use crate::api::Sink;
use crate::formats::run::CallIds;
use crate::wire::json::Blocks;

/// Emits the calls in the line, and returns its fact about the request.
pub fn read(
    message: &Message<'_>,
    line: Key,
    block_index: Option<u64>,
    ids: &mut CallIds,
    context: Context,
    out: &mut Sink<'_>,
) -> Fact {
    let id = message.id.text();
    let key = if id.is_empty() {
        line.as_role(Role::Request)
    } else {
        Key::new(Role::Request, id.as_bytes())
    };
    let mut request = Fact::new(Kind::Request, context.dialect, key)
        .with_id(&id)
        .named(message.model.text())
        .under(context.parent)
        .until(context.at)
        .ended(Outcome::Completed)
        .timed(context.precision);
    if let Blocks::Text(text) = &message.content {
        request = request.with([out.text(Field::Reply, text).at(context.at)]);
    }
    // Older versions do not number a reply's blocks, but they do date them.
    let by_time = context.at.map_or(0, |at| at.millis() as u64 % (1 << 28)) * 8;
    let first_slot = block_index.unwrap_or(by_time) as u32;
    for (position, block) in (0u32..).zip(message.content.iter()) {
        if block.is_call() {
            if let Some(id) = block.id.str() {
                let call = ids.begin(&id, line.and(position.to_le_bytes()), key);
                let asked = Context { parent: Some(key), ..context };
                calls::ask(call, &id, block.name, block.input, asked, out);
            }
        } else if let Some(content) = content_of(block, ids, context, out) {
            let slot = first_slot.wrapping_add(position);
            request = request.with([content.at(context.at).in_slot(slot)]);
        }
    }
    with_stop_reason(with_usage(request, message), message)
}

fn content_of(
    block: &Block<'_>,
    ids: &mut CallIds,
    context: Context,
    out: &mut Sink<'_>,
) -> Option<Content> {
    match &*block.kind.text() {
        "text" => out.json(Field::Reply, block.text),
        "thinking" if block.thinking.json().is_some_and(|json| json.len() > 2) => {
            out.json(Field::Thinking, block.thinking)
        }
        "thinking" | "redacted_thinking" => {
            Some(Content::withheld(Field::Thinking, &switches::THINKING))
        }
        other => {
            if block.tool_use_id.exists() {
                calls::server_result(block, ids, context, out);
            } else {
                out.unknown("content block", other);
            }
            None
        }
    }
}

fn with_usage(request: Fact, message: &Message<'_>) -> Fact {
    let usage = &message.usage;
    let cache_write_1h =
        usage.cache_creation.ephemeral_1h_input_tokens.u64().map(|tokens| tokens as u32);
    let searches = usage.server_tool_use.web_search_requests.u64().filter(|&count| count > 0);
    request
        .used(Usage {
            cache_write_1h,
            web_searches: searches.map(|count| count as u32),
            ..usage.tokens().into()
        })
        .note(Note::Speed, usage.speed.str().filter(|speed| speed == "fast"))
        .note(Note::Region, usage.inference_geo.str().filter(|region| region == "us"))
}

fn with_stop_reason(request: Fact, message: &Message<'_>) -> Fact {
    match message.stop_reason.str().as_deref() {
        Some("tool_use" | "pause_turn") => request.hint(Hint::AsksForTools),
        Some("end_turn") | None => request,
        unusual => request.note(Note::StopReason, unusual),
    }
}
