//! OpenCode's database and telemetry. `recordings.rs` checks its figures, and `answering` its
//! server and plugin.

mod wiring;

use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::{fixtures, outline};

const DATABASE: &str = ".local/share/opencode/opencode.db";

/// A recording's database in the sandbox's home, open as OpenCode has it.
fn install(sandbox: &Sandbox, recording: &str) -> (PathBuf, Connection) {
    let path = sandbox.write(DATABASE, "");
    std::fs::copy(fixtures::path(&format!("{recording}/home/{DATABASE}")), &path).unwrap();
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF").unwrap();
    (path, writer)
}

fn tree(recording: &str, inputs: &[&str]) -> String {
    let path = |input: &&str| fixtures::path(&format!("{recording}/{input}"));
    let paths: Vec<_> = inputs.iter().map(path).collect();
    outline::of(fixtures::observe_paths(&paths).0)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Adds a message to version 2's only session, or updates it in place.
fn write_message(writer: &Connection, seq: i64, kind: &str, data: &Value) {
    let insert = "INSERT OR REPLACE INTO session_message
        SELECT 'msg_' || ?1, id, ?2, ?1, ?3, ?3, ?4 FROM session_v2";
    writer.execute(insert, (seq, kind, now(), data.to_string())).unwrap();
    writer.execute("UPDATE session_v2 SET time_updated = ?", [now()]).unwrap();
}

/// Adds a message with one part to version 1's only session.
fn write_old_message(writer: &Connection, id: &str, at: i64, message: &Value, part: &Value) {
    let insert = "INSERT OR REPLACE INTO message SELECT ?1, id, ?2, ?2, ?3 FROM session";
    writer.execute(insert, (id, at, message.to_string())).unwrap();
    let insert = "INSERT OR REPLACE INTO part SELECT ?1, ?1, id, ?2, ?2, ?3 FROM session";
    writer.execute(insert, (id, at, part.to_string())).unwrap();
}

fn step(at: i64, state: &Value) -> Value {
    let time = json!({"created": at, "ran": at});
    json!({
        "time": {"created": at, "streamed": at},
        "content": [{"type": "tool", "id": "call_0", "name": "shell", "state": state, "time": time}],
    })
}

#[test]
fn trees_have_the_expected_shape() {
    let subagents = tree("opencode/subagents", &["home", "server-events.jsonl.gz"]);
    insta::assert_snapshot!("subagents", subagents);
    insta::assert_snapshot!("compaction", tree("opencode/resume-compaction", &["home"]));
    insta::assert_snapshot!("permissions-1", tree("opencode-1/permissions", &["home"]));
    let content = tree("opencode-1/content", &["home", "otlp.spanwatch.gz"]);
    insta::assert_snapshot!("content-1", content);
}

#[test]
fn inner_spans_make_no_node_and_are_counted() {
    let otlp = fixtures::path("opencode/basic/otlp.spanwatch.gz");
    assert_eq!(tree("opencode/basic", &["otlp.spanwatch.gz"]), "");
    let skipped = Sandbox::new().summary(&[otlp])["skipped"].to_string();
    assert!(skipped.contains("930") && skipped.contains("inner workings"), "{skipped}");
}

#[test]
fn a_row_that_is_updated_in_place_is_followed() {
    let sandbox = Sandbox::new();
    let (_, writer) = install(&sandbox, "opencode/basic");
    let viewer = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    viewer.wait_for("fix the failing test");

    write_message(&writer, 50, "user", &json!({"text": "once more"}));
    let input = json!({"command": "make check"});
    let started = now();
    write_message(
        &writer,
        51,
        "assistant",
        &step(started, &json!({"status": "running", "input": input})),
    );
    viewer.wait_for("● shell make check");
    let failed = json!({"status": "completed", "input": input, "metadata": {"exit": 2}});
    write_message(&writer, 51, "assistant", &step(started, &failed));
    viewer.wait_for("✗ shell make check");
}

#[test]
fn calls_that_share_an_id_stay_apart_and_a_search_without_a_match_is_no_failure() {
    let sandbox = Sandbox::new();
    let (path, writer) = install(&sandbox, "opencode/basic");
    write_message(&writer, 50, "user", &json!({"text": "once more"}));
    for (seq, command) in [(51, "rg TODO"), (52, "make")] {
        let state = json!({
            "status": "completed",
            "input": {"command": command},
            "content": [{"type": "text", "text": "(no output)"}],
            "metadata": {"exit": 1},
        });
        write_message(&writer, seq, "assistant", &step(now() + seq, &state));
    }
    let summary = sandbox.summary(&[path]);
    let calls = summary["sessions"][0]["tool_calls"].as_array().unwrap();
    let reused = calls.iter().filter(|call| call["id"] == "call_0");
    assert_eq!(reused.map(|call| &call["status"]).collect::<Vec<_>>(), ["completed", "failed"]);
}

#[test]
fn a_prompt_that_is_queued_in_version_1_ends_no_running_call() {
    let sandbox = Sandbox::new();
    let (path, writer) = install(&sandbox, "opencode-1/interrupt-kill");
    let text = json!({"type": "text", "text": "and then deploy"});
    write_old_message(&writer, "msg_queued", now(), &json!({"role": "user"}), &text);
    let prompts = &sandbox.summary(&[path])["sessions"][0]["user_prompts"];
    assert_eq!(prompts[2], "start the server");
    assert_eq!(prompts[3], Value::Null, "it has not been taken up");
}

#[test]
fn what_version_1_adds_to_an_upgraded_session_is_read_too() {
    let sandbox = Sandbox::new();
    let (path, writer) = install(&sandbox, "opencode/upgraded");
    let text = json!({"type": "text", "text": "back in the old one"});
    write_old_message(&writer, "msg_later", now(), &json!({"role": "user"}), &text);
    let summary = sandbox.summary(&[path]);
    let prompts = ["fix the failing test", "is the file still there?", "back in the old one"];
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(prompts));
    assert_eq!(summary["totals"]["llm_requests"], 6);
}

