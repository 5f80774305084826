//! The OpenTelemetry GenAI conventions: the shape of recorded trees, and what no recording has.

mod doctor;
mod dspy;
mod outcomes;
mod prompts;
mod reused_ids;
mod sessions;
pub mod spans;
mod texts;
mod tokens;

use std::collections::BTreeSet;
use std::io::Write;

use serde_json::{Value, json};
use spanwatch_model::{Counted, Field, Kind, Observation, Session, State, Status};

use self::spans::{chat, live, span, with_event};
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::{fixtures, outline};

fn recorded(name: &str) -> spanwatch_model::Batch {
    fixtures::observe_paths(&[fixtures::path(&format!("{name}/otlp.spanwatch.gz"))]).0
}

fn prompts(session: &Session) -> Vec<&str> {
    session
        .nodes()
        .filter(|node| node.is_user_prompt())
        .filter_map(|node| node.get().preview(Field::Prompt))
        .collect()
}

/// The JSON that a command prints for these spans.
fn printed(command: &[&str], lines: &[Value]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.json(command, &[sandbox.write("traces.jsonl", &spans::file(lines))])
}

fn summary(lines: &[Value]) -> Value {
    printed(&["summary", "--json", "--steps"], lines)
}

/// Checks the prompts of each session, with the requests in their order and reversed.
#[track_caller]
fn check_sessions(mut lines: Vec<Value>, expected: &[&[&str]]) {
    for _ in 0..2 {
        let sessions = live(spans::observe(&lines).0);
        assert_eq!(sessions.iter().map(|session| prompts(session)).collect::<Vec<_>>(), expected);
        lines.reverse();
    }
}

#[test]
fn trees_have_the_expected_shape() {
    for name in [
        "ai-sdk-otel/approval",
        "google-adk/schema-v1",
        "openai-agents-v2/content",
        "openinference-langgraph/stacked",
        "mastra/agent",
        "openinference-openai-agents/tripped",
        "otel-openai-v2/event-only",
        "pydantic-ai/mcp",
    ] {
        insta::assert_snapshot!(name.replace('/', "-"), outline::of(recorded(name)));
    }
}

#[test]
fn two_conversations_in_one_process_stay_apart() {
    let lines = vec![
        span("a", (1, 1, 0), (0, 100), chat(&["tea?", "Yes."])),
        span("a", (2, 2, 0), (50, 150), chat(&["rain?", "Yes."])),
        span("a", (3, 3, 0), (200, 300), chat(&["tea?", "Yes.", "milk?", "No."])),
        span("a", (4, 4, 0), (250, 350), chat(&["rain?", "Yes.", "coat?", "No."])),
    ];
    check_sessions(lines, &[&["tea?", "milk?"], &["rain?", "coat?"]]);
}

#[test]
fn the_same_words_in_two_processes_are_two_conversations() {
    let lines = vec![
        span("a", (1, 1, 0), (0, 100), chat(&["tea?", "Yes."])),
        span("b", (2, 2, 0), (50, 150), chat(&["tea?", "Yes."])),
        span("a", (3, 3, 0), (200, 300), chat(&["tea?", "Yes.", "milk?", "No."])),
        span("b", (4, 4, 0), (250, 350), chat(&["tea?", "Yes.", "lemon?", "No."])),
    ];
    check_sessions(lines, &[&["tea?", "milk?"], &["tea?", "lemon?"]]);
}

/// Node's SDK gives a process no id, so a script that is run again looks like the same process.
#[test]
fn a_conversation_that_is_repeated_word_for_word_is_a_new_one() {
    let run = |id: u32, at: u64| {
        [
            span("a", (id, id, 0), (at, at + 100), chat(&["tea?", "Yes."])),
            span(
                "a",
                (id + 1, id + 1, 0),
                (at + 200, at + 300),
                chat(&["tea?", "Yes.", "milk?", "No."]),
            ),
        ]
    };
    check_sessions([run(1, 0), run(3, 1000)].concat(), &[&["tea?", "milk?"], &["tea?", "milk?"]]);
}

