//! Exceptions, control flow, guardrails and runs that died.

use serde_json::{Value, json};
use spanwatch_model::query::Search;
use spanwatch_model::{BodyStore, Field, Kind, Status};

use super::spans::{self, chat, failed, live, span, with_event};
use super::{recorded, summary};

fn call_that_raised(exception: Value) -> [Value; 2] {
    let call = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "transfer"});
    [
        with_event(failed(span("a", (1, 2, 1), (10, 20), call)), "exception", exception),
        span("a", (1, 1, 0), (0, 100), json!({"gen_ai.operation.name": "invoke_agent"})),
    ]
}

#[test]
fn only_an_exception_that_is_no_control_flow_fails_a_call() {
    for (class, message, status) in [
        ("langgraph.errors.ParentCommand", "Command(goto='stock')", "completed"),
        ("Exception", "ParentCommand(Command(goto='stock'))", "completed"),
        ("asyncio.exceptions.CancelledError", "", "unfinished"),
        ("pydantic_ai.exceptions.CallDeferred", "", "unfinished"),
        ("ValueError", "ParentCommand: not allowed here", "failed"),
        ("shop.ParentCommandError", "no", "failed"),
    ] {
        let lines =
            call_that_raised(json!({"exception.type": class, "exception.message": message}));
        assert_eq!(summary(&lines)["sessions"][0]["tool_calls"][0]["status"], status, "{class}");
    }
}

#[test]
fn an_error_has_its_type_in_its_row_and_its_traceback_in_its_text() {
    let traceback = "Traceback (most recent call last):\n  File \"report.py\", line 7, in merge";
    let (batch, bodies) = spans::observe(&call_that_raised(json!({
        "exception.type": "KeyError",
        "exception.message": "'total'",
        "exception.stacktrace": traceback,
    })));
    let sessions = live(batch);
    let call = sessions[0].nodes().find(|node| node.kind() == Kind::Tool).unwrap();
    assert_eq!(call.preview(Field::Error), Some("KeyError: 'total'"));
    let text = bodies.text(&call.pieces(Field::Error)[0]).unwrap();
    assert_eq!(text, format!("KeyError: 'total'\n\n{traceback}"));
    for pattern in ["KeyError", "report.py"] {
        let found = Search::new(pattern).unwrap().run(
            &sessions[0],
            0,
            &*bodies,
            &mut Default::default(),
            || true,
            |_| {},
        );
        assert_eq!(found.nodes.len(), 1, "{pattern}");
    }
}

#[test]
fn an_exception_on_an_applications_own_span_is_shown_even_if_it_was_caught() {
    let thrown = json!({"exception.type": "TimeoutError", "exception.message": "cache"});
    let lines = [
        span("a", (1, 2, 1), (10, 20), chat(&["tea?", "Yes."])),
        with_event(span("a", (1, 1, 0), (0, 100), json!({"name": "POST"})), "exception", thrown),
    ];
    let sessions = live(spans::observe(&lines).0);
    let turn = sessions[0].turns[0].root();
    assert_eq!(turn.preview(Field::Error), Some("TimeoutError: cache"));
    assert_eq!(turn.status(), Status::Completed);
}

#[test]
fn a_recorded_handoff_is_no_problem() {
    for name in ["openinference-langgraph/handoff", "langsmith-langgraph/handoff"] {
        let sessions = live(recorded(name));
        assert!(sessions[0].nodes().all(|node| node.status() == Status::Completed), "{name}");
    }
}

#[test]
fn a_tripped_guardrail_is_where_its_turn_failed() {
    for name in ["openinference-openai-agents/tripped", "openai-agents-v2/tripped"] {
        let sessions = live(recorded(name));
        let failures = sessions[0].nodes().filter(|node| node.status() == Status::Failed);
        let causes: Vec<_> =
            failures.filter(|node| node.is_problem()).map(|node| node.get().name()).collect();
        assert_eq!(causes, ["guardrail polite"], "{name}");
        assert_eq!(sessions[0].turns[0].root().status(), Status::Failed, "{name}");
    }
}

#[test]
fn a_turn_ends_as_its_run_did_whatever_its_root_says() {
    for (name, status) in [
        ("openinference-openai-agents/down", Status::Failed),
        ("ai-sdk-otel/abort", Status::Unfinished),
        ("openinference-openai/auto-instrument", Status::Completed),
    ] {
        assert_eq!(live(recorded(name))[0].turns[0].root().status(), status, "{name}");
    }
}

#[test]
fn a_call_with_no_span_says_that_its_outcome_is_inferred() {
    for (name, is_inferred) in [("anthropic-sdk/content", true), ("haystack/content", false)] {
        let sessions = live(recorded(name));
        let call = sessions[0].nodes().find(|node| node.kind() == Kind::Tool).unwrap();
        assert_eq!(call.entity().note("outcome".into()).is_some(), is_inferred, "{name}");
    }
}
