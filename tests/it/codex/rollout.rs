//! Writes small rollouts in the layout of events, which the versions before items have.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};
use spanwatch_model::{Field, Kind, Session, Time, World};

use crate::fixtures::{self, much_later};
use crate::sandbox::Sandbox;

pub const THREAD: &str = "019f0000-0000-7000-8000-000000000001";
pub const OTHER: &str = "019f0000-0000-7000-8000-000000000002";
/// 2026-11-05T09:00:00Z.
const START_MS: i64 = 1_793_869_200_000;

pub struct Rollout {
    pub sandbox: Sandbox,
    pub policy: &'static str,
    lines: Vec<Value>,
    now_ms: i64,
    ordinal: usize,
    requests: u64,
}

impl Rollout {
    pub fn new() -> Rollout {
        Rollout::with_header(json!({}))
    }

    pub fn with_header(more: Value) -> Rollout {
        let mut rollout = Rollout {
            sandbox: Sandbox::new(),
            policy: "on-request",
            lines: Vec::new(),
            now_ms: START_MS,
            ordinal: 0,
            requests: 0,
        };
        rollout.header(more);
        rollout
    }

    /// Saves the lines so far, and goes on in a new file from one of them.
    pub fn rewind_to(&mut self, ordinal: usize) -> PathBuf {
        let earlier = self.save();
        self.lines.clear();
        self.ordinal = ordinal;
        let base = json!({"thread_id": THREAD, "end_ordinal_exclusive": ordinal});
        self.after(1.0).header(json!({"history_base": base}));
        earlier
    }

    pub fn next_ordinal(&self) -> usize {
        self.ordinal
    }

    pub fn set_clock(&mut self, now: SystemTime) -> &mut Rollout {
        self.now_ms = Time::from(now).millis();
        self
    }

    pub fn after(&mut self, seconds: f64) -> &mut Rollout {
        self.now_ms += (seconds * 1000.0) as i64;
        self
    }

    pub fn line(&mut self, kind: &str, payload: Value) -> &mut Rollout {
        let time = jiff::Timestamp::from_millisecond(self.now_ms).unwrap().to_string();
        let ordinal = self.ordinal;
        self.lines
            .push(json!({"timestamp": time, "ordinal": ordinal, "type": kind, "payload": payload}));
        self.ordinal += 1;
        self
    }

    pub fn event(&mut self, kind: &str, mut fields: Value) -> &mut Rollout {
        fields["type"] = kind.into();
        self.line("event_msg", fields)
    }

    pub fn item(&mut self, kind: &str, mut fields: Value) -> &mut Rollout {
        fields["type"] = kind.into();
        self.line("response_item", fields)
    }

    pub fn message(&mut self, role: &str, text: &str) -> &mut Rollout {
        self.item("message", json!({"role": role, "content": [{"text": text}]}))
    }

    pub fn turn(&mut self, prompt: &str) -> &mut Rollout {
        let id = format!("turn-{}", self.after(1.0).now_ms);
        self.event("task_started", json!({"turn_id": id, "model_context_window": 258_400}));
        self.line("turn_context", json!({"model": "gpt-5.5", "approval_policy": self.policy}));
        self.prompt(prompt)
    }

    pub fn prompt(&mut self, text: &str) -> &mut Rollout {
        self.message("user", text).event("user_message", json!({"message": text}))
    }

    /// A reply that takes a second and asks for one call.
    pub fn ask(&mut self, id: &str, tool: &str, arguments: Value) -> &mut Rollout {
        self.after(1.0).call(id, tool, arguments).tokens()
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: Value) -> &mut Rollout {
        match arguments {
            Value::String(text) => {
                self.item("custom_tool_call", json!({"call_id": id, "name": tool, "input": text}))
            }
            _ => {
                let call = json!({"call_id": id, "name": tool, "arguments": arguments.to_string()});
                self.item("function_call", call)
            }
        }
    }

    pub fn output(&mut self, id: &str, text: &str) -> &mut Rollout {
        self.item("function_call_output", json!({"call_id": id, "output": text}))
    }

    /// The output of a command that ran for no time.
    pub fn exit(&mut self, id: &str, code: i64, printed: &str) -> &mut Rollout {
        let header = format!("Wall time: 0.0 seconds\nProcess exited with code {code}");
        self.output(id, &format!("{header}\nOutput:\n{printed}"))
    }

    pub fn tokens(&mut self) -> &mut Rollout {
        self.requests += 1;
        let counts = |requests| json!({"input_tokens": 1000 * requests, "output_tokens": requests});
        let info =
            json!({"total_token_usage": counts(self.requests), "last_token_usage": counts(1)});
        self.event("token_count", json!({"info": info}))
    }

    /// A last reply, and the turn's end.
    pub fn finish(&mut self) -> &mut Rollout {
        self.after(1.0).message("assistant", "Done.").tokens();
        self.event("task_complete", json!({"last_agent_message": "Done."}))
    }

    pub fn review(&mut self, id: &str, verdict: &str) -> &mut Rollout {
        let entered = json!({"turn_id": id, "user_facing_hint": "current changes"});
        self.after(1.0).event("entered_review_mode", entered);
        self.event("task_started", json!({"turn_id": format!("{id}-inner")}));
        self.event("user_message", json!({"message": "Review the changes."}));
        self.event("user_message", json!({"message": "Review the changes."}));
        self.after(5.0).message("user", "<user_action>A review.</user_action>");
        self.event("exited_review_mode", json!({"review_output": {"findings": []}}));
        self.message("assistant", verdict).event("task_complete", json!({"turn_id": id}))
    }

    pub fn save(&self) -> PathBuf {
        self.save_as(THREAD)
    }

    pub fn save_as(&self, ids: &str) -> PathBuf {
        let name = format!(".codex/sessions/2026/11/05/rollout-2026-11-05T09-00-00-{ids}.jsonl");
        let lines: Vec<String> = self.lines.iter().map(|line| format!("{line}\n")).collect();
        self.sandbox.write(&name, &lines.concat())
    }

    pub fn session(&self) -> Arc<Session> {
        session_in(self.save())
    }

    /// Each node of a kind as `status name headline`.
    pub fn rows(&self, kind: Kind) -> Vec<String> {
        let mut rows = Vec::new();
        for node in self.session().nodes().filter(|node| node.kind() == kind) {
            let said = node.preview(Field::Input).or(node.preview(Field::Prompt));
            let words = [node.status().name(), node.name(), said.unwrap_or_default()];
            rows.push(words.join(" ").replace("  ", " ").trim().to_owned());
        }
        rows
    }

    /// The field and count of each gap that is open.
    pub fn gaps(&self) -> Vec<(Field, u64)> {
        self.session()
            .diagnose(much_later())
            .open_gaps()
            .map(|gap| (gap.field, gap.count))
            .collect()
    }

    fn header(&mut self, mut fields: Value) {
        fields["id"] = THREAD.into();
        self.line("session_meta", fields);
    }
}

pub fn session_in(path: PathBuf) -> Arc<Session> {
    let mut world = World::default();
    world.add(fixtures::observe_paths(&[path]).0, None);
    let sessions = world.sessions(much_later());
    assert_eq!(sessions.len(), 1);
    sessions[0].clone()
}
