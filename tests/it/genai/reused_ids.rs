//! Servers that start their call ids again in every reply.

use serde_json::{Value, json};
use spanwatch_model::{Field, Kind, Node, Session};

use super::spans;
use super::spans::{Ids, live, span};
use crate::outline;

fn user(text: &str) -> Value {
    json!({"role": "user", "parts": [{"type": "text", "content": text}]})
}

fn says(text: &str) -> Value {
    json!({"role": "assistant", "parts": [{"type": "text", "content": text}]})
}

fn asks(path: &str) -> Value {
    let call = json!({
        "type": "tool_call",
        "id": "call_0",
        "name": "read_file",
        "arguments": {"path": path},
    });
    json!({"role": "assistant", "parts": [call]})
}

fn result(text: &str) -> Value {
    json!({
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": "call_0", "response": text}],
    })
}

/// A request of 100 ms whose reply is the last of the messages. With none, its content is withheld.
fn request(ids: Ids, start: u64, messages: &[Value]) -> Value {
    let mut attributes = json!({
        "gen_ai.operation.name": "chat",
        "session.id": "s",
        "gen_ai.usage.input_tokens": 100 + start,
        "gen_ai.usage.output_tokens": 10,
    });
    if let Some((reply, input)) = messages.split_last() {
        attributes["gen_ai.input.messages"] = input.into();
        attributes["gen_ai.output.messages"] = json!([reply]);
    }
    span("a", ids, (start, start + 100), attributes)
}

fn tool(ids: Ids, times: (u64, u64), content: Option<(&str, &str)>) -> Value {
    let mut attributes = json!({
        "gen_ai.operation.name": "execute_tool",
        "session.id": "s",
        "gen_ai.tool.name": "read_file",
        "gen_ai.tool.call.id": "call_0",
    });
    if let Some((path, result)) = content {
        attributes["gen_ai.tool.call.arguments"] = json!({"path": path});
        attributes["gen_ai.tool.call.result"] = result.into();
    }
    span("a", ids, times, attributes)
}

fn agent(ids: Ids, times: (u64, u64)) -> Value {
    span("a", ids, times, json!({"gen_ai.operation.name": "invoke_agent", "session.id": "s"}))
}

/// The only session, which must be the same in any order and with any repetition.
fn session(mut lines: Vec<Value>) -> std::sync::Arc<Session> {
    let batch = spans::observe(&lines).0;
    lines.reverse();
    lines.extend(lines.clone());
    assert_eq!(outline::of(spans::observe(&lines).0), outline::of(batch.clone()));
    let [session] = live(batch).try_into().expect("there is one session");
    session
}

/// Each call's input, result and milliseconds.
#[track_caller]
fn check(lines: Vec<Value>, expected: &[(&str, &str, u128)]) {
    let session = session(lines);
    fn text(call: &Node, field: Field) -> &str {
        call.preview(field).unwrap_or_default()
    }
    let calls = session.nodes().map(|node| node.get()).filter(|node| node.kind() == Kind::Tool);
    let took = |call: &Node| call.end().map_or(0, |end| end.since(call.start()).as_millis());
    let calls: Vec<_> = calls
        .map(|call| (text(call, Field::Input), text(call, Field::Output), took(call)))
        .collect();
    assert_eq!(calls, expected, "{}", outline::of_session(&session));
}

/// Three requests, a second apart, that read three files.
fn three_reads(paths: [&str; 3], results: [&str; 3], ids: impl Fn(u32) -> Ids) -> Vec<Value> {
    let mut messages = vec![user("read them")];
    let mut lines = Vec::new();
    for (number, (path, text)) in (0..).zip(paths.into_iter().zip(results)) {
        messages.push(asks(path));
        lines.push(request(ids(10 + number), u64::from(number) * 1000, &messages));
        messages.push(result(text));
    }
    messages.push(says("Done."));
    lines.push(request(ids(13), 3000, &messages));
    lines
}

#[test]
fn each_reply_asks_for_its_own_call() {
    let places: [fn(u32) -> Ids; 2] = [|span| (1, span, 1), |span| (span, span, 0)];
    for ids in places {
        for paths in [["a", "b", "c"], ["a", "a", "a"]] {
            for results in [["x", "y", "z"], ["x", "x", "y"]] {
                let mut lines = three_reads(paths, results, ids);
                check(lines.clone(), &[0, 1, 2].map(|n| (paths[n], results[n], 900)));
                let times = [(200, 210), (1200, 1220), (2200, 2230)];
                lines.extend((0..3).map(|n| tool(ids(20 + n as u32), times[n], None)));
                check(lines, &[0, 1, 2].map(|n| (paths[n], results[n], 10 * (n as u128 + 1))));
            }
        }
    }
}