#[test]
fn it_is_found_with_no_set_up_and_no_credential_is_read() {
    let sandbox = Sandbox::new();
    let (path, writer) = install(&sandbox, "opencode/basic");
    // Any query of this table fails.
    let trap = "DROP TABLE credential; CREATE VIEW credential AS SELECT * FROM missing";
    writer.execute_batch(trap).unwrap();
    drop(writer);
    sandbox.write(".local/share/opencode/auth.json", r#"{"key": "sk-private"}"#);

    let summary = sandbox.summary(&[]);
    assert_eq!(summary["sessions"][0]["agent"], "opencode");
    assert_eq!(summary["skipped"], json!([]));
    assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 2);
}

#[test]
fn what_is_not_known_is_named_and_the_rest_is_read() {
    let newer = "INSERT INTO migration VALUES ('20990101000000_more', 0)";
    let new_type = "UPDATE session_message SET type = 'dream' WHERE type = 'idle'";
    let damaged = "UPDATE session_message SET data = '{' WHERE type = 'idle'";
    let moved = "ALTER TABLE session_v2 RENAME TO session_v3;
        CREATE TABLE project (id); CREATE TABLE control_account (id)";
    for (change, said, requests) in [
        (newer, "version 20990101000000 is newer", json!(4)),
        (new_type, "unknown message type `dream`", json!(4)),
        (damaged, "not valid JSON", json!(4)),
        (moved, "no such table: session", Value::Null),
    ] {
        let sandbox = Sandbox::new();
        install(&sandbox, "opencode/basic").1.execute_batch(change).unwrap();
        let summary = sandbox.summary(&[]);
        assert!(summary["skipped"].to_string().contains(said), "{said}: {summary}");
        assert_eq!(summary["totals"]["llm_requests"], requests, "{said}");
    }
}

#[test]
fn a_command_in_the_background_is_listed_until_its_report_comes() {
    let sandbox = Sandbox::new();
    let (path, writer) = install(&sandbox, "opencode/basic");
    let shells = || {
        let mut world = spanwatch_model::World::default();
        world.add(fixtures::observe_paths(std::slice::from_ref(&path)).0, None);
        world.sessions(spanwatch_ingest::api::now())[0].shells().len()
    };
    write_message(&writer, 50, "user", &json!({"text": "once more"}));
    let metadata = json!({"status": "running", "shellID": "sh_1"});
    let state = json!({"status": "completed", "input": {"command": "make"}, "metadata": metadata});
    write_message(&writer, 51, "assistant", &step(now(), &state));
    write_message(&writer, 52, "idle", &json!({"outcome": "succeeded"}));
    assert_eq!(shells(), 1);

    let metadata = json!({"source": "shell", "shellID": "sh_1", "state": "completed", "exit": 3});
    let report =
        json!({"metadata": metadata, "description": "make", "text": "<shell>walrus</shell>"});
    write_message(&writer, 53, "synthetic", &report);
    assert_eq!(shells(), 0);
    assert!(sandbox.run(["search", "walrus"]).status.success());
    Terminal::start(&sandbox, [&path]).wait_for("Background command failed with exit code 3");
}