#[test]
fn session_ids_overrule_a_history_in_common() {
    let in_session = |id: &str, mut attributes: Value| {
        attributes["session.id"] = id.into();
        attributes
    };
    let lines = vec![
        span("a", (1, 1, 0), (0, 100), in_session("first", chat(&["tea?", "Yes."]))),
        span(
            "a",
            (2, 2, 0),
            (200, 300),
            in_session("second", chat(&["tea?", "Yes.", "milk?", "No."])),
        ),
        span("b", (3, 3, 0), (400, 500), in_session("first", chat(&["rain?", "No."]))),
    ];
    check_sessions(lines, &[&["tea?", "rain?"], &["milk?"]]);
}

#[test]
fn a_chat_inside_one_application_span_has_each_prompt_once() {
    let lines = vec![
        span("a", (1, 2, 1), (10, 100), chat(&["tea?", "Yes."])),
        span("a", (1, 3, 1), (200, 300), chat(&["tea?", "Yes.", "milk?", "No."])),
        span("a", (1, 1, 0), (0, 400), json!({"name": "main"})),
    ];
    check_sessions(lines, &[&["tea?", "milk?"]]);
}

#[test]
fn three_hundred_requests_keep_each_message_once() {
    let texts: Vec<String> = (0..600)
        .map(|number| format!("message {number} {}", "of some length ".repeat(7)))
        .collect();
    let request = |turn: u32| {
        let at = u64::from(turn) * 1000;
        span("a", (turn, turn, 0), (at, at + 500), chat(&texts[..2 * turn as usize]))
    };
    let (batch, _) = spans::observe(&(1..=300).map(request).collect::<Vec<_>>());
    let facts = batch
        .iter()
        .filter_map(|(_, seen)| if let Observation::Fact(fact) = seen { Some(fact) } else { None });
    assert_eq!(facts.map(|fact| fact.contents().len()).sum::<usize>(), texts.len());

    let [session] = &live(batch)[..] else { panic!("the requests continue each other") };
    let kept: Vec<_> = session
        .nodes()
        .flat_map(|node| node.get().entity().facts())
        .flat_map(|f| f.contents())
        .collect();
    assert_eq!(kept.len(), texts.len());
    assert_eq!(
        kept.iter().map(|text| text.body().unwrap()).collect::<BTreeSet<_>>().len(),
        texts.len()
    );
    assert_eq!((session.totals.user_prompts, session.totals.llm_requests), (300, 300));
}

#[test]
fn requests_without_content_have_a_prompt_for_each_trace_and_an_unknown_number_of_calls() {
    let mut request = chat(&["", ""]);
    request.as_object_mut().unwrap().retain(|key, _| !key.ends_with(".messages"));
    request["session.id"] = "s".into();
    let lines = [
        span("a", (1, 1, 0), (0, 100), request.clone()),
        span("a", (2, 2, 0), (200, 300), request),
    ];
    let totals = live(spans::observe(&lines).0)[0].totals;
    assert_eq!(
        (totals.user_prompts, totals.llm_requests, totals.known(Counted::TOOL_CALLS)),
        (2, 2, None)
    );
}

#[test]
fn a_call_runs_from_the_reply_that_asked_for_it() {
    let mut request = chat(&["read it", ""]);
    let call = json!({
        "type": "tool_call",
        "id": "c1",
        "name": "read_file",
        "arguments": {"path": "a.py"},
    });
    request["gen_ai.output.messages"] = json!([{"role": "assistant", "parts": [call]}]);
    let sessions = live(spans::observe(&[span("a", (1, 2, 1), (0, 100), request)]).0);
    let call = sessions[0].nodes().find(|node| node.kind() == Kind::Tool).unwrap();
    assert_eq!((call.status(), call.preview(Field::Input)), (Status::Running, Some("a.py")));
    assert_eq!(sessions[0].state, State::Working);
}

#[test]
fn each_encoding_of_an_approval_is_pending_when_its_trace_ends() {
    for name in [
        "ai-sdk-otel/approval",
        "google-adk/approval",
        "langsmith-langgraph/interrupt",
        "openai-agents-v2/approval",
        "openinference-langgraph/interrupt",
        "pydantic-ai/approval",
    ] {
        let mut batch = recorded(name);
        let first_trace = batch
            .iter()
            .map(|(address, _)| *address)
            .find(|key| key.is(spanwatch_model::Role::Trace));
        batch.retain(|(address, seen)| {
            Some(*address) == first_trace && !matches!(seen, Observation::Over(_))
                || matches!(seen, Observation::Stray { trace, .. } if Some(*trace) == first_trace)
        });
        let sessions = live(batch);
        let asked: Vec<_> =
            sessions[0].pending_prompts().map(|wait| wait.call().unwrap().get().name()).collect();
        assert_eq!((asked, sessions[0].state), (vec!["write_file"], State::Waiting), "{name}");
        assert!(!sessions[0].nodes().any(|node| node.is_problem()), "{name}");
    }
}

