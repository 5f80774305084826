//! DSPy 3.5 under OpenInference.

use serde_json::{Value, json};

use super::spans::{Ids, from_library, live, observe, span};
use super::summary;

const RESPONSE: &str = "Response(\n    text='Hi',\n    usage=Usage(input_tokens=1000, \
    output_tokens=50, total_tokens=1050, cache_read_tokens=600, cache_write_tokens=None),\n)";

fn method(ids: Ids, times: (u64, u64), name: &str, kind: &str) -> Value {
    let attributes = json!({
        "name": name, "openinference.span.kind": kind,
        "input.value": json!({"question": "tea?"}), "output.value": json!(RESPONSE).to_string(),
    });
    from_library("openinference.instrumentation.dspy", span("a", ids, times, attributes))
}

#[test]
fn tools_have_their_names_and_requests_their_tokens() {
    let lines = [
        method((1, 1, 0), (0, 900), "ReAct.forward", "CHAIN"),
        method((1, 2, 1), (10, 200), "Predict.forward", "CHAIN"),
        method((1, 3, 2), (20, 190), "XMLAdapter.__call__", "CHAIN"),
        method((1, 4, 3), (30, 180), "LM.__call__", "LLM"),
        method((1, 5, 1), (300, 800), "researcher.__call__", "TOOL"),
        method((1, 6, 5), (310, 790), "ReAct.forward", "CHAIN"),
        method((1, 7, 6), (320, 780), "LM.__call__", "LLM"),
    ];
    let session = &summary(&lines)["sessions"][0];
    assert_eq!(session["tool_calls"][0]["name"], "researcher");
    let totals = &session["totals"];
    assert_eq!((&totals["llm_requests"], &totals["subagents"]), (&json!(2), &json!(1)));
    let tokens = &totals["tokens"];
    assert_eq!((&tokens["input"], &tokens["cache_read"]), (&json!(800), &json!(1200)));
    assert_eq!(super::prompts(&live(observe(&lines).0)[0]), ["tea?"]);
}
