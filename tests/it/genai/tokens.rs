//! Token buckets, and what is counted once.

use serde_json::{Value, json};

use super::spans::{self, and, chat, from_library, span};
use super::summary;
use crate::sandbox::Sandbox;

/// `expected` is the input, output, cache read and cache write of one span.
#[track_caller]
fn check(library: &str, attributes: Value, expected: Value) {
    let summary = summary(&[from_library(library, span("a", (1, 1, 0), (0, 100), attributes))]);
    let tokens = &summary["totals"]["tokens"];
    let found = ["input", "output", "cache_read", "cache_write"].map(|bucket| &tokens[bucket]);
    assert_eq!(json!(found), expected);
}

#[test]
fn a_total_says_where_the_cache_and_reasoning_lie() {
    for (total, expected) in [
        (5100, json!([4000, 100, 1000, null])),
        (6100, json!([5000, 100, 1000, null])),
        (5140, json!([4000, 140, 1000, null])),
        (6140, json!([5000, 140, 1000, null])),
        (7, json!([4000, 100, 1000, null])),
    ] {
        let attributes = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.usage.input_tokens": 5000,
            "gen_ai.usage.output_tokens": 100,
            "gen_ai.usage.cache_read.input_tokens": 1000,
            "gen_ai.usage.reasoning_tokens": 40,
            "gen_ai.usage.total_tokens": total,
        });
        check("test", attributes, expected);
    }
}

#[test]
fn langfuses_buckets_do_not_overlap() {
    for (details, expected) in [
        (
            json!({"input": 5000, "output": 9, "cache_read_input_tokens": 3000}),
            json!([5000, 9, 3000, null]),
        ),
        (
            json!({"input": 10, "output": 9, "output_reasoning": 1, "input_cache_creation": 500}),
            json!([10, 10, null, 500]),
        ),
        (
            json!({"input": 10, "input_cache_creation_5m": 20, "input_cache_creation_1h": 30}),
            json!([10, null, null, 50]),
        ),
        (
            json!({"input_tokens": 5000, "output_tokens": 9, "cache_read_input_tokens": 3000}),
            json!([5000, 9, 3000, null]),
        ),
    ] {
        let attributes = json!({
            "langfuse.observation.type": "generation",
            "langfuse.observation.usage_details": details,
        });
        check("langfuse-sdk", attributes, expected);
    }
}

#[test]
fn the_adks_reasoning_is_in_the_output_once() {
    let counts =
        json!({"prompt_token_count": 9, "candidates_token_count": 50, "thoughts_token_count": 900});
    let first_schema = json!({
        "gcp.vertex.agent.llm_request": {"contents": []},
        "gcp.vertex.agent.llm_response": {"usage_metadata": counts},
    });
    check("gcp.vertex.agent", first_schema, json!([9, 950, null, null]));
    for (model, output) in [("gemini-2.5-flash", 48), ("openai/gpt-4o-mini", 37)] {
        let attributes = json!({
            "gen_ai.operation.name": "generate_content",
            "gen_ai.request.model": model,
            "gen_ai.usage.output_tokens": 48,
            "gen_ai.usage.reasoning.output_tokens": 11,
        });
        check("gcp.vertex.agent", attributes, json!([null, output, null, null]));
    }
}

#[test]
fn an_agents_tokens_count_when_it_has_no_requests_whose_number_is_then_unknown() {
    let agent = json!({"openinference.span.kind": "AGENT", "llm.token_count.completion": 800});
    let summary = summary(&[
        span("a", (1, 2, 1), (0, 100), agent),
        span("a", (1, 3, 2), (10, 20), json!({"openinference.span.kind": "TOOL"})),
    ]);
    let totals = &summary["totals"];
    assert_eq!(json!([totals["tokens"]["output"], totals["llm_requests"]]), json!([800, null]));
}

#[test]
fn spans_with_no_tokens_are_twins_only_if_nothing_tells_them_apart() {
    let request = |name: &str, model: &str| json!({"name": name, "openinference.span.kind": "LLM", "llm.model_name": model});
    for (name, model, times, requests) in [
        ("ChatCompletion", "gpt-4o-2024-08-06", (1002, 2999), 1),
        ("ChatCompletion", "gpt-4o-mini", (1002, 2999), 2),
        ("ChatCompletion", "gpt-4o", (1500, 2999), 2),
        ("ChatOpenAI", "gpt-4o", (1002, 2999), 2),
    ] {
        let summary = summary(&[
            span("a", (1, 2, 1), (1000, 3000), request("ChatOpenAI", "gpt-4o")),
            span("a", (1, 3, 1), times, request(name, model)),
            span("a", (1, 1, 0), (0, 5000), json!({"name": "main"})),
        ]);
        assert_eq!(summary["totals"]["llm_requests"], requests, "{name} {model} {times:?}");
    }
}

#[test]
fn a_call_that_a_history_gives_its_items_id_is_one_call() {
    let asks = |id: &str| {
        let call = json!({"type": "tool_call", "id": id, "name": "count", "arguments": {"n": 1}});
        json!({"role": "assistant", "parts": [call]})
    };
    let result = json!({"type": "tool_call_response", "id": "call_1", "response": "12"});
    let question = json!({"role": "user", "content": "Count"});
    let history = json!([question, asks("fc_1"), {"role": "tool", "parts": [result]}]);
    // The library that instruments the client has the item's id in the reply too.
    for (library, id) in [("test", "call_1"), ("opentelemetry.instrumentation.openai.v1", "fc_1")] {
        let first = json!({"name": "openai.response", "gen_ai.output.messages": [asks(id)]});
        let second = json!({"name": "openai.response", "gen_ai.input.messages": history});
        let lines = [
            span("a", (1, 1, 0), (0, 10), and(chat(&["Count", ""]), first)),
            span("a", (2, 2, 0), (20, 30), and(chat(&["", "Twelve."]), second)),
        ];
        let summary = summary(&lines.map(|line| from_library(library, line)));
        assert_eq!(summary["totals"]["tool_calls"], 1, "{library}");
        assert_eq!(summary["sessions"][0]["tool_calls"][0]["status"], "completed", "{library}");
    }
}

#[test]
fn a_tier_with_no_price_is_named_and_not_only_its_model() {
    let request = |trace, model| {
        let tier = json!({"gen_ai.request.model": model, "openai.response.service_tier": "gold"});
        span("a", (trace, 1, 0), (0, 100), and(chat(&[model, "No."]), tier))
    };
    let sandbox = Sandbox::new();
    let path = sandbox.write("run.jsonl", &spans::file(&[request(1, "gpt-4o"), request(2, "own")]));
    for command in ["summary", "usage"] {
        let text = String::from_utf8(sandbox.run([command, "run.jsonl"]).stdout).unwrap();
        assert!(text.contains("No price for the gold tier of gpt-4o, own."), "{text}");
    }
    let usage = sandbox.json(&["usage", "--json"], &[path]);
    assert_eq!(usage["unpriced_models"], json!(["gpt-4o", "own"]));
}
