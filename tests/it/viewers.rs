//! Several viewers and a recorder at once, and what is left when they end.

mod by_id;
mod handover;
mod pipes;
mod ports;
mod prompts;
mod recorder;
mod restart;

use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::answering::Hook;
use crate::sandbox::Sandbox;
use crate::script::{SESSION, post_traces, span, traces};
use crate::terminal::{Terminal, eventually};

/// `spanwatch record` with no file.
pub struct Service {
    child: Child,
    log: PathBuf,
}

impl Service {
    pub fn start(sandbox: &Sandbox, listen: &str) -> Service {
        let log = sandbox.home().join("stderr");
        let mut command = sandbox.command(["record", "--listen", listen]);
        command.stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap());
        let service = Service { child: command.spawn().unwrap(), log };
        eventually(|| service.said(), || service.said().contains("Ctrl-C stops").then_some(()));
        service
    }

    fn said(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    fn port(&self) -> u16 {
        let said = self.said();
        said.split_once("127.0.0.1:").unwrap().1.split(' ').next().unwrap().parse().unwrap()
    }

    fn stop(&mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn viewer_on(sandbox: &Sandbox, port: u16, more: &[&str]) -> Terminal {
    let address = format!("127.0.0.1:{port}");
    let terminal = Terminal::start(sandbox, [&["--listen", &address], more].concat());
    terminal.wait_for("otlp ○");
    terminal
}

/// Fires a hook of Claude Code's.
pub fn fire(sandbox: &Sandbox, event: &str, fields: Value) -> Hook {
    let mut payload = json!({"session_id": SESSION, "hook_event_name": event, "cwd": "/work/api"});
    payload["permission_mode"] = json!("default");
    payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Hook::fire(sandbox, &payload.to_string())
}

fn call(sandbox: &Sandbox, command: &str) -> Hook {
    let input = json!({"command": command});
    let id = format!("toolu_{}", command.replace(' ', "_"));
    fire(
        sandbox,
        "PreToolUse",
        json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": input}),
    )
}

fn ask(sandbox: &Sandbox, command: &str) -> Hook {
    assert_eq!(call(sandbox, command).reply(), Value::Null);
    let input = json!({"command": command});
    fire(sandbox, "PermissionRequest", json!({"tool_name": "Bash", "tool_input": input}))
}

/// A request to a model, which has just ended and cost $0.25.
fn chat(port: u16, trace: u8, conversation: &str, prompt: &str) -> u16 {
    let now = jiff::Timestamp::now().as_millisecond();
    let messages = json!([{"role": "user", "parts": [{"type": "text", "content": prompt}]}]);
    let attributes = json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.conversation.id": conversation,
        "gen_ai.usage.input_tokens": 100_000,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.input.messages": messages.to_string(),
    });
    post_traces(port, traces(&[span(trace, 1, 0, "chat gpt-4o", now - 10..now, attributes)]))
}

/// Writes the status file of a Claude Code that runs as this test's process.
fn set_status(sandbox: &Sandbox, status: &str, at: i64) -> PathBuf {
    let pid = std::process::id();
    let file = json!({
        "pid": pid, "sessionId": SESSION, "cwd": "/work/api", "startedAt": 1_700_000_000_000_i64,
        "status": status, "waitingFor": "permission prompt", "statusUpdatedAt": at,
    });
    let draft = sandbox.write("status.new", &file.to_string());
    let path = sandbox.home().join(format!(".claude/sessions/{pid}.json"));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::rename(draft, &path).unwrap();
    path
}

/// Waits until the journal and the agents' folders have a session with these outcomes of prompts.
fn wait_for_outcomes(sandbox: &Sandbox, outcomes: &[&str]) -> Value {
    let find = || {
        let summary = sandbox.summary(&[]);
        let session = summary["sessions"].as_array()?.iter().find(|it| it["id"] == SESSION)?;
        let found = session["human_prompts"].as_array()?.iter().map(|it| it["outcome"].as_str());
        found.eq(outcomes.iter().copied().map(Some)).then(|| session.clone())
    };
    eventually(|| format!("{outcomes:?} in {:#}", sandbox.summary(&[])), find)
}
