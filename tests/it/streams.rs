//! Event streams that mark no model requests: AG-UI, the Cursor SDK and `codex exec --json`.

use serde_json::json;
use spanwatch_ingest::api::Age;
use spanwatch_model::{Batch, BodyStore, Field, Kind, Observation, State, Status, World};

use crate::{fixtures, outline};

#[test]
fn trees_have_the_expected_shape() {
    let streams = [
        ("ag-ui", "ag-ui/plan-interrupts/stream.sse"),
        ("ag-ui-chunks", "ag-ui/synthetic-chunks/stream.jsonl"),
        ("cursor", "cursor/synthetic-two-runs/run_events.ndjson"),
    ];
    for (name, path) in streams {
        insta::assert_snapshot!(
            name,
            outline::of(fixtures::observe_paths(&[fixtures::path(path)]).0)
        );
    }
}

/// What a file that ends after the first line with `marker` shows.
fn up_to(marker: &str) -> Batch {
    let stream =
        std::fs::read_to_string(fixtures::path("ag-ui/plan-interrupts/stream.sse")).unwrap();
    let at = stream.find(marker).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &stream[..=at + stream[at..].find('\n').unwrap()]).unwrap();
    fixtures::observe_paths(&[file.path().into()]).0
}

#[test]
fn text_and_arguments_grow_as_deltas_arrive() {
    assert!(outline::of(up_to(r#""delta":"ning""#)).contains("reply Planning "));
    assert!(outline::of(up_to(r#"\": \"Os""#)).contains("weather {city: Os "));
}

#[test]
fn an_open_interrupt_waits_for_the_user() {
    let mut world = World::default();
    world.add(up_to(r#""type":"interrupt""#), None);
    assert_eq!(world.sessions(spanwatch_model::Time::MIN)[0].state, State::Waiting);
}

#[test]
fn a_long_message_is_whole_and_is_not_stored_once_for_each_delta() {
    let event = |kind: &str, delta: &str| {
        format!("{}\n", json!({"type": kind, "messageId": "m", "delta": delta}))
    };
    let stream =
        event("TEXT_MESSAGE_CONTENT", "word ").repeat(20_000) + &event("TEXT_MESSAGE_END", "");
    let read = |inlet: &_| {
        spanwatch_ingest::transport::stream::read_stream(
            std::io::Cursor::new(stream),
            "test",
            Some(0),
            Age::History,
            inlet,
        )
        .unwrap()
    };
    let (batch, bodies) = fixtures::observe(read);
    let facts = batch
        .iter()
        .filter_map(|(_, seen)| if let Observation::Fact(fact) = seen { Some(fact) } else { None });
    let texts: Vec<String> = facts
        .flat_map(|fact| fact.pieces(Field::Reply))
        .map(|it| bodies.text(it).unwrap())
        .collect();
    assert_eq!(texts.last(), Some(&"word ".repeat(20_000)));
    assert!(texts.concat().len() < 20 * 100_000);
}

#[test]
fn a_failed_result_is_a_failed_call_and_a_guess_is_marked() {
    let results = [
        ("text", "Error: ValueError('no city')"),
        ("object", r#"{"error": "no city"}"#),
        ("snapshot", "no city"),
        ("fine", r#"{"error": null, "city": "Oslo"}"#),
    ];
    let mut events = vec![json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r"})];
    for (id, content) in results {
        events.push(json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": id}));
        events.push(json!({"type": "TOOL_CALL_RESULT", "toolCallId": id, "content": content}));
    }
    let message = |id| json!({"role": "tool", "toolCallId": id, "error": "no city"});
    let messages = json!([message("fine"), {"role": "user"}, message("snapshot")]);
    events.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": messages}));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, events.iter().map(|it| format!("{it}\n")).collect::<String>()).unwrap();

    let mut world = World::default();
    world.add(fixtures::observe_paths(&[file.path().into()]).0, None);
    let session = &world.sessions(spanwatch_model::Time::MIN)[0];
    let mut calls = Vec::new();
    for call in session.nodes().filter(|node| node.kind() == Kind::Tool) {
        let is_marked = call.entity().note("outcome".into()).is_some();
        calls.push((call.get().name(), call.status(), is_marked));
    }
    calls.sort_by_key(|(name, ..)| *name);
    let expected = [
        ("fine", Status::Completed, true),
        ("object", Status::Failed, true),
        ("snapshot", Status::Failed, false),
        ("text", Status::Failed, true),
    ];
    assert_eq!(calls, expected);
}

#[test]
fn a_run_that_fails_before_it_starts_is_a_turn_of_its_own() {
    let events = [
        json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r", "timestamp": 1000}),
        json!({"type": "RUN_FINISHED", "threadId": "t", "runId": "r", "timestamp": 2000}),
        json!({"type": "RUN_ERROR", "message": "401", "timestamp": 3000}),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, events.map(|it| format!("{it}\n")).concat()).unwrap();

    let mut world = World::default();
    world.add(fixtures::observe_paths(&[file.path().into()]).0, None);
    let session = &world.sessions(spanwatch_model::Time::MIN)[0];
    let turns = session.nodes().filter(|node| node.kind() == Kind::Turn);
    assert_eq!(
        Vec::from_iter(turns.map(|turn| turn.status())),
        [Status::Completed, Status::Failed]
    );
}
