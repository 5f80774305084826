//! Writes a Claude Code transcript, in which each line comes a second after the one before.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use spanwatch_model::Time;
use spanwatch_report::figures;

use crate::sandbox::Sandbox;

/// 2026-11-05 at 09:00 UTC.
const START_MILLIS: i64 = 1_793_869_200_000;

pub struct Transcript {
    id: String,
    folder: String,
    now: Time,
    lines: Vec<String>,
}

impl Transcript {
    pub fn new(id: &str) -> Transcript {
        let now = Time::from_millis(START_MILLIS).unwrap();
        Transcript { id: id.into(), folder: "/shop".into(), now, lines: Vec::new() }
    }

    pub fn in_folder(self, folder: &str) -> Transcript {
        Transcript { folder: folder.into(), ..self }
    }

    pub fn prompt(&mut self, text: &str) -> &mut Transcript {
        self.add(json!({"type": "user", "message": {"role": "user", "content": text}}))
    }

    pub fn reply(&mut self, text: &str) -> &mut Transcript {
        self.answer(json!({"type": "text", "text": text}), "end_turn")
    }

    pub fn shell(&mut self, command: &str, output: &str) -> &mut Transcript {
        self.call("Bash", json!({"command": command}), output)
    }

    pub fn call(&mut self, tool: &str, input: Value, output: &str) -> &mut Transcript {
        let id = self.ask(tool, input);
        self.add(result(&id, output))
    }

    pub fn save(&self, sandbox: &Sandbox) -> PathBuf {
        sandbox.write(&format!("{}.jsonl", self.id), &self.lines.concat())
    }

    /// Returns the call's id.
    fn ask(&mut self, tool: &str, input: Value) -> String {
        let id = format!("call-{}", self.line_id(self.lines.len()));
        self.answer(
            json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
            "tool_use",
        );
        id
    }

    fn answer(&mut self, block: Value, stop_reason: &str) -> &mut Transcript {
        let message = json!({
            "id": format!("message-{}", self.line_id(self.lines.len())),
            "role": "assistant",
            "model": "claude-sonnet-4-6",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": {"input_tokens": 1000, "output_tokens": 100},
        });
        self.add(json!({"type": "assistant", "message": message}))
    }

    fn add(&mut self, mut line: Value) -> &mut Transcript {
        let index = self.lines.len();
        line["uuid"] = self.line_id(index).into();
        line["parentUuid"] = index.checked_sub(1).map(|parent| self.line_id(parent)).into();
        line["timestamp"] = figures::timestamp(self.now).into();
        line["sessionId"] = self.id.as_str().into();
        line["cwd"] = self.folder.as_str().into();
        line["isSidechain"] = false.into();
        self.lines.push(format!("{line}\n"));
        self.now = self.now + Duration::from_secs(1);
        self
    }

    fn line_id(&self, index: usize) -> String {
        format!("{}-{index}", self.id)
    }
}

fn result(id: &str, output: &str) -> Value {
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
    json!({"type": "user", "message": {"role": "user", "content": [result]}})
}
