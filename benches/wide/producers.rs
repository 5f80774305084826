//! One second's worth of each kind of producer, for the soak.

use std::io::Write;
use std::net::SocketAddr;
use std::process::Stdio;

use serde_json::json;

use crate::files;
use crate::network::{self, Pairs, TRACES, claude_code, requests, session_spans, span};
use crate::sandbox::Sandbox;
use crate::script::{Script, append};
use crate::wire::{PROTOBUF, post};

/// Records in each second, for each producer that exports.
const RECORDS: usize = 300;
const CHAT: Pairs<'_> = &[
    ("gen_ai.operation.name", "chat"),
    ("gen_ai.request.model", "gpt-5"),
    ("gen_ai.usage.input_tokens", "10"),
];

pub struct Second<'a> {
    pub sandbox: &'a Sandbox,
    pub receiver: SocketAddr,
    /// From 1.
    pub number: usize,
}

impl Second<'_> {
    pub fn produce(&self) {
        let session = format!("spans-{}", self.number);
        let numbers = self.numbers(0);
        self.send(
            TRACES,
            claude_code(&session_spans(&session, numbers.start - 1, numbers.end - 1)),
        );
        let session = format!("logs-{}", self.number);
        self.send("/v1/logs", claude_code(&network::log_records(&session, self.numbers(1))));
        self.send_traces_of_one_span(2, "chat gpt-5", CHAT);
        self.send_traces_of_one_span(3, "GET /health", &[("http.request.method", "GET")]);
        let endless = [CHAT, &[("gen_ai.conversation.id", "endless")]].concat();
        self.send_traces_of_one_span(4, "chat gpt-5", &endless);
        self.send(TRACES, network::noise_requests(self.numbers(5)));
        self.write_files();
        self.call_hook();
    }

    /// No two producers, and no two seconds, share one.
    fn numbers(&self, producer: usize) -> std::ops::Range<usize> {
        let first = (self.number * 10 + producer) * RECORDS + 1;
        first..first + RECORDS
    }

    fn send(&self, path: &str, bodies: Vec<Vec<u8>>) {
        for body in bodies {
            assert_eq!(post(self.receiver, path, &[PROTOBUF], &body).status, 200);
        }
    }

    fn send_traces_of_one_span(&self, producer: usize, name: &str, pairs: Pairs<'_>) {
        let trace = |number: usize| span(number, number, 0, number + 1, name, pairs);
        let spans: Vec<Vec<u8>> = self.numbers(producer).map(trace).collect();
        self.send(TRACES, requests(&spans, RECORDS, &[("service.name", "shop")]));
    }

    /// A new transcript, a new rollout, and a new session in a database.
    fn write_files(&self) {
        let session = format!("file-{}", self.number);
        let mut script = Script { session: session.clone(), ..Script::recent() };
        script.prompt("build");
        for call in 0..25 {
            script.ran(&format!("make part{call}"), "ok");
            script.clock -= 1990;
        }
        let lines = script.take().replace("msg-", &format!("msg-{session}-"));
        append(&script.path_in(self.sandbox), lines);

        let session = format!("thread-{}", self.number);
        let day = jiff::Timestamp::now().strftime("%Y/%m/%d");
        let path = format!(".codex/sessions/{day}/rollout-{session}.jsonl");
        self.sandbox.write(&path, &files::rollout_lines(&session, 25));

        let database = rusqlite::Connection::open(self.sandbox.home().join(DATABASE)).unwrap();
        let first = (self.number - 1) * 100;
        database.execute_batch(&files::database_rows(first..first + 100)).unwrap();
    }

    fn call_hook(&self) {
        let event = json!({
            "hook_event_name": "PostToolUse", "session_id": format!("hooks-{}", self.number),
            "tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": "ls"},
        });
        let mut hook = self.sandbox.command(["hook"]).stdin(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
        assert!(hook.wait().unwrap().success());
    }
}

const DATABASE: &str = ".hermes/state.db";

/// The agents' folders, as they are before a viewer starts.
pub fn prepare(sandbox: &Sandbox) {
    for folder in [".claude/projects", ".codex/sessions", ".hermes"] {
        std::fs::create_dir_all(sandbox.home().join(folder)).unwrap();
    }
    let database = rusqlite::Connection::open(sandbox.home().join(DATABASE)).unwrap();
    database.execute_batch(files::DATABASE_TABLES).unwrap();
}