#[test]
fn a_history_holds_the_calls_whose_requests_were_missed() {
    let last = three_reads(["a", "b", "c"], ["x", "y", "z"], |span| (1, span, 1)).split_off(3);
    let session = session(last);
    let calls = session.nodes().map(|node| node.get()).filter(|node| node.kind() == Kind::Tool);
    let mut calls: Vec<_> =
        calls.filter_map(|it| it.preview(Field::Input).zip(it.preview(Field::Output))).collect();
    calls.sort_unstable();
    assert_eq!(calls, [("a", "x"), ("b", "y"), ("c", "z")]);
}

#[test]
fn each_turn_has_its_own_call_with_or_without_content() {
    let all = [
        user("one"),
        asks("a"),
        result("x"),
        says("Ok."),
        user("two"),
        asks("b"),
        result("y"),
        says("Ok."),
    ];
    for (shown, expected) in
        [(1, [("a", "x", 10), ("b", "y", 20)]), (0, [("", "", 10), ("", "", 20)])]
    {
        let lines = vec![
            agent((1, 1, 0), (0, 500)),
            request((1, 2, 1), 10, &all[..2 * shown]),
            tool((1, 3, 1), (200, 210), None),
            request((1, 4, 1), 300, &all[..4 * shown]),
            agent((2, 1, 0), (5000, 5500)),
            request((2, 2, 1), 5010, &all[..6 * shown]),
            tool((2, 3, 1), (5200, 5220), None),
            request((2, 4, 1), 5300, &all[..8 * shown]),
        ];
        let calls: Vec<_> =
            session(lines.clone()).turns.iter().map(|turn| turn.totals().tool_calls).collect();
        assert_eq!(calls, [1, 1]);
        check(lines, &expected);
    }
}

#[test]
fn a_turn_between_two_that_share_an_id_stays_between_them() {
    let lines = vec![
        agent((1, 1, 0), (0, 500)),
        request((1, 2, 1), 10, &[user("one"), asks("a")]),
        agent((2, 1, 0), (5000, 5500)),
        request((2, 2, 1), 5010, &[user("two"), says("Ok.")]),
        agent((3, 1, 0), (9000, 9500)),
        request((3, 2, 1), 9010, &[user("three"), asks("b")]),
    ];
    let session = session(lines);
    let calls: Vec<_> = session.turns.iter().map(|turn| turn.totals().tool_calls).collect();
    assert_eq!(calls, [1, 0, 1]);
}

#[test]
fn without_content_only_a_request_between_two_spans_makes_them_two_calls() {
    let lines = vec![
        request((1, 2, 1), 0, &[]),
        tool((1, 3, 1), (200, 210), None),
        request((1, 4, 1), 300, &[]),
        tool((1, 5, 1), (500, 510), None),
        tool((1, 6, 1), (520, 530), None),
    ];
    check(lines, &[("", "", 10), ("", "", 30)]);
}

#[test]
fn a_subagents_call_is_not_the_call_that_started_it() {
    let outer = [user("go"), asks("a"), result("x"), says("Ok.")];
    let inner = [user("task"), asks("b"), result("y"), says("x")];
    let lines = vec![
        request((1, 2, 1), 0, &outer[..2]),
        tool((1, 3, 1), (200, 900), None),
        agent((1, 4, 3), (210, 890)),
        request((1, 5, 4), 220, &inner[..2]),
        tool((1, 6, 4), (400, 410), None),
        request((1, 7, 4), 500, &inner),
        request((1, 8, 1), 1000, &outer),
    ];
    check(lines, &[("a", "x", 700), ("b", "y", 10)]);
}

#[test]
fn agents_that_run_side_by_side_keep_their_own_calls() {
    let mut lines = vec![agent((1, 1, 0), (0, 1000))];
    for (id, start, text, times) in [(10, 10, "x", (200, 210)), (20, 20, "y", (300, 320))] {
        let messages = [user(text), asks("a"), result(text), says("Ok.")];
        lines.push(agent((1, id, 1), (start, 900)));
        lines.push(request((1, id + 1, id), start, &messages[..2]));
        lines.push(tool((1, id + 2, id), times, None));
        lines.push(request((1, id + 3, id), start + 500, &messages));
    }
    check(lines, &[("a", "x", 10), ("a", "y", 20)]);
}

