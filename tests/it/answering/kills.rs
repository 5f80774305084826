//! An agent that leaves no sign of a kill has ended once the process that ran its hooks has gone.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{records, viewer};
use crate::history::is_on_disk;
use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::eventually;

/// A shell that stands for an agent. It runs the hook for each payload, and then stays.
struct Process(Child);

impl Process {
    fn start(sandbox: &Sandbox, name: &str, agent: &str, payloads: &[Value]) -> Process {
        let script = format!(
            r#"for payload; do
                 printf %s "$payload" | sed "s/\"OWN_PID\"/$$/" | '{BINARY}' hook --agent {agent}
               done
               read -r _"#
        );
        let mut command = sandbox.program("/bin/sh", ["-c", &script, name]);
        command.args(payloads.iter().map(Value::to_string));
        Process(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The payloads up to the first that has this text.
fn payloads_until(text: &str, recording: &str) -> Vec<Value> {
    let mut payloads = Vec::new();
    for mut record in records(recording) {
        let mut payload = record["payload"].take();
        payload["pid"] = json!("OWN_PID");
        let is_last = payload.to_string().contains(text);
        payloads.push(payload);
        if is_last {
            break;
        }
    }
    payloads
}

#[test]
fn a_session_ends_with_its_process() {
    for (name, agent, recording) in [
        ("opencode", "opencode", "opencode-1-plugin"),
        ("opencode", "opencode", "opencode-2-plugin"),
        ("pi", "pi", "pi-extension"),
        ("/usr/bin/gemini", "gemini-cli", "gemini-cli-hooks"),
    ] {
        let sandbox = Sandbox::new();
        let screen = viewer(&sandbox, &[]);
        let payloads = payloads_until("rm -rf build", recording);
        let process = Process::start(&sandbox, name, agent, &payloads);
        assert!(!screen.wait_for("rm -rf build").contains("■ ended"), "{recording}");
        drop(process);
        screen.wait_for("■ ended");
    }
}

#[test]
fn a_kill_at_a_breakpoint_takes_the_card_away() {
    let sandbox = Sandbox::new();
    let screen = viewer(&sandbox, &["--break", "shell"]);
    let payloads = payloads_until(r#""tool_call""#, "pi-extension");
    let process = Process::start(&sandbox, "pi", "pi", &payloads);
    screen.wait_for_card("$ rm -rf build");
    drop(process);
    screen.wait_for("■ ended");
    screen.wait_until_gone("stopped before");
}

#[test]
fn the_end_of_a_wrapper_or_of_a_subagents_process_ends_nothing() {
    let sandbox = Sandbox::new();
    let screen = viewer(&sandbox, &[]);
    let wrapped = payloads_until("rm -rf build", "gemini-cli-hooks");
    let wrapper = Process::start(&sandbox, "sh", "gemini-cli", &wrapped);
    screen.wait_for("rm -rf build");
    let mut delegated = payloads_until("test_calc.py", "pi-subagents");
    delegated.retain(|payload| payload["session"] != payload["root"]);
    let subagent = Process::start(&sandbox, "pi", "pi", &delegated);
    let payloads = payloads_until("rm -rf build", "pi-extension");
    let agent = Process::start(&sandbox, "pi", "pi", &payloads);
    for text in ["test_calc.py", "call_allowed"] {
        eventually(|| text.into(), || is_on_disk(text, &sandbox).then_some(()));
    }

    // The last is seen to end, so the others have been looked at.
    drop((wrapper, subagent, agent));
    let has_exited = |payload: &Value, member: &str| {
        is_on_disk(&format!(r#""exited":{}"#, payload[member]), &sandbox)
    };
    eventually(|| "an exit".into(), || has_exited(&payloads[0], "root").then_some(()));
    assert!(!has_exited(&wrapped[0], "session_id") && !has_exited(&delegated[0], "root"));
}
