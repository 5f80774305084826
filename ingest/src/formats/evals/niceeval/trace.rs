//! `trace.json`: niceeval's flat form of the spans that an agent exported.

use spanwatch_model::Tokens;

use crate::formats::evals::attempt::{Span, SpanKind};
use crate::wire::json::Raw;

pub fn is_trace(head: &str) -> bool {
    head.trim_start().starts_with('[')
        && head.contains("\"spanId\"")
        && head.contains("\"startMs\"")
}

pub fn spans(trace: Raw<'_>) -> Vec<Span<'_>> {
    trace.items().into_iter().filter_map(span).collect()
}

/// None for a span without a start.
pub fn span(record: Raw<'_>) -> Option<Span<'_>> {
    let span = record.object();
    let attributes = span.get("attributes").object();
    let first = |keys: &[&str]| {
        keys.iter().fold(Raw::default(), |found, key| found.or(attributes.get(key)))
    };
    let (kind, name) = match &*span.get("kind").text() {
        "model" => {
            (SpanKind::Model, first(&["gen_ai.request.model", "gen_ai.response.model", "model"]))
        }
        "tool" => (SpanKind::Tool, first(&["gen_ai.tool.name", "tool_name", "io.tool"])),
        "agent" => (SpanKind::Agent, first(&["gen_ai.agent.name"])),
        _ => (SpanKind::Other, Raw::default()),
    };
    // The convention names a span after its operation and then its subject: `execute_tool Bash`.
    let operation = span.get("name").text();
    let subject = ["chat ", "execute_tool ", "invoke_agent "]
        .iter()
        .find_map(|start| operation.strip_prefix(start));
    let name = name
        .str()
        .or(subject.map(|subject| subject.to_owned().into()))
        .unwrap_or(operation.clone());
    let count = |name: &str| attributes.get(&format!("gen_ai.usage.{name}")).u64();
    let start = span.get("startMs").time()?;
    Some(Span {
        id: span.get("spanId").text(),
        parent_id: span.get("parentSpanId").str(),
        call_id: first(&["gen_ai.tool.call.id", "call_id"]).str(),
        end: span.get("endMs").time().unwrap_or(start).max(start),
        failed: span.get("status").is("error"),
        tokens: Tokens::from_inclusive(
            count("input_tokens"),
            count("output_tokens"),
            count("cache_read.input_tokens"),
            count("cache_creation.input_tokens"),
        ),
        input: first(&["gen_ai.tool.call.arguments", "io.input"]),
        output: first(&["gen_ai.tool.call.result", "io.output"]),
        parent: None,
        kind,
        name,
        operation,
        start,
        record,
    })
}
