//! Copilot CLI. `recordings.rs` checks the figures of its recorded runs.

mod wiring;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::{fixtures, outline, script};

/// A session's events, as if they were written now.
struct Events {
    session: &'static str,
    lines: Vec<String>,
}

impl Events {
    fn new(session: &'static str) -> Events {
        let start = json!({"sessionId": session, "context": {"cwd": "/shop"}});
        Events { session, lines: Vec::new() }.add("session.start", start)
    }

    fn add(mut self, kind: &str, data: Value) -> Events {
        let number = self.lines.len();
        let id = format!("event-{number}");
        let at = (jiff::Timestamp::now() + Duration::from_millis(number as u64)).to_string();
        let event =
            json!({"type": kind, "data": data, "id": id, "timestamp": at, "parentId": null});
        self.lines.push(event.to_string());
        self
    }

    fn prompt(self, text: &str) -> Events {
        self.add("user.message", json!({"content": text, "interactionId": text}))
    }

    /// A reply, which runs the command if there is one. Every response and call has the same id.
    fn reply(self, command: Option<&str>) -> Events {
        let usage = json!({"usage": {"inputTokens": 100, "outputTokens": 10, "apiCallId": "same"}});
        let events = self.add("assistant.turn_start", json!({})).add("session.usage_record", usage);
        let Some(command) = command else {
            return events
                .add("assistant.message", json!({"content": "Done.", "apiCallId": "same"}));
        };
        let arguments = json!({"command": command});
        let call = json!({"toolCallId": "call_0", "name": "bash", "arguments": arguments});
        let start = json!({"toolCallId": "call_0", "toolName": "bash", "arguments": arguments});
        events
            .add("assistant.message", json!({"toolRequests": [call], "apiCallId": "same"}))
            .add("tool.execution_start", start)
    }

    fn exit(self, printed: &str, code: i64) -> Events {
        let content = format!("{printed}\n<shellId: 0 completed with exit code {code}>");
        let result =
            json!({"toolCallId": "call_0", "success": true, "result": {"content": content}});
        self.add("tool.execution_complete", result)
    }

    fn ask(self) -> Events {
        let request = json!({"kind": "shell", "toolCallId": "call_0"});
        self.add("permission.requested", json!({"requestId": "r", "permissionRequest": request}))
    }

    fn write(&self, sandbox: &Sandbox) -> PathBuf {
        let name = format!(".copilot/session-state/{}/events.jsonl", self.session);
        sandbox.write(&name, &(self.lines.join("\n") + "\n"))
    }

    fn summary(&self) -> Value {
        let sandbox = Sandbox::new();
        sandbox.summary(&[self.write(&sandbox)])["sessions"][0].clone()
    }
}

fn statuses(session: &Value) -> Vec<&str> {
    let calls = session["tool_calls"].as_array().unwrap();
    calls.iter().map(|call| call["status"].as_str().unwrap()).collect()
}

#[test]
fn the_channels_make_one_tree() {
    for (name, inputs) in [
        ("permissions", &["home", "otlp.spanwatch.gz", "hooks.jsonl"][..]),
        ("subagents", &["home", "otlp.spanwatch.gz"]),
        ("failures", &["home", "stream.jsonl"]),
        ("old-1.0.60-resume-compaction", &["home"]),
    ] {
        let path = |input| fixtures::path(&format!("copilot-cli/{name}/{input}"));
        let inputs: Vec<PathBuf> = inputs.iter().map(path).collect();
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&inputs).0));
    }
}

#[test]
fn ids_that_repeat_stay_apart_and_a_search_with_no_match_has_not_failed() {
    let events = Events::new("s").prompt("look").reply(Some("rg x")).exit("", 1);
    let session = events.reply(Some("make")).exit("error", 1).reply(None).summary();
    assert_eq!(statuses(&session), ["completed", "failed"]);
    assert_eq!(session["totals"]["llm_requests"], 3);
    assert_eq!(session["totals"]["tokens"]["input"], 300);
}

#[test]
fn a_denial_in_a_script_was_put_to_nobody() {
    let result = json!({"kind": "denied-no-approval-rule-and-could-not-request-from-user"});
    let completed = json!({"requestId": "r", "result": result});
    let error = json!({"toolCallId": "call_0", "success": false, "error": {"code": "denied"}});
    let events = Events::new("s").prompt("clean").reply(Some("rm x")).ask();
    let events = events.add("permission.completed", completed);
    let session = events.add("tool.execution_complete", error).summary();
    assert_eq!(statuses(&session), ["rejected"]);
    assert_eq!(session["human_prompts"], json!([]));
}

