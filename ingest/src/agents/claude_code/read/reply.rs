//! One line of a reply, as a fact about its request.

use spanwatch_model::{
    Content, Fact, Field, Hint, Key, Kind, Note, Outcome, Purpose, Role, Tokens, Usage,
};

use super::calls::Calls;
use super::message::{ApiUsage, Block, Context, Message};
use super::switches;
use crate::api::Sink;
use crate::wire::json::Blocks;

/// Emits the calls in the line, and returns its fact about the request.
pub fn read(
    message: &Message<'_>,
    line: Key,
    block_index: Option<u64>,
    calls: &mut Calls,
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
                let call = calls.ids.begin(&id, line.and(position.to_le_bytes()), key);
                let asked = Context { parent: Some(key), ..context };
                calls.ask(call, &id, block.name, block.input, asked, out);
            }
        } else if let Some(content) = content_of(block, calls, context, out) {
            let slot = first_slot.wrapping_add(position);
            request = request.with([content.at(context.at).in_slot(slot)]);
        }
    }
    other_passes(message, &request, context, out);
    with_stop_reason(with_usage(request, &message.usage), message)
}

fn content_of(
    block: &Block<'_>,
    calls: &mut Calls,
    context: Context,
    out: &mut Sink<'_>,
) -> Option<Content> {
    match &*block.kind.text() {
        "text" => out.json(Field::Reply, block.text),
        "thinking" if block.thinking.json().is_some_and(|json| json.len() > 2) => {
            out.json(Field::Thinking, block.thinking)
        }
        "thinking" => Some(Content::withheld(Field::Thinking, &switches::THINKING)),
        "redacted_thinking" => {
            Some(Content::withheld(Field::Thinking, &switches::ENCRYPTED_THINKING))
        }
        other => {
            if block.tool_use_id.exists() {
                calls.server_result(block, context, out);
            } else {
                out.unknown("content block", other);
            }
            None
        }
    }
}

/// A reply's own counts leave out the passes that did not write it, such as an advisor's or a
/// compaction's. Each is billed, and at its own model's price.
fn other_passes(message: &Message<'_>, reply: &Fact, context: Context, out: &mut Sink<'_>) {
    let usage = &message.usage;
    let own = usage.iterations.iter().filter(|pass| pass.kind.is("message"));
    let own = own.fold(Tokens::default(), |sum, pass| sum + pass.tokens());
    let is_one_of_several = own.total() != usage.tokens().total()
        && usage.iterations.iter().any(|pass| pass.tokens() == usage.tokens());
    for (position, pass) in (0u32..).zip(usage.iterations.iter()) {
        let is_counted = if is_one_of_several {
            pass.tokens() == usage.tokens()
        } else {
            pass.kind.is("message")
        };
        // A fork zeroes the counts of a reply that it keeps from before a compaction.
        if is_counted || usage.tokens().total() == Some(0) {
            continue;
        }
        let key = reply.key().and(position.to_le_bytes());
        let mut request = Fact::new(Kind::Request, context.dialect, key)
            .named(pass.model.or(message.model).text())
            .under(reply.key())
            .made_for(Purpose::Side)
            .note(Note::Purpose, Some(pass.kind.text().trim_end_matches("_message")))
            .until(context.at)
            .ended(Outcome::Completed)
            .timed(context.precision);
        if !reply.id().is_empty() {
            request = request.with_id(format!("{}/{position}", reply.id()));
        }
        out.fact(context.session, with_usage(request, pass));
    }
}

fn with_usage(request: Fact, usage: &ApiUsage<'_>) -> Fact {
    // The counts of several passes are sums, and only the last says how full the context was.
    let last_pass = usage.iterations.iter().filter(|pass| pass.kind.is("message")).skip(1).last();
    let context_tokens = last_pass.and_then(|pass| pass.tokens().prompt()?.try_into().ok());
    let cache_write_1h =
        usage.cache_creation.ephemeral_1h_input_tokens.u64().map(|tokens| tokens as u32);
    let searches = usage.server_tool_use.web_search_requests.u64().filter(|&count| count > 0);
    request
        .used(Usage {
            cache_write_1h,
            context_tokens,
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
