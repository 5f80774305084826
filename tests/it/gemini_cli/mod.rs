//! Gemini CLI. `recordings.rs` checks the figures of its recorded runs.

mod wiring;

use std::path::PathBuf;

use serde_json::{Value, json};
use spanwatch_model::{Field, Kind, World};

use crate::sandbox::Sandbox;
use crate::screens::snapshot_of;
use crate::terminal::Terminal;
use crate::{fixtures, outline};

const CHAT: &str = ".gemini/tmp/shop/chats/session-2027-01-02T10-00-s.jsonl";

fn at(second: u32) -> String {
    format!("2027-01-02T10:00:{second:02}Z")
}

fn chat(sandbox: &Sandbox, records: &[Value]) -> PathBuf {
    let header = json!({"sessionId": "s", "projectHash": "0", "startTime": at(0)});
    let lines: Vec<String> = [&header].into_iter().chain(records).map(Value::to_string).collect();
    sandbox.write(CHAT, &(lines.join("\n") + "\n"))
}

fn prompt(text: &str, second: u32) -> Value {
    json!({"id": text, "timestamp": at(second), "type": "user", "content": [{"text": text}]})
}

fn reply(second: u32, calls: &[Value]) -> Value {
    json!({
        "id": format!("reply {second}"),
        "timestamp": at(second),
        "type": "gemini",
        "content": "On it.",
        "tokens": {"input": 100, "output": 10},
        "toolCalls": calls,
    })
}

/// A command that has ended at the given second.
fn command(command: &str, output: &str, second: u32) -> Value {
    json!({
        "id": command,
        "name": "run_shell_command",
        "args": {"command": command},
        "status": "success",
        "timestamp": at(second),
        "result": [{"functionResponse": {"response": {"output": output}}}],
    })
}

fn statuses(summary: &Value) -> Vec<&str> {
    let calls = summary["sessions"][0]["tool_calls"].as_array().unwrap();
    calls.iter().map(|call| call["status"].as_str().unwrap()).collect()
}

#[test]
fn the_channels_make_one_tree() {
    for (name, inputs) in [
        ("basic", &["home", "otlp.spanwatch.gz", "stream.jsonl", "hooks.jsonl"][..]),
        ("permissions", &["home", "otlp.spanwatch.gz", "hooks.jsonl"]),
        ("subagents", &["home", "otlp.spanwatch.gz"]),
        ("resume-compaction", &["home", "otlp.spanwatch.gz"]),
    ] {
        let path = |input| fixtures::path(&format!("gemini-cli/{name}/{input}"));
        let inputs: Vec<PathBuf> = inputs.iter().map(path).collect();
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&inputs).0));
    }
}

#[test]
fn only_the_line_that_gemini_adds_is_an_exit_code() {
    let sandbox = Sandbox::new();
    for (text, output, status) in [
        ("cat log", "Output: a\nExit Code: 2\nb\nProcess Group PGID: 1", "completed"),
        ("rg x", "Output: (empty)\nExit Code: 1\nProcess Group PGID: 1", "completed"),
        ("make", "Output: (empty)\nExit Code: 1\nProcess Group PGID: 1", "failed"),
        ("make", "Output: a\nSignal: 9\nProcess Group PGID: 1", "failed"),
    ] {
        let path = chat(&sandbox, &[prompt("go", 1), reply(2, &[command(text, output, 3)])]);
        assert_eq!(statuses(&sandbox.summary(&[path])), [status], "{output}");
    }
}

#[test]
fn a_call_with_a_reused_id_is_written_over_the_earlier_one_and_stays_apart() {
    let call = |text: &str, status: &str, second| {
        let mut call = command(text, "Output: a", second);
        call["id"] = json!("call_0");
        call["status"] = json!(status);
        [call]
    };
    let records = [
        prompt("go", 1),
        reply(2, &call("make", "scheduled", 2)),
        reply(2, &call("make", "error", 3)),
        reply(5, &[]),
        reply(2, &call("ls", "scheduled", 5)),
        reply(2, &call("ls", "success", 6)),
    ];
    let tree = outline::of(fixtures::observe_paths(&[chat(&Sandbox::new(), &records)]).0);
    assert!(tree.contains("Tool failed 1000..2000 run_shell_command make"), "{tree}");
    let (_, second_reply) = tree.rsplit_once("Request").unwrap();
    assert!(second_reply.contains("Tool completed 4000..5000 run_shell_command ls"), "{tree}");
}

