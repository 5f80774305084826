//! What Claude Code's spans and log events say in the same way.

use std::borrow::Cow;

use spanwatch_model::{About, Content, Cost, Field, Key, Remedy, Switch, Tokens, ToolClass, Usage};

use crate::agents::claude_code::read::switches;
use crate::api::Sink;
use crate::wire::otlp::{Attributes, KeyValue};

/// No record lists the switches, so each is known only by what it lets through.
pub fn switched_on(session: Key, switches: &[&'static Switch], out: &mut Sink<'_>) {
    if out.is_new(session.and(switches[0].setting)) {
        out.about(
            session,
            About { switches_on: switches.iter().copied().collect(), ..About::default() },
        );
    }
}

pub fn usage(attributes: &[KeyValue]) -> Usage {
    let small = |key| attributes.u64(key).and_then(|number| number.try_into().ok());
    Usage {
        tokens: Tokens {
            input: attributes.u64("input_tokens"),
            output: attributes.u64("output_tokens"),
            cache_read: attributes.u64("cache_read_tokens"),
            cache_write: attributes.u64("cache_creation_tokens"),
        },
        cost: attributes.f64("cost_usd").and_then(Cost::from_usd),
        cache_write_1h: small("cache_creation_1h_tokens"),
        context_window: small("context_window_size"),
        first_token_ms: small("ttft_ms"),
        ..Usage::default()
    }
}

/// A prompt or a reply, which are the two things that show a marker when they are redacted.
pub fn marked_text(
    field: Field,
    text: Option<Cow<'_, str>>,
    length: Option<u64>,
    out: &mut Sink<'_>,
) -> Content {
    let remedy = if field == Field::Prompt { &switches::PROMPT } else { &switches::REPLY };
    match text.filter(|text| text != "<REDACTED>") {
        Some(text) => limited_text(field, &text, out).of_size(length),
        None if length == Some(0) => Content::inline(field, ""),
        None => Content::withheld(field, remedy).of_size(length),
    }
}

pub fn limited_text(field: Field, text: &str, out: &mut Sink<'_>) -> Content {
    let content = out.text(field, text);
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    if last_line.contains("[TRUNCATED - Content exceeds") {
        content.cut(&switches::CONTENT_LIMIT)
    } else {
        content
    }
}

/// Why a call that succeeded has no output.
pub fn missing_output(class: Option<ToolClass>) -> &'static Remedy {
    match class {
        Some(ToolClass::Subagent | ToolClass::Question) => &switches::OUTPUT_NEVER_SENT,
        Some(ToolClass::FileEdit | ToolClass::FileWrite) => &switches::EDIT_OUTPUT,
        _ => &switches::OUTPUT,
    }
}
