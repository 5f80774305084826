//! Commands' outcomes and tokens in the streams and databases of the smaller agents.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::script::summary_of;

/// Each exits with 1 and prints nothing.
const COMMANDS: [&str; 2] = ["rg TODO", "false"];

fn statuses(summary: &Value) -> Vec<&Value> {
    let calls = summary["sessions"][0]["tool_calls"].as_array().unwrap();
    calls.iter().map(|call| &call["status"]).collect()
}

#[test]
fn a_search_with_no_match_is_no_failure_in_cursor() {
    let mut stream = String::new();
    for (second, command) in COMMANDS.iter().enumerate() {
        let call = json!({
            "type": "tool_call", "agent_id": "a", "run_id": "r", "call_id": command,
            "createdAt": format!("2026-11-05T09:00:0{second}Z"),
            "name": "shell", "status": "completed", "args": {"command": command},
            "result": {"status": "success", "value": {"exitCode": 1, "stdout": "", "stderr": ""}},
        });
        stream += &format!("{call}\n");
    }
    assert_eq!(statuses(&summary_of(stream)), ["completed", "failed"]);
}

#[test]
fn a_search_with_no_match_is_no_failure_in_hermes() {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("state.db");
    let database = Connection::open(&path).unwrap();
    let tables = "
        CREATE TABLE schema_version (version);
        CREATE TABLE sessions (id, source, parent_session_id);
        CREATE TABLE messages (
            id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id, timestamp
        );
        INSERT INTO schema_version VALUES (22);
        INSERT INTO sessions VALUES ('s', 'cli', NULL);";
    database.execute_batch(tables).unwrap();
    let insert = "INSERT INTO messages VALUES (NULL, 's', ?, ?, ?, ?, 1793869200 + ?)";
    for (second, command) in (0..).zip(COMMANDS) {
        let arguments = json!({"command": command}).to_string();
        let calls =
            json!([{"id": command, "function": {"name": "terminal", "arguments": arguments}}]);
        let result = json!({"output": "", "exit_code": 1, "error": null}).to_string();
        database.execute(insert, ("assistant", "", calls.to_string(), "", second)).unwrap();
        database.execute(insert, ("tool", result, "", command, second)).unwrap();
    }
    assert_eq!(statuses(&sandbox.summary(&[path])), ["completed", "failed"]);
}

#[test]
fn a_total_settles_the_buckets_in_ag_ui() {
    let usage = json!({"inputTokens": 500, "cachedInputTokens": 100, "outputTokens": 1, "totalTokens": 601});
    let started = json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r"});
    let finished = json!({"type": "RUN_FINISHED", "runId": "r", "usage": [usage]});
    assert_eq!(summary_of(format!("{started}\n{finished}\n"))["totals"]["tokens"]["input"], 500);
}
