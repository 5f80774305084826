//! The log events of a request: `api_request`, and then `api_response` or `api_error`.

use spanwatch_model::{Content, Fact, Field, Hint, Kind, Note, Outcome, Purpose, Role, Usage};

use super::event::{DIALECT, Event};
use super::threads::{Phase, Thread};
use crate::agents::gemini_cli::read::nodes::Counts;
use crate::agents::gemini_cli::read::remedies::NOT_LOGGED;
use crate::api::Sink;
use crate::wire::json::Raw;
use crate::wire::otlp::Attributes;

/// Side requests can run beside each other, so they are shown only once they have ended.
pub fn begin(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    if purpose(event) != Purpose::Conversation {
        return;
    }
    if thread.phase == Phase::Preparing
        && let Some(turn) = thread.parent
    {
        thread.phase = Phase::Working;
        out.mention(event.session, Fact::new(Kind::Turn, &DIALECT, turn).starting(event.at));
    }
    let key = event.key(Role::Request);
    thread.open_request = Some(key);
    let request = Fact::new(Kind::Request, &DIALECT, key).under(thread.parent).starting(event.at);
    out.fact(event.session, request.named(event.attributes.text("model")));
}

pub fn complete(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    let count = |name| event.attributes.u64(name);
    let counts = Counts {
        input: count("input_token_count"),
        cached: count("cached_content_token_count"),
        tool: count("tool_token_count"),
        output: count("output_token_count"),
        thoughts: count("thoughts_token_count"),
    };
    let request = ended(Outcome::Completed, event, thread).used(Usage::from(counts.tokens()));
    if request.purpose() == Purpose::Conversation {
        thread.reply = Some((event.key(Role::Request), event.at));
    }
    let request = match event.attributes.str("response_text") {
        Some(response) => with_reply(request, &response, out),
        None => request.with([Content::withheld(Field::Reply, &NOT_LOGGED)]),
    };
    out.fact(event.session, request);
}

/// Esc is logged as an error too.
pub fn fail(event: &Event<'_>, thread: &mut Thread, out: &mut Sink<'_>) {
    let error = event.attributes.text("error");
    let status = event.attributes.str("status_code");
    let was_interrupted =
        status.is_none() && (error.contains("AbortError") || error.contains("aborted"));
    if was_interrupted {
        out.fact(event.session, ended(Outcome::Unfinished, event, thread));
        return;
    }
    // It tries again after a rate limit or a server's error, and after no other status.
    let is_final =
        event.attributes.u64("status_code").is_some_and(|code| code < 500 && code != 429);
    let request = ended(Outcome::Failed, event, thread)
        .hint(is_final.then_some(Hint::GaveUp))
        .note("HTTP status", status);
    let error = out.text(Field::Error, &error);
    out.fact(event.session, request.with([error]));
}

fn ended(outcome: Outcome, event: &Event<'_>, thread: &mut Thread) -> Fact {
    let request = Fact::new(Kind::Request, &DIALECT, event.key(Role::Request))
        .under(thread.parent)
        .named(event.attributes.text("model"))
        .starting(event.at - event.duration())
        .until(event.at)
        .ended(outcome);
    match purpose(event) {
        Purpose::Conversation => request.also(thread.open_request.take()),
        Purpose::Compaction => {
            request.made_for(Purpose::Compaction).note(Note::Purpose, Some("compaction"))
        }
        Purpose::Side => {
            let role = event.attributes.text("role");
            let words = role.trim_start_matches("utility_").replace('_', " ");
            request.made_for(Purpose::Side).note(Note::Purpose, Some(words))
        }
    }
}

fn purpose(event: &Event<'_>) -> Purpose {
    match &*event.attributes.text("role") {
        "" | "main" | "subagent" => Purpose::Conversation,
        "utility_compressor" => Purpose::Compaction,
        _ => Purpose::Side,
    }
}

/// `response` is the API's, or a list of the chunks in which that came.
fn with_reply(mut request: Fact, response: &str, out: &mut Sink<'_>) -> Fact {
    let response = Raw::of(response);
    let mut chunks = response.items();
    if chunks.is_empty() {
        chunks.push(response);
    }
    let mut thinking = String::new();
    let mut reply = String::new();
    for candidate in chunks.into_iter().flat_map(|chunk| chunk.get("candidates").items()) {
        for part in candidate.get("content").get("parts").items() {
            let part = part.object();
            if part.has("functionCall") {
                request = request.hint(Hint::AsksForTools);
            } else if part.get("thought").is_true() {
                thinking += &part.get("text").text();
            } else {
                reply += &part.get("text").text();
            }
        }
    }
    for (field, text) in [(Field::Thinking, thinking), (Field::Reply, reply)] {
        if !text.is_empty() {
            request = request.with([out.text(field, &text)]);
        }
    }
    request
}