#[test]
fn a_second_instrumentation_adds_no_calls() {
    let mut lines = three_reads(["a", "a", "b"], ["x", "y", "z"], |span| (1, span, 1));
    for mut line in three_reads(["a", "a", "b"], ["x", "y", "z"], |span| (1, span + 10, 1)) {
        line["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] = "second".into();
        lines.push(line);
    }
    check(lines, &[("a", "x", 900), ("a", "y", 900), ("b", "z", 900)]);
}

#[test]
fn each_call_has_its_own_approval() {
    let held = r#"{"error": "This tool call requires confirmation"}"#;
    let refused = r#"{"error": "This tool call is rejected."}"#;
    let messages = [user("go"), asks("a"), result("x"), asks("b")];
    let lines = vec![
        request((1, 2, 1), 0, &messages[..2]),
        tool((1, 3, 1), (200, 210), Some(("a", held))),
        tool((2, 2, 1), (5000, 5010), Some(("a", "x"))),
        request((2, 3, 1), 5100, &messages),
        tool((2, 4, 1), (5300, 5310), Some(("b", held))),
        tool((3, 2, 1), (9000, 9010), Some(("b", refused))),
    ];
    let session = session(lines);
    let waits = session.nodes().filter(|node| node.kind() == Kind::Wait);
    let waits: Vec<_> = waits
        .map(|wait| (wait.call().unwrap().get().preview(Field::Input), wait.answer()))
        .collect();
    assert_eq!(waits, [(Some("a"), "approved"), (Some("b"), "denied")]);
    assert_eq!((session.turns.len(), session.totals.tool_calls), (1, 2));
}

#[test]
fn other_formats_keep_such_calls_apart() {
    let start = 1_800_000_000_000u64;
    let mut ag_ui =
        vec![json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r", "timestamp": start})];
    let mut bub = Vec::new();
    let mut openclaw = Vec::new();
    for (step, (path, text)) in (0..).zip([("a", "x"), ("b", "y")]) {
        ag_ui.extend(ag_ui_call(start + 1000 * (step + 1), path, text));
        bub.extend(bub_call(step, path, text));
        openclaw.extend(openclaw_call(step, path, text));
    }
    for lines in [[ag_ui.clone(), ag_ui].concat(), bub, openclaw] {
        let sessions = live(spans::observe(&lines).0);
        let calls =
            sessions[0].nodes().map(|node| node.get()).filter(|node| node.kind() == Kind::Tool);
        let calls: Vec<_> =
            calls.map(|call| call.preview(Field::Input).zip(call.preview(Field::Output))).collect();
        assert_eq!(calls, [Some(("a", "x")), Some(("b", "y"))], "{}", lines[0]);
    }
}

fn ag_ui_call(timestamp: u64, path: &str, text: &str) -> [Value; 4] {
    let mut events = [
        json!({"type": "TOOL_CALL_START", "toolCallName": "read_file"}),
        json!({"type": "TOOL_CALL_ARGS", "delta": json!({"path": path}).to_string()}),
        json!({"type": "TOOL_CALL_END"}),
        json!({"type": "TOOL_CALL_RESULT", "content": text}),
    ];
    for event in &mut events {
        event["toolCallId"] = json!("call_0");
        event["timestamp"] = json!(timestamp);
    }
    events
}

fn bub_call(step: u64, path: &str, text: &str) -> [Value; 2] {
    let date = format!("2027-01-02T10:00:0{step}Z");
    let entry = |kind, payload| {
        json!({
            "id": step,
            "kind": kind,
            "payload": payload,
            "meta": {"run_id": path},
            "date": date,
        })
    };
    let function = json!({"name": "read_file", "arguments": {"path": path}});
    [
        entry("tool_call", json!({"calls": [{"id": "call_0", "function": function}]})),
        entry("tool_result", json!({"results": [text]})),
    ]
}

fn openclaw_call(step: u64, path: &str, text: &str) -> [Value; 2] {
    let date = format!("2027-01-02T10:00:0{step}Z");
    let entry = |id, message| {
        json!({
            "type": "message",
            "id": id,
            "parentId": "p",
            "timestamp": date,
            "message": message,
        })
    };
    let arguments = json!({"path": path});
    let call =
        json!({"type": "toolCall", "id": "call_0", "name": "read_file", "arguments": arguments});
    [
        entry(path, json!({"role": "assistant", "timestamp": date, "content": [call]})),
        entry(text, json!({"role": "toolResult", "toolCallId": "call_0", "content": text})),
    ]
}