/// The span does not have the reason.
fn denied_question() -> String {
    let attributes = json!({
        "gen_ai.conversation.id": "s",
        "gen_ai.tool.name": "ask_user",
        "gen_ai.tool.call.id": "q",
        "error.type": "denied",
    });
    let now = jiff::Timestamp::now().as_millisecond();
    let mut span = script::span(1, 2, 1, "execute_tool ask_user", now..now + 2, attributes);
    span["status"] = json!({"code": 2});
    let mut traces = script::traces(&[span]);
    traces["resourceSpans"][0]["scopeSpans"][0]["scope"] = json!({"name": "github.copilot"});
    traces.to_string()
}

#[test]
fn a_question_that_was_answered_in_the_viewer_is_no_denial() {
    let denial = "Denied by preToolUse hook: ";
    let answer = "The user has already answered this in spanwatch, so do not ask again:\nchoice: a";
    for (reason, status) in [(answer, "completed"), ("Ask later", "rejected")] {
        let call =
            json!({"toolCallId": "q", "toolName": "ask_user", "arguments": {"message": "?"}});
        let error = json!({"code": "denied", "message": format!("{denial}{reason}")});
        let events = Events::new("s")
            .prompt("go")
            .add("tool.execution_start", call)
            .add("tool.execution_complete", json!({"toolCallId": "q", "error": error}));
        let sandbox = Sandbox::new();
        let paths = [events.write(&sandbox), sandbox.write("spans.json", &denied_question())];
        assert_eq!(statuses(&sandbox.summary(&paths)["sessions"][0]), [status]);
    }
}

#[test]
fn steering_is_a_prompt_and_an_injected_message_is_none() {
    let events = Events::new("s").prompt("fix it").reply(Some("make")).exit("", 0);
    let events = events
        .add("user.message", json!({"content": "A skill's text", "source": "skill-pdf"}))
        .add("user.message", json!({"content": "and test", "delivery": "steering"}))
        .reply(None)
        .add("user.message", json!({"content": "Go on", "isAutopilotContinuation": true}));
    assert_eq!(events.reply(None).summary()["user_prompts"], json!(["fix it", "and test"]));
}

#[test]
fn a_forks_copy_of_a_request_counts_once() {
    let sandbox = Sandbox::new();
    Events::new("parent").prompt("one").reply(None).write(&sandbox);
    Events::new("fork").prompt("one").reply(None).prompt("two").reply(None).write(&sandbox);
    let summary = sandbox.summary(&[sandbox.home().join(".copilot")]);
    assert_eq!(summary["totals"]["llm_requests"], 2);
}

#[test]
fn an_unknown_schema_is_named_and_read() {
    let sandbox = Sandbox::new();
    let mut events = Events::new("s").prompt("hello").add("session.teleported", json!({}));
    events.lines[0] = events.lines[0].replace(r#""sessionId""#, r#""version":2,"sessionId""#);
    let path = [events.write(&sandbox)];
    assert_eq!(sandbox.summary(&path)["sessions"][0]["user_prompts"], json!(["hello"]));
    let report = sandbox.json(&["doctor", "--json"], &path).to_string();
    assert!(report.contains("events `2`") && report.contains("session.teleported"), "{report}");
}

#[test]
fn with_no_set_up_a_dialog_shows_until_its_process_is_killed() {
    let sandbox = Sandbox::new();
    let program = sandbox.home().join("copilot");
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut command = sandbox.program(program, ["-c", "read line"]);
    let mut copilot = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    sandbox.write(&format!(".copilot/session-state/s/inuse.{}.lock", copilot.id()), "1\n");
    sandbox.write(".copilot/session-state/s/workspace.yaml", "id: s\nname: 'Tidy: it''s due'\n");
    let screen = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);

    Events::new("s").prompt("clean").reply(Some("rm -rf build")).ask().write(&sandbox);
    screen.wait_for("WAITING FOR YOU");
    screen.wait_for("Tidy: it's due");
    copilot.kill().unwrap();
    copilot.wait().unwrap();
    screen.wait_for("ended");
}

#[test]
fn the_end_of_a_background_command_is_no_part_of_the_reply_before_it() {
    let result = json!({"content": "<command started in background with shellId: 0>"});
    let started = json!({"toolCallId": "call_0", "success": true, "result": result});
    let events = Events::new("s").prompt("build").reply(Some("make"));
    let events = events.add("tool.execution_complete", started).reply(None);
    let sandbox = Sandbox::new();
    let terminal = Terminal::start(&sandbox, [events.write(&sandbox)]);
    terminal.wait_for("1 background shell");

    let kind =
        json!({"type": "shell_completed", "shellId": "0", "exitCode": 3, "description": "it"});
    let read = json!({"toolCallId": "r", "name": "read_bash", "arguments": {"shellId": "0"}});
    let events = events.add("system.notification", json!({"content": "It exited.", "kind": kind}));
    events.add("assistant.message", json!({"content": "", "toolRequests": [read]})).write(&sandbox);
    let screen = terminal.wait_for("read_bash");
    assert!(screen.contains("llm Done.") && screen.contains("failed with exit code 3"), "{screen}");
    assert!(!screen.contains("background shell"), "{screen}");
}
