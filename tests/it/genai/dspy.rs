//! DSPy 3.5 under OpenInference.

use serde_json::{Value, json};
use spanwatch_model::Field;

use super::spans::{Ids, from_library, live, observe, span};
use super::summary;

const LIBRARY: &str = "openinference.instrumentation.dspy";
const RESPONSE: &str = "Response(\n    text='It\\'s tea',\n    usage=Usage(input_tokens=1000, \
    output_tokens=50, total_tokens=1050, cache_read_tokens=600, cache_write_tokens=None),\n)";

fn method(ids: Ids, times: (u64, u64), name: &str, kind: &str) -> Value {
    let attributes = json!({
        "name": name, "openinference.span.kind": kind,
        "input.value": json!({"question": "tea?"}), "output.value": json!(RESPONSE).to_string(),
    });
    from_library(LIBRARY, span("a", ids, times, attributes))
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

#[test]
fn a_printed_request_is_no_prompt_and_a_printed_response_gives_its_text() {
    let request = |id, start, words: &str| {
        let attributes = json!({
            "openinference.span.kind": "LLM", "output.value": json!(RESPONSE).to_string(),
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": format!("Request(model='m', text='{words}')"),
        });
        from_library(LIBRARY, span("a", (1, id, 1), (start, start + 50), attributes))
    };
    let session = &live(observe(&[request(2, 0, "tea?"), request(3, 100, "and?")]).0)[0];
    let previews = |field| -> Vec<&str> {
        session.nodes().filter_map(|node| node.get().preview(field)).collect()
    };
    assert_eq!(previews(Field::Reply), ["It's tea", "It's tea"]);
    assert_eq!(previews(Field::Prompt), [""; 0]);
    assert_eq!(session.totals.user_prompts, 1);
}