#[test]
fn a_subagent_that_has_not_reached_its_goal_has_failed() {
    let sandbox = Sandbox::new();
    for (reason, status) in [("GOAL", "completed"), ("MAX_TURNS", "failed")] {
        let output = format!(
            "Subagent 'generalist' finished.\nTermination Reason: {reason}\nResult:\n{}",
            json!({"response": "It subtracts."})
        );
        let mut call = command("describe", &output, 3);
        call["name"] = json!("invoke_agent");
        let paths = [chat(&sandbox, &[prompt("go", 1), reply(2, &[call])])];
        assert_eq!(statuses(&sandbox.summary(&paths)), [status]);

        let snapshot = snapshot_of(fixtures::observe_paths(&paths).0, fixtures::much_later());
        let call = snapshot.sessions[0].nodes().find(|node| node.kind() == Kind::Tool).unwrap();
        assert_eq!(call.preview(Field::Output), Some("It subtracts."));
    }
}

#[test]
fn a_quick_call_beside_a_slow_one_is_joined_with_its_hooks() {
    let sandbox = Sandbox::new();
    let calls = [command("ls", "Output: a", 40), command("make", "Output: b", 40)];
    let chat = chat(&sandbox, &[prompt("go", 1), reply(2, &calls)]);
    let mut hooks = String::new();
    for (event, command, second) in [
        ("BeforeTool", "ls", 2),
        ("BeforeTool", "make", 2),
        ("AfterTool", "ls", 3),
        ("AfterTool", "make", 40),
    ] {
        let payload = json!({
            "session_id": "s",
            "hook_event_name": event,
            "tool_name": "run_shell_command",
            "tool_input": {"command": command},
        });
        let millis = at(second).parse::<jiff::Timestamp>().unwrap().as_millisecond();
        hooks += &format!("{}\n", json!({"at_unix_ms": millis, "payload": payload}));
    }
    let tree = outline::of(fixtures::observe_paths(&[chat, sandbox.write("hooks", &hooks)]).0);
    assert_eq!(tree.matches("Tool").count(), 2, "{tree}");
    assert!(tree.contains("1000..2000 run_shell_command ls"), "{tree}");
}

#[test]
fn a_rewound_turn_is_marked_and_its_tokens_count() {
    let sandbox = Sandbox::new();
    let records = [
        prompt("one", 1),
        reply(2, &[]),
        prompt("two", 3),
        reply(4, &[]),
        json!({"$rewindTo": "two"}),
        prompt("three", 9),
    ];
    let mut world = World::default();
    world.add(fixtures::observe_paths(&[chat(&sandbox, &records)]).0, None);
    let session = &world.sessions(fixtures::much_later())[0];
    assert_eq!([0, 1, 2].map(|turn| session.is_abandoned(turn)), [false, true, false]);
    assert_eq!(session.totals.tokens.total(), Some(220));
}

#[test]
fn with_no_set_up_a_chat_and_its_question_show() {
    let sandbox = Sandbox::new();
    sandbox.write(".gemini/tmp/shop/.project_root", "/srv/webshop");
    let mut screen = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    let arguments = json!({"questions": [{"question": "Which format?"}]});
    let question = json!({"id": "q", "name": "ask_user", "args": arguments, "status": "scheduled"});
    let mut records = [prompt("package it", 1), reply(2, &[question])];
    for record in &mut records {
        record["timestamp"] = json!(jiff::Timestamp::now().to_string());
    }
    chat(&sandbox, &records);
    for text in ["WAITING FOR YOU", "Which format?"] {
        screen.wait_for(text);
    }
    screen.press("o");
    screen.wait_for("◆ webshop");
}
