//! Spans that evaluation tools save with their ids at the top.

use serde_json::json;

use crate::script::summary_of;

#[test]
fn a_list_of_flat_spans_is_read() {
    let span = |id: &str, parent: Option<&str>, code: &str, attributes| {
        json!({
            "trace_id": "0af7651916cd43dd8448eb211c80319c", "span_id": id, "parent_span_id": parent,
            "name": "step", "status": {"code": code}, "attributes": attributes, "span_events": [],
            "start_time": 1_793_869_200_000_000_000_u64, "end_time": 1_793_869_201_000_000_000_u64,
        })
    };
    let request = json!({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 10});
    let call = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"});
    let spans = json!([span("a1", None, "OK", request), span("a2", Some("a1"), "ERROR", call)]);
    let summary = summary_of(format!("{spans:#}"));
    assert_eq!(summary["totals"]["tokens"]["output"], 10);
    assert_eq!(summary["sessions"][0]["tool_calls"][0]["status"], "failed");
}

#[test]
fn half_an_emoji_costs_a_span_none_of_its_attributes() {
    let span = r#"{
        "traceId": "0af7651916cd43dd8448eb211c80319c", "id": "b7ad6b7169203331", "name": "chat",
        "timestamp": 1793869200000000, "duration": 5000,
        "attributes": {
            "gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 7, "note": "hi \ud83d"
        }
    }"#;
    assert_eq!(summary_of(span)["totals"]["tokens"]["output"], 7);
}
