//! The commands that read files and print.

use std::ops::Range;

use serde_json::json;

use crate::measure;
use crate::measure::Figures;
use crate::sandbox::Sandbox;
use crate::script::Script;

pub const CALLS_A_TURN: usize = 10;
/// A turn, and for each call a request and the call.
const NODES_A_TURN: usize = 1 + 2 * CALLS_A_TURN;

/// A Claude Code transcript whose prompts are `task 1` and so on. Returns the number of the last.
pub fn session(nodes: usize, output_lines: usize) -> (String, usize) {
    let (mut script, mut text, turns) = (Script::old(), String::new(), nodes / NODES_A_TURN);
    for turn in 1..=turns {
        script.prompt(&format!("task {turn}."));
        for call in turn * CALLS_A_TURN..(turn + 1) * CALLS_A_TURN {
            script
                .call(&format!("c{call}"), &format!("make part{call}"))
                .result(&format!("c{call}"), output(call, output_lines));
        }
        text += &script.take();
    }
    (text, turns)
}

pub fn output(call: usize, lines: usize) -> String {
    "compiling \"unit\" with no warnings at all\n".repeat(lines) + &format!("built artefact{call}.")
}

pub fn summary(sandbox: &Sandbox, text: &str) -> Figures {
    sandbox.write("input.jsonl", text);
    measure::command(sandbox, &["summary", "input.jsonl"], text.len())
}

pub fn transcript(calls: usize) -> Figures {
    summary(&Sandbox::new(), &session(calls / CALLS_A_TURN * NODES_A_TURN, 100).0)
}

/// The same work as `transcript`, as Codex writes it.
pub fn rollout(calls: usize) -> Figures {
    summary(&Sandbox::new(), &rollout_lines("thread", calls))
}

pub fn rollout_lines(thread: &str, calls: usize) -> String {
    let (mut text, mut clock) = (String::new(), Script::old().clock);
    let mut line = |kind: &str, payload: serde_json::Value| {
        clock += 1000;
        let timestamp = jiff::Timestamp::from_millisecond(clock).unwrap().to_string();
        text += &format!("{}\n", json!({"timestamp": timestamp, "type": kind, "payload": payload}));
    };
    line(
        "session_meta",
        json!({"id": thread, "cwd": "/work/api", "cli_version": "0.77.0", "source": "exec"}),
    );
    for call in 0..calls {
        if call % CALLS_A_TURN == 0 {
            line("event_msg", json!({"type": "user_message", "message": format!("task {call}")}));
            line("turn_context", json!({"model": "gpt-5.1-codex"}));
        }
        let (id, arguments) =
            (format!("c{call}"), json!({"command": format!("make part{call}")}).to_string());
        let usage = |times: usize| json!({"input_tokens": 10 * times, "output_tokens": 5 * times, "total_tokens": 15 * times});
        line(
            "response_item",
            json!({"type": "function_call", "name": "shell_command", "arguments": arguments, "call_id": id}),
        );
        line(
            "event_msg",
            json!({"type": "token_count", "info": {"total_token_usage": usage(call + 1), "last_token_usage": usage(1)}}),
        );
        line(
            "response_item",
            json!({"type": "function_call_output", "call_id": id, "output": output(call, 100)}),
        );
    }
    text
}

/// Hermes's, with the indexes that it has.
pub const DATABASE_TABLES: &str =
    "CREATE TABLE schema_version (version); INSERT INTO schema_version VALUES (22);
    CREATE TABLE sessions (id PRIMARY KEY, source, parent_session_id, output_tokens);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, timestamp);
    CREATE INDEX idx_sessions_parent ON sessions(parent_session_id);
    CREATE INDEX idx_messages_session ON messages(session_id, timestamp);";

/// Each hundred messages are a session.
pub fn database_rows(Range { start, end }: Range<usize>) -> String {
    format!(
        "BEGIN;
        WITH RECURSIVE counter(n) AS (SELECT {start} UNION ALL SELECT n + 1 FROM counter WHERE n + 1 < {end})
        INSERT INTO messages SELECT n + 1, 's' || (n / 100), iif(n % 2, 'assistant', 'user'), hex(randomblob(200)), NULL,
            1750000000.0 + n FROM counter;
        INSERT INTO sessions SELECT DISTINCT session_id, 'cli', NULL, 7 FROM messages WHERE id > {start};
        COMMIT;"
    )
}

pub fn database(messages: usize) -> Figures {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("state.db");
    let sql = DATABASE_TABLES.to_owned() + &database_rows(0..messages);
    rusqlite::Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
    measure::command(&sandbox, &["summary", "state.db"], path.metadata().unwrap().len() as usize)
}

pub fn command(nodes: usize, args: &[&str]) -> Figures {
    let (sandbox, (text, _)) = (Sandbox::new(), session(nodes, 10));
    sandbox.write("input.jsonl", &text);
    measure::command(&sandbox, &[args, &["input.jsonl"]].concat(), text.len())
}

/// One command in ten differs.
pub fn diff(nodes: usize) -> Figures {
    let (sandbox, (text, _)) = (Sandbox::new(), session(nodes, 10));
    sandbox.write("a.jsonl", &text);
    sandbox.write("b.jsonl", &text.replace("7\"}}]", "7 --again\"}}]"));
    measure::command(&sandbox, &["diff", "a.jsonl", "b.jsonl"], 2 * text.len())
}
