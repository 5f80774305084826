//! The messages that transcripts and the SDK's stream have in common: replies, and the results of
//! calls.

use std::borrow::Cow;

use serde::Deserialize;
use spanwatch_model::{
    Content, Dialect, Fact, Field, Hint, Key, Kind, Lifetime, Note, Outcome, Precision, Role, Time,
    Tokens, ToolClass, Usage, WaitReason,
};

use super::{decided, part_of, switches};
use crate::api::{Sink, tools};
use crate::wire::json::{Blocks, Nested, Raw};

const REFUSAL: &str = "The user doesn't want to proceed";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message<'a> {
    #[serde(borrow)]
    pub id: Raw<'a>,
    pub model: Raw<'a>,
    pub stop_reason: Raw<'a>,
    pub usage: Nested<ApiUsage<'a>>,
    pub content: Blocks<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiUsage<'a> {
    #[serde(borrow, alias = "inputTokens")]
    input_tokens: Raw<'a>,
    #[serde(alias = "outputTokens")]
    output_tokens: Raw<'a>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Raw<'a>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Raw<'a>,
    cache_creation: Nested<CacheCreation<'a>>,
    server_tool_use: Nested<ServerToolUse<'a>>,
    speed: Raw<'a>,
    inference_geo: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerToolUse<'a> {
    #[serde(borrow)]
    web_search_requests: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCreation<'a> {
    #[serde(borrow)]
    ephemeral_1h_input_tokens: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Raw<'a>,
    pub text: Raw<'a>,
    thinking: Raw<'a>,
    id: Raw<'a>,
    name: Raw<'a>,
    input: Raw<'a>,
    pub tool_use_id: Raw<'a>,
    pub content: Raw<'a>,
    is_error: Raw<'a>,
    source: Raw<'a>,
}

/// The structured copy of a result. It is often a string or a list, and then has none of these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResultDetails<'a> {
    #[serde(borrow)]
    pub agent_id: Raw<'a>,
    status: Raw<'a>,
    content: Raw<'a>,
    interrupted: Raw<'a>,
    pub persisted_output_path: Raw<'a>,
    pub persisted_output_size: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Decision<'a> {
    #[serde(borrow)]
    decision: Raw<'a>,
    source: Raw<'a>,
}

/// How a channel marks the way that a call ended.
pub struct Ending<'a> {
    pub denial: Cow<'a, str>,
    pub ended_by: Cow<'a, str>,
    pub decision: &'a Decision<'a>,
}

/// Where and when a line stands.
#[derive(Clone, Copy)]
pub struct Place {
    pub dialect: &'static Dialect,
    pub session: Key,
    /// The turn or subagent.
    pub parent: Option<Key>,
    pub at: Option<Time>,
    /// An estimate for a line without a time of its own.
    pub precision: Precision,
}

impl ApiUsage<'_> {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.u64(),
            output: self.output_tokens.u64(),
            cache_read: self.cache_read_input_tokens.u64(),
            cache_write: self.cache_creation_input_tokens.u64(),
        }
    }
}

impl Message<'_> {
    /// A local error or filler message, and no request.
    pub fn is_synthetic(&self) -> bool {
        self.model.is("<synthetic>")
    }

    pub fn first_text(&self) -> Cow<'_, str> {
        match &self.content {
            Blocks::Text(text) => Cow::Borrowed(text),
            blocks => blocks.iter().find_map(|block| block.text.str()).unwrap_or_default(),
        }
    }

    pub fn results(&self) -> impl Iterator<Item = &Block<'_>> {
        self.content.iter().filter(|block| block.tool_use_id.exists())
    }

    /// A prompt's text, with a mention of each attachment.
    pub fn prompt(&self, out: &mut Sink<'_>) -> Content {
        let texts: Vec<Cow<'_, str>> = self.content.iter().map(Block::describe).collect();
        match &self.content {
            Blocks::Text(text) => out.text(Field::Prompt, text),
            _ => out.text(Field::Prompt, &texts.join("\n")),
        }
    }
}

impl Block<'_> {
    fn describe(&self) -> Cow<'_, str> {
        self.text.str().unwrap_or_else(|| {
            let size = self.source.json().map(|base64| match base64.len() * 3 / 4000 {
                kilobytes @ ..1000 => format!(" {kilobytes} kB"),
                kilobytes => format!(" {:.1} MB", kilobytes as f64 / 1000.0),
            });
            format!("[{}{}]", self.kind.text(), size.unwrap_or_default()).into()
        })
    }
}

