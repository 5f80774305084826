//! `summary` of what pi, Gemini CLI, Copilot CLI and OpenCode keep. The first three do the work of
//! [`files::transcript`].

use serde_json::{Value, json};

use crate::files::{self, CALLS_A_TURN};
use crate::measure::{self, Figures};
use crate::sandbox::Sandbox;
use crate::script::Script;

const START: &str = "2025-06-15T15:06:40Z";

/// One call, with the request that made it.
struct Step {
    /// Set for the first call of a turn.
    prompt: Option<String>,
    id: String,
    arguments: Value,
    output: String,
}

pub fn pi(calls: usize) -> Figures {
    let head = json!({"type": "session", "version": 3, "id": "wide", "cwd": "/work/api"});
    summary(head, calls, |step| {
        let text = |text: &str| json!([{"type": "text", "text": text}]);
        let entry = |message: Value| json!({"type": "message", "message": message});
        let mut lines = Vec::new();
        if let Some(prompt) = step.prompt {
            lines.push(entry(json!({"role": "user", "content": text(&prompt)})));
        }
        lines.push(entry(json!({
            "role": "assistant", "model": "gpt-5", "stopReason": "toolUse",
            "content": [
                {"type": "toolCall", "id": step.id, "name": "bash", "arguments": step.arguments},
            ],
            "usage": {"input": 10, "output": 5},
        })));
        lines.push(entry(json!({
            "role": "toolResult", "toolCallId": step.id, "toolName": "bash",
            "content": text(&step.output),
        })));
        lines
    })
}

pub fn gemini_cli(calls: usize) -> Figures {
    let head = json!({"sessionId": "wide", "projectHash": "0", "startTime": START, "kind": "main"});
    summary(head, calls, |step| {
        let mut lines = Vec::new();
        if let Some(prompt) = step.prompt {
            lines.push(json!({"type": "user", "content": [{"text": prompt}]}));
        }
        let response = json!({"id": step.id, "response": {"output": step.output}});
        let call = json!({
            "id": step.id, "name": "run_shell_command", "args": step.arguments,
            "status": "success", "result": [{"functionResponse": response}],
        });
        lines.push(json!({
            "type": "gemini", "model": "gemini-2.5-pro", "content": "", "toolCalls": [call],
            "tokens": {"input": 10, "output": 5},
        }));
        lines
    })
}

pub fn copilot_cli(calls: usize) -> Figures {
    let event = |kind: &str, data: Value| json!({"type": kind, "data": data, "parentId": null});
    let start = json!({"sessionId": "wide", "producer": "copilot-agent", "startTime": START});
    let mut head = event("session.start", start);
    head["id"] = "start".into();
    summary(head, calls, |step| {
        let mut lines = Vec::new();
        if let Some(prompt) = step.prompt {
            lines.push(event("user.message", json!({"content": prompt})));
        }
        let usage = json!({"model": "gpt-5", "inputTokens": 10, "outputTokens": 5});
        let call = json!({"toolCallId": step.id, "name": "bash", "arguments": step.arguments});
        let begun = json!({"toolCallId": step.id, "toolName": "bash", "arguments": step.arguments});
        let result =
            json!({"toolCallId": step.id, "success": true, "result": {"content": step.output}});
        lines.extend([
            event("assistant.turn_start", json!({})),
            event("session.usage_record", json!({"usage": usage})),
            event("assistant.message", json!({"messageId": step.id, "toolRequests": [call]})),
            event("tool.execution_start", begun),
            event("tool.execution_complete", result),
            event("assistant.turn_end", json!({})),
        ]);
        lines
    })
}

/// Copies of a recorded session.
pub fn opencode(sessions: usize) -> Figures {
    let recorded = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/fixtures/opencode/basic/home/.local/share/opencode/opencode.db"
    );
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("opencode.db");
    std::fs::copy(recorded, &path).unwrap();
    let copy = "
        INSERT INTO session_v2 SELECT * FROM sessions;
        INSERT INTO session_message SELECT * FROM messages;";
    let mut script = String::from(
        "BEGIN;
        CREATE TEMP TABLE sessions AS SELECT * FROM session_v2;
        CREATE TEMP TABLE messages AS SELECT * FROM session_message;",
    );
    for number in 1..sessions {
        script += &format!(
            "UPDATE sessions SET id = 'ses_{number}';
            UPDATE messages SET session_id = 'ses_{number}', id = 'msg_{number}_' || seq; {copy}"
        );
    }
    script += "COMMIT;";
    let database = rusqlite::Connection::open(&path).unwrap();
    database.pragma_update(None, "foreign_keys", false).unwrap();
    database.execute_batch(&script).unwrap();
    drop(database);
    measure::command(&sandbox, &["summary", "opencode.db"], path.metadata().unwrap().len() as usize)
}

/// Each line gets an id and a time.
fn summary(mut head: Value, calls: usize, lines_of: impl Fn(Step) -> Vec<Value>) -> Figures {
    head["timestamp"] = START.into();
    let mut text = format!("{head}\n");
    let mut clock = Script::old().clock;
    for call in 0..calls {
        let step = Step {
            prompt: call.is_multiple_of(CALLS_A_TURN).then(|| format!("task {call}")),
            id: format!("c{call}"),
            arguments: json!({"command": format!("make part{call}")}),
            output: files::output(call, 100),
        };
        for mut line in lines_of(step) {
            clock += 1000;
            line["id"] = clock.to_string().into();
            line["timestamp"] =
                jiff::Timestamp::from_millisecond(clock).unwrap().to_string().into();
            text += &format!("{line}\n");
        }
    }
    let sandbox = Sandbox::new();
    let figures = files::summary(&sandbox, &text);
    let summary = sandbox.json(&["summary", "--json", "input.jsonl"], &[]);
    assert_eq!(summary["totals"]["tool_calls"], calls, "the reader must take these lines");
    figures
}
