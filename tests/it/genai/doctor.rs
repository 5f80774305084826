//! What `doctor` advises, and how often.

use serde_json::{Value, json};

use super::printed;
use super::spans::{self, chat, from_library, span};
use crate::sandbox::Sandbox;

const KNOWN: &str = "opentelemetry.instrumentation.genai.openai";

fn without_content(library: &str, trace: u32) -> Value {
    let request = json!({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 10});
    from_library(library, span("a", (trace, trace, 0), (0, 100), request))
}

fn switches(lines: &[Value]) -> usize {
    let report = printed(&["doctor", "--json"], lines);
    assert_ne!(report["gaps"], json!([]));
    report["sessions"][0]["switches"].as_array().unwrap().len()
}

#[test]
fn a_switch_is_named_only_for_a_library_that_has_it() {
    assert_eq!(switches(&[without_content(KNOWN, 1)]), 1);
    assert_eq!(switches(&[without_content("shop", 1)]), 0);
}

#[test]
fn a_switch_is_not_named_once_content_shows_it_to_be_on() {
    let with_content =
        from_library(KNOWN, span("a", (1, 2, 1), (200, 300), chat(&["tea?", "No."])));
    let empty = json!({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 1});
    let empty = from_library(KNOWN, span("a", (1, 3, 1), (400, 500), empty));
    assert_eq!(switches(&[with_content, empty, span("a", (1, 1, 0), (0, 600), json!({}))]), 0);
}

#[test]
fn many_sessions_get_each_gap_and_switch_once_with_a_count() {
    let sandbox = Sandbox::new();
    for trace in 1..=5 {
        let lines = spans::file(&[without_content(KNOWN, trace)]);
        sandbox.write(&format!("run/{trace}.jsonl"), &(lines + "{\"cut\n"));
    }
    let text = String::from_utf8(sandbox.run(["doctor", "run"]).stdout).unwrap();
    for words in [
        "== app, 5 sessions",
        "export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only",
        "prompt redacted ×5 in 5 sessions",
        "Coverage",
        "not valid JSON",
        "in 5 sources",
    ] {
        assert_eq!(text.matches(words).count(), 1, "{words} in {text}");
    }
}

#[test]
fn requests_are_not_missed_among_the_calls_that_messages_show() {
    let call = json!({"type": "tool_call", "id": "c", "name": "brew", "arguments": {}});
    let reply = json!({"gen_ai.output.messages": [{"role": "assistant", "parts": [call]}]});
    let request = span("a", (1, 1, 0), (0, 100), spans::and(chat(&["tea?", ""]), reply));
    let sandbox = Sandbox::new();
    sandbox.write("run.jsonl", &spans::file(&[request]));
    let text = String::from_utf8(sandbox.run(["doctor", "run.jsonl"]).stdout).unwrap();
    assert!(text.contains("Totals by channel") && !text.contains("request missing"), "{text}");
}
