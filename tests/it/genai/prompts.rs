//! Which of a trace's texts a person wrote.

use serde_json::{Value, json};

use super::spans::{and, chat, span};
use super::{check_sessions, summary};

fn step(kind: &str, input: Value) -> Value {
    json!({"openinference.span.kind": kind, "input.value": input})
}

#[test]
fn a_pipelines_prompt_is_its_input_even_under_an_http_span() {
    let lines = vec![
        span("a", (1, 3, 2), (20, 30), chat(&["Rewrite as a query: returns?", "returns"])),
        span("a", (1, 4, 2), (40, 50), chat(&["Answer from this context: …", "30 days."])),
        span("a", (1, 2, 1), (10, 60), step("CHAIN", json!({"question": "Can I return it?"}))),
        span("a", (1, 1, 0), (0, 100), json!({"name": "POST /ask"})),
    ];
    check_sessions(lines, &[&["Can I return it?"]]);
}

#[test]
fn an_argument_that_is_an_id_or_a_printed_object_is_not_the_prompt() {
    for argument in ["ticket-1042", "<Request object at 0x7f>", "Ask(user=7, text='Help')"] {
        let lines = vec![
            span("a", (1, 2, 1), (20, 30), chat(&["<b>Help</b>", "Yes."])),
            span("a", (1, 1, 0), (0, 100), step("AGENT", argument.into())),
        ];
        check_sessions(lines, &[&["<b>Help</b>"]]);
    }
}

#[test]
fn a_guardrails_question_is_not_the_prompt() {
    let lines = vec![
        span("a", (1, 3, 2), (20, 30), chat(&["Is this abusive?", "No."])),
        span("a", (1, 2, 1), (10, 40), step("GUARDRAIL", "Check this text".into())),
        span("a", (1, 4, 1), (50, 60), chat(&["Refund it", "Done."])),
        span("a", (1, 1, 0), (0, 100), json!({"name": "main"})),
    ];
    check_sessions(lines, &[&["Refund it"]]);
}

#[test]
fn a_chain_that_asks_no_model_is_no_conversation() {
    let lines = [span("a", (1, 1, 0), (0, 100), step("RETRIEVER", "return window".into()))];
    assert_eq!(summary(&lines)["sessions"], json!([]));
}

#[test]
fn a_frameworks_own_words_are_not_prompts() {
    let planning = |task: &str| {
        format!(
            "You are a world expert at analyzing a situation.\n\
             Here is your task:\n```\n{task}\n```\nWrite your plan."
        )
    };
    let proceed = ["New task:\nFind it", "A plan.", "Now proceed and carry out this plan.", "Ok."];
    let delegated = planning("You're a helpful agent named 'search'.");
    let lines = vec![
        span("a", (1, 2, 1), (10, 20), chat(&[&planning("Find it"), "A plan."])),
        span("a", (1, 3, 1), (30, 40), chat(&proceed)),
        span("a", (1, 4, 1), (50, 60), chat(&[&delegated, "Another plan."])),
        span("a", (1, 1, 0), (0, 100), json!({"name": "main"})),
    ];
    check_sessions(lines, &[&["Find it"]]);
}

#[test]
fn an_agent_beside_the_call_that_gave_its_task_is_a_subagent() {
    let agent = json!({"gen_ai.operation.name": "invoke_agent"});
    let call = json!({
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "ask",
        "gen_ai.tool.call.arguments": {"query": "the price of tea"},
    });
    let reply =
        json!([{"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "ask"}]}]);
    let asking = and(chat(&["What does tea cost?", ""]), json!({"gen_ai.output.messages": reply}));
    for (task, subagents) in [("the price of tea", 1), ("another user's task", 0)] {
        let lines = [
            span("a", (1, 2, 1), (10, 20), asking.clone()),
            span("a", (1, 3, 1), (30, 80), call.clone()),
            span("a", (1, 4, 1), (40, 70), agent.clone()),
            span("a", (1, 5, 4), (50, 60), chat(&[task, "3"])),
            span("a", (1, 1, 0), (0, 100), json!({"name": "main"})),
        ];
        assert_eq!(summary(&lines)["totals"]["subagents"], subagents, "{task}");
    }
}

#[test]
fn a_person_may_begin_as_a_handoff_does() {
    let typed = "For context: we use Postgres. Why is it slow?";
    check_sessions(vec![span("a", (1, 1, 0), (0, 100), chat(&[typed, "No index."]))], &[&[typed]]);

    let handoff = chat(&["Why?", "Asking.", "For context:\n[main] said: Asking.", "No index."]);
    let lines = vec![
        span("a", (1, 2, 1), (10, 20), chat(&["Why?", "Asking."])),
        span("a", (1, 3, 1), (30, 40), handoff),
        span("a", (1, 1, 0), (0, 100), json!({"name": "main"})),
    ];
    check_sessions(lines, &[&["Why?"]]);
}
