//! Prompts and results are shown as they were written.

use serde_json::{Value, json};
use spanwatch_model::{BodyStore, Field, Kind};

use super::spans::{and, chat, live, observe, span};

/// The texts in this field of the nodes of this kind.
fn shown(lines: &[Value], kind: Kind, field: Field) -> Vec<String> {
    let (batch, bodies) = observe(lines);
    let mut texts = Vec::new();
    for node in live(batch)[0].nodes().filter(|node| node.kind() == kind) {
        for content in node.get().pieces(field) {
            texts.push(bodies.text(content).unwrap());
        }
    }
    texts
}

/// A request that brings the result of call `c`.
fn bringing(result: &Value) -> Value {
    let messages = json!([
        {"role": "user", "parts": [{"type": "text", "content": "Look it up"}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "find"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": result}]},
    ]);
    let attributes = and(chat(&["", "Found."]), json!({"gen_ai.input.messages": messages}));
    span("a", (1, 3, 1), (50, 60), attributes)
}

#[test]
fn only_the_ai_sdks_wrapper_is_taken_off_a_result() {
    let record = json!({"type": "MX", "value": "mail.example", "ttl": 300});
    assert_eq!(shown(&[bringing(&record)], Kind::Tool, Field::Output), [record.to_string()]);
    let wrapped = json!({"type": "text", "value": "mail.example"});
    assert_eq!(shown(&[bringing(&wrapped)], Kind::Tool, Field::Output), ["mail.example"]);
}

#[test]
fn a_result_keeps_the_digits_of_its_numbers() {
    let result = r#"{"factorial":15511210043330985984000000,"price":1.10,"t":0.12345678901234567}"#;
    for attribute in [result.to_owned(), json!(result).to_string()] {
        let call = json!({
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find",
            "gen_ai.tool.call.id": "c", "gen_ai.tool.call.result": attribute,
        });
        let repeated = bringing(&serde_json::from_str(result).unwrap());
        let lines = [span("a", (1, 2, 1), (30, 40), call), repeated];
        assert_eq!(shown(&lines, Kind::Tool, Field::Output), [result]);
    }
}

#[test]
fn a_langfuse_prompt_about_masks_is_not_masked() {
    for (input, is_shown) in [("What is a subnet mask?", true), ("[masked]", false)] {
        let failed = json!({
            "langfuse.observation.type": "generation", "langfuse.observation.input": input,
            "langfuse.observation.level": "ERROR",
        });
        let sessions = live(observe(&[span("a", (1, 1, 0), (0, 100), failed)]).0);
        assert_eq!(super::prompts(&sessions[0]).contains(&input), is_shown, "{input}");
    }
}
