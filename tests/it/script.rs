//! Small inputs written for one test: transcript lines, OTLP requests, and the files that hold
//! them.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::wire::{JSON, post};

pub const SESSION: &str = "11111111-1111-4111-8111-111111111111";

/// Writes a Claude Code transcript, a second apart for each line.
pub struct Script {
    pub session: String,
    pub lines: Vec<Value>,
    /// Milliseconds since 1970.
    pub clock: i64,
}

impl Script {
    /// A session that ended long ago.
    pub fn old() -> Script {
        Script { session: SESSION.into(), lines: Vec::new(), clock: 1_750_000_000_000 }
    }

    /// A session of the last minute.
    pub fn recent() -> Script {
        Script { clock: jiff::Timestamp::now().as_millisecond() - 60_000, ..Script::old() }
    }

    /// Adds a line with the usual fields, under which `fields` goes.
    pub fn line(&mut self, kind: &str, fields: Value) -> &mut Script {
        self.clock += 1000;
        let timestamp = jiff::Timestamp::from_millisecond(self.clock).unwrap().to_string();
        let uuid = format!("line-{}", self.clock);
        let mut line = json!({
            "type": kind, "uuid": uuid, "timestamp": timestamp,
            "sessionId": self.session, "cwd": "/work/api",
        });
        line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.lines.push(line);
        self
    }

    pub fn prompt(&mut self, text: &str) -> &mut Script {
        self.line("user", json!({"message": {"role": "user", "content": text}}))
    }

    /// One block of a reply that used 10 input tokens.
    pub fn block(&mut self, message: &str, block: Value, output_tokens: u64) -> &mut Script {
        let stop_reason = if block["type"] == "tool_use" { "tool_use" } else { "end_turn" };
        let usage = json!({"input_tokens": 10, "output_tokens": output_tokens});
        let message = json!({
            "id": message, "model": "claude-haiku-4-5", "content": [block],
            "stop_reason": stop_reason, "usage": usage,
        });
        self.line("assistant", json!({"message": message}))
    }

    pub fn reply(&mut self, text: &str) -> &mut Script {
        self.block(&format!("msg-{}", self.clock), json!({"type": "text", "text": text}), 5)
    }

    pub fn call(&mut self, id: &str, command: &str) -> &mut Script {
        self.block(
            &format!("msg-{id}"),
            json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}),
            5,
        )
    }

    /// A call of any tool. Returns its id.
    pub fn asking(&mut self, tool: &str, input: Value) -> String {
        let id = format!("call-{}", self.clock);
        let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        self.block(&format!("msg-{id}"), block, 5);
        id
    }

    /// A call and its result.
    pub fn used(&mut self, tool: &str, input: Value, output: &str) -> &mut Script {
        let id = self.asking(tool, input);
        self.result(&id, output)
    }

    pub fn ran(&mut self, command: &str, output: &str) -> &mut Script {
        self.used("Bash", json!({"command": command}), output)
    }

    pub fn result(&mut self, id: &str, content: impl Into<Value>) -> &mut Script {
        let block = json!({"type": "tool_result", "tool_use_id": id, "content": content.into()});
        self.line("user", json!({"message": {"role": "user", "content": [block]}}))
    }

    /// Moves the clock, which can also go back.
    pub fn pause(&mut self, seconds: i64) -> &mut Script {
        self.clock += seconds * 1000;
        self
    }

    /// Changes the line that was added last.
    pub fn amend(&mut self, pointer: &str, value: Value) -> &mut Script {
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        self.lines.last_mut().unwrap().pointer_mut(parent).unwrap()[name] = value;
        self
    }

    /// The lines that were added since the last call.
    pub fn take(&mut self) -> String {
        self.lines.drain(..).map(|line| format!("{line}\n")).collect()
    }

    /// Where Claude Code would keep it. The folder is made.
    pub fn path_in(&self, sandbox: &Sandbox) -> PathBuf {
        let folder = sandbox.home().join(".claude/projects/-work-api");
        std::fs::create_dir_all(&folder).unwrap();
        folder.join(format!("{}.jsonl", self.session))
    }

    /// Appends to the file where Claude Code would keep it.
    pub fn save_in(&mut self, sandbox: &Sandbox) -> PathBuf {
        let path = self.path_in(sandbox);
        self.append_to(&path);
        path
    }

    pub fn append_to(&mut self, path: &Path) {
        append(path, self.take());
    }
}

pub fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes.as_ref())
        .unwrap();
}

/// The summary of these bytes, saved as a file.
pub fn summary_of(bytes: impl AsRef<[u8]>) -> Value {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("input.jsonl");
    append(&path, bytes);
    sandbox.summary(&[path])
}

/// A span in OTLP/JSON, in a trace of its own number. Times are milliseconds since 1970; a parent
/// of 0 is none.
pub fn span(
    trace: u8,
    id: u8,
    parent: u8,
    name: &str,
    during: std::ops::Range<i64>,
    attributes: Value,
) -> Value {
    let attribute = |(key, value): (&String, &Value)| match value {
        Value::String(text) => json!({"key": key, "value": {"stringValue": text}}),
        Value::Bool(value) => json!({"key": key, "value": {"boolValue": value}}),
        number => json!({"key": key, "value": {"intValue": number}}),
    };
    json!({
        "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"), "name": name,
        "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
        "startTimeUnixNano": format!("{}000000", during.start),
        "endTimeUnixNano": format!("{}000000", during.end),
        "attributes": attributes.as_object().unwrap().iter().map(attribute).collect::<Value>(),
    })
}

pub fn traces(spans: &[Value]) -> Value {
    let resource =
        json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

/// Returns the status.
pub fn post_traces(port: u16, body: impl ToString) -> u16 {
    post(([127, 0, 0, 1], port).into(), "/v1/traces", &[JSON], body.to_string().as_bytes()).status
}

/// A Codex rollout of one prompt and these calls, each with its tool, its arguments and its output.
pub fn rollout(prompt: &str, calls: &[(&str, &str, &str)]) -> String {
    let mut payloads = vec![
        ("session_meta", json!({"id": "thread", "cwd": "/work/api"})),
        ("event_msg", json!({"type": "user_message", "message": prompt})),
    ];
    for (id, (tool, arguments, output)) in calls.iter().enumerate() {
        let id = format!("call-{id}");
        let call =
            json!({"type": "function_call", "name": tool, "call_id": id, "arguments": arguments});
        let result = json!({"type": "function_call_output", "call_id": id, "output": output});
        payloads.extend([("response_item", call), ("response_item", result)]);
    }
    let mut lines = String::new();
    for (second, (kind, payload)) in payloads.into_iter().enumerate() {
        let timestamp = format!("2026-01-01T10:00:{second:02}Z");
        lines +=
            &format!("{}\n", json!({"timestamp": timestamp, "type": kind, "payload": payload}));
    }
    lines
}
