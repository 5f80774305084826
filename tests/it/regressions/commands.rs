//! Commands that must not pass, choose or count without saying so.

use std::process::Output;

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::script::{SESSION, Script, post_traces, span, traces};
use crate::terminal::Terminal;

const IDS: [&str; 2] = ["01a2d666-1111", "01a2d666-2222"];

fn with_alike_ids() -> Sandbox {
    let sandbox = Sandbox::new();
    for id in IDS {
        let mut script = Script { session: id.into(), ..Script::old() };
        sandbox.write(&format!("all/{id}.jsonl"), &script.prompt("hello").take());
    }
    sandbox
}

fn run(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.command(args).output().unwrap()
}

#[track_caller]
fn check_fails(sandbox: &Sandbox, args: &[&str], reason: &str) {
    let output = run(sandbox, args);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains(reason), "{said}");
}

#[test]
fn summary_prints_ids_that_tell_sessions_apart_and_export_takes_no_shorter_one() {
    let sandbox = with_alike_ids();
    let table = String::from_utf8(run(&sandbox, &["summary", "all"]).stdout).unwrap();
    assert!(table.contains("01a2d666-1 ") && table.contains("01a2d666-2 "), "{table}");
    check_fails(&sandbox, &["export", "--session", "01a2d666", "all"], IDS[1]);
    assert!(run(&sandbox, &["export", "--session", "01a2d666-2", "all"]).status.success());
}

#[test]
fn fail_on_fails_when_the_telemetry_brought_no_session() {
    let sandbox = Sandbox::new();
    let noise = traces(&[span(1, 1, 0, "GET /health", 1000..2000, json!({}))]);
    sandbox.write("run.json", &noise.to_string());
    check_fails(&sandbox, &["doctor", "--fail-on", "prompt", "run.json"], "no session");
}

#[test]
fn diff_gives_no_change_between_lower_bounds() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    let call = script.prompt("delegate").asking("Task", json!({"prompt": "look"}));
    script.result(&call, "found").amend("/toolUseResult", json!({"agentId": "missing"}));
    sandbox.write("a.jsonl", &script.take());
    sandbox.write("b.jsonl", &Script::old().prompt("hello").reply("Hi.").take());
    let table = String::from_utf8(run(&sandbox, &["diff", "a.jsonl", "b.jsonl"]).stdout).unwrap();
    let row = table.lines().find(|line| line.contains("tokens out")).unwrap();
    assert_eq!(Vec::from_iter(row.split_whitespace()), ["tokens", "out", "≥5", "5", "?"]);
}

#[test]
fn a_recorder_ends_when_its_file_is_lost() {
    let sandbox = Sandbox::new();
    let mut recorder = Terminal::start(&sandbox, ["record", "--listen", "127.0.0.1:0", "run"]);
    let screen = recorder.wait_for("Ctrl-C stops");
    let (_, rest) = screen.split_once("127.0.0.1:").unwrap();
    let port = rest.split(' ').next().unwrap().parse().unwrap();
    std::fs::remove_file(sandbox.home().join("run")).unwrap();
    post_traces(port, traces(&[span(1, 1, 0, "step", 1000..2000, json!({}))]));
    assert_eq!(recorder.wait_for_exit(), 1);
}

#[test]
fn a_viewer_that_refuses_its_options_leaves_no_recording() {
    let sandbox = Sandbox::new();
    let mut viewer = Terminal::start(&sandbox, ["--record", "run", "--forward", "nonsense"]);
    assert_ne!(viewer.wait_for_exit(), 0);
    assert!(!sandbox.home().join("run").exists());
}

#[test]
fn a_call_that_ran_and_failed_was_not_denied_although_no_hook_says_so() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    script.prompt("test it").call("t", "npm test");
    let hook = |event: &str, at: i64| {
        let payload = json!({
            "hook_event_name": event, "session_id": SESSION, "tool_use_id": "t",
            "tool_name": "Bash", "tool_input": {"command": "npm test"},
        });
        format!("{}\n", json!({"id": event, "at_unix_ms": at, "payload": payload}))
    };
    let asked = script.clock;
    script.pause(4).result("t", "Exit code 1").amend("/message/content/0/is_error", true.into());
    let hooks = [("PreToolUse", asked), ("PermissionRequest", asked + 10), ("Stop", asked + 7000)];
    sandbox.write("hooks.jsonl", &hooks.map(|(event, at)| hook(event, at)).concat());
    sandbox.write("a.jsonl", &script.reply("It fails.").take());
    let events = run(&sandbox, &["events", "a.jsonl", "hooks.jsonl"]).stdout;
    let events = String::from_utf8(events).unwrap();
    assert!(events.contains("approved") && !events.contains("denied"), "{events}");
}