/// Emits the calls in one line of a reply, and returns that line's fact about the request.
pub fn reply(
    message: &Message<'_>,
    line: Key,
    block_index: Option<u64>,
    place: Place,
    out: &mut Sink<'_>,
) -> Fact {
    let id = message.id.text();
    let key = if id.is_empty() {
        line.as_role(Role::Request)
    } else {
        Key::new(Role::Request, id.as_bytes())
    };
    let mut request = Fact::new(Kind::Request, place.dialect, key)
        .with_id(&id)
        .named(message.model.text())
        .under(place.parent);
    if let Blocks::Text(text) = &message.content {
        request = request.with([out.text(Field::Reply, text).at(place.at)]);
    }
    for (position, block) in (0..).zip(message.content.iter()) {
        // Older versions do not number a reply's blocks, but they do date them.
        let slot = block_index
            .unwrap_or_else(|| place.at.map_or(0, |at| at.millis() as u64 % (1 << 28)) * 8)
            as u32;
        let slot = slot.wrapping_add(position);
        let content = match &*block.kind.text() {
            "text" => out.json(Field::Reply, block.text),
            "thinking" if block.thinking.json().is_some_and(|json| json.len() > 2) => {
                out.json(Field::Thinking, block.thinking)
            }
            "thinking" | "redacted_thinking" => {
                Some(Content::withheld(Field::Thinking, &switches::THINKING))
            }
            "tool_use" | "server_tool_use" | "mcp_tool_use" => {
                call(block.id, block.name, block.input, Place { parent: Some(key), ..place }, out);
                None
            }
            // The API runs some tools itself, and puts their results in the reply.
            _ if block.tool_use_id.exists() => {
                let done = out
                    .tools()
                    .call(place.dialect, &block.tool_use_id.text(), "")
                    .until(place.at)
                    .ended(Outcome::Completed);
                let output = out.json(Field::Output, block.content);
                out.fact(place.session, done.with(output).timed(place.precision));
                None
            }
            other => {
                out.unknown("content block", other);
                None
            }
        };
        request = request.with(content.map(|content| content.at(place.at).in_slot(slot)));
    }
    let usage = &message.usage;
    let cache_write_1h =
        usage.cache_creation.ephemeral_1h_input_tokens.u64().map(|tokens| tokens as u32);
    let searches = usage.server_tool_use.web_search_requests.u64().filter(|&count| count > 0);
    let goes_on = message.stop_reason.is("tool_use") || message.stop_reason.is("pause_turn");
    request
        .until(place.at)
        .ended(Outcome::Completed)
        .used(Usage { cache_write_1h, ..usage.tokens().into() })
        .timed(place.precision)
        .hint(goes_on.then_some(Hint::AsksForTools))
        .note(
            Note::StopReason,
            message.stop_reason.str().filter(|reason| !goes_on && reason != "end_turn"),
        )
        .note(Note::WebSearches, searches.map(|count| count.to_string()))
        .note(Note::Speed, usage.speed.str().filter(|speed| speed == "fast"))
        .note(Note::Region, usage.inference_geo.str().filter(|region| region == "us"))
}

/// A call that the model asked for.
pub fn call(
    id: Raw<'_>,
    name: Raw<'_>,
    input: Raw<'_>,
    place: Place,
    out: &mut Sink<'_>,
) -> Option<Key> {
    let mut call = out
        .tools()
        .call(place.dialect, &id.str()?, &name.text())
        .under(place.parent)
        .starting(place.at)
        .timed(place.precision);
    let key = call.key();
    call = call.with(input.json().map(|json| tools::input(json, out).at(place.at)));
    match call.class() {
        // A subagent's file may not name its call, but it opens with the same task.
        Some(ToolClass::Subagent) => {
            call = call.with(input.get("prompt").str().map(|task| out.text(Field::Prompt, &task)))
        }
        Some(ToolClass::Question) => {
            out.fact(
                place.session,
                part_of(key, Kind::Wait, place.dialect).asked().waiting_for(WaitReason::Question),
            );
        }
        _ => {}
    }
    out.fact(place.session, call);
    Some(key)
}

/// Emits what a result says about the wait and the subagent, and returns its fact about the call.
pub fn result(
    block: &Block<'_>,
    details: &ResultDetails<'_>,
    ending: &Ending<'_>,
    place: Place,
    out: &mut Sink<'_>,
) -> Fact {
    let call = out.tools().call(place.dialect, &block.tool_use_id.text(), "");
    let key = call.key();
    let report =
        Some(details.content).filter(|content| details.agent_id.exists() && content.exists());
    let output = output(report.unwrap_or(block.content), place.at, out);

    let is_error = block.is_error.is_true();
    let cut_short = matches!(&*ending.ended_by, "stopped_during_run" | "end_unknown")
        || ending.denial == "interrupted";
    let refused = ending.denial == "user-rejected"
        || output.first().is_some_and(|text| text.preview().starts_with(REFUSAL));
    let outcome = match is_error {
        _ if cut_short || details.interrupted.is_true() => Outcome::Unfinished,
        true if refused || !ending.denial.is_empty() || ending.decision.decision.is("reject") => {
            Outcome::Rejected
        }
        true => Outcome::Failed,
        false => Outcome::Completed,
    };
    let wait = part_of(key, Kind::Wait, place.dialect);
    // A refusal at the keyboard is the one decision that is not written down as such.
    let wait = match ending.decision.source.str() {
        None if outcome == Outcome::Rejected && refused => decided(wait, "reject", "user_reject"),
        source => decided(wait, &ending.decision.decision.text(), &source.unwrap_or_default()),
    };
    if wait.is_asked() {
        out.fact(place.session, wait);
    }
    if let Some(agent) = details.agent_id.str() {
        let agent =
            Fact::new(Kind::Subagent, place.dialect, Key::new(Role::Agent, agent.as_bytes()))
                .with_id(&agent);
        let in_background = details.status.is("async_launched");
        out.mention(
            place.session,
            agent.also(key.as_role(Role::Agent)).under(key).lasting(if in_background {
                Lifetime::Background
            } else {
                Lifetime::WithParent
            }),
        );
    }
    call.until(place.at).ended(outcome).with(output).timed(place.precision)
}

fn output(content: Raw<'_>, at: Option<Time>, out: &mut Sink<'_>) -> Vec<Content> {
    let is_list = content.json().is_some_and(|json| json.starts_with('['));
    let Some(blocks) = is_list.then(|| content.parse::<Blocks<'_, Block<'_>>>()).flatten() else {
        return out.json(Field::Output, content).map(|text| text.at(at)).into_iter().collect();
    };
    let piece = |(slot, block): (u32, &Block<'_>)| {
        out.json(Field::Output, block.text)
            .unwrap_or_else(|| out.text(Field::Output, &block.describe()))
            .at(at)
            .in_slot(slot)
    };
    (0..).zip(blocks.iter()).map(piece).collect()
}