#[test]
fn a_graph_that_is_resumed_with_a_bare_value_answers_its_open_interrupt() {
    let graph = |input: Value| {
        json!({
            "openinference.span.kind": "CHAIN",
            "session.id": "t",
            "metadata": {"thread_id": "t"},
            "input.value": input,
        })
    };
    let interrupt = json!({
        "exception.type": "langgraph.errors.GraphInterrupt",
        "exception.message": format!("(Interrupt(value='Go on?', id='{}'),)", "a".repeat(32)),
    });
    let lines = [
        with_event(span("a", (1, 2, 1), (10, 100), graph(json!({}))), "exception", interrupt),
        span("a", (1, 1, 0), (0, 100), graph(json!({"messages": [["user", "deploy"]]}))),
        span("a", (2, 3, 0), (5100, 5200), graph(json!({"resume": false}))),
    ];
    let sessions = live(spans::observe(&lines).0);
    let waits = sessions[0].nodes().filter(|node| node.kind() == Kind::Wait);
    let waits: Vec<_> = waits
        .map(|wait| (wait.answer(), wait.end().unwrap().since(wait.start()).as_secs()))
        .collect();
    assert_eq!((sessions[0].turns.len(), waits), (1, vec![("denied", 5)]));
}

#[test]
fn a_score_goes_under_the_request_that_it_judges() {
    let score =
        json!({"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": 0.5});
    let line = with_event(
        span("a", (1, 1, 0), (0, 100), chat(&["tea?", "Yes."])),
        "gen_ai.evaluation.result",
        score,
    );
    let sessions = live(spans::observe(&[line]).0);
    let score =
        sessions[0].nodes().find(|node| node.name() == "evaluation relevance: 0.5").unwrap();
    assert_eq!(score.parent().unwrap().kind(), Kind::Request);
}

#[test]
fn bad_values_cost_only_themselves() {
    let mut request = chat(&["", "Yes."]);
    request["gen_ai.input.messages"] = r#"[{"role": "us"#.into();
    request["gen_ai.usage.input_tokens"] = "many".into();
    let unproved = json!({"name": "lookup", "gen_ai.tool.name": "lookup"});
    let lines = [span("a", (1, 1, 0), (0, 100), request), span("a", (1, 2, 1), (10, 20), unproved)];
    let sessions = live(spans::observe(&lines).0);
    let totals = sessions[0].totals;
    assert_eq!(prompts(&sessions[0]), [r#"[{"role": "us"#]);
    assert_eq!((totals.tokens.input, totals.tokens.output, totals.tool_calls), (None, Some(10), 0));
    assert!(
        sessions[0].nodes().any(|node| node.name() == "lookup" && node.provenance().is_plain_span)
    );
}

#[test]
fn a_collectors_file_is_followed_across_rotation() {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("traces.json");
    let texts = ["first question", "one", "second question", "two", "third question", "three"];
    let line = |turn: u32| {
        let at = u64::from(turn) * 1000;
        spans::file(&[span(
            "a",
            (turn, turn, 0),
            (at, at + 100),
            chat(&texts[..2 * turn as usize]),
        )])
    };
    let mut file = std::fs::File::create(&path).unwrap();
    let second = line(2);
    let (half, rest) = second.split_at(second.len() / 2);
    file.write_all((line(1) + half).as_bytes()).unwrap();
    let terminal = Terminal::start(&sandbox, [&path]);
    terminal.wait_for("first question");

    // The viewer is stopped meanwhile, so that it cannot see the old file's last line under the old
    // name.
    let next = sandbox.home().join("next");
    std::fs::write(&next, line(3)).unwrap();
    terminal.signal(rustix::process::Signal::STOP);
    std::fs::rename(&path, sandbox.home().join("traces-2027-01-02T10-00-00.000.json")).unwrap();
    file.write_all(rest.as_bytes()).unwrap();
    std::fs::rename(&next, &path).unwrap();
    terminal.signal(rustix::process::Signal::CONT);
    terminal.wait_for("second question");
    terminal.wait_for("third question");
}
