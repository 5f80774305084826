//! What a session is said to be doing.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use spanwatch_model::{State, World};

use crate::claude_code::Lines;
use crate::fixtures::observe_paths;
use crate::sandbox::Sandbox;
use crate::script::{SESSION, Script, post_traces, span, summary_of, traces};
use crate::terminal::{Terminal, eventually};

const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];

fn state_of(script: &mut Script) -> String {
    summary_of(script.take())["sessions"][0]["state"].as_str().unwrap().to_owned()
}

/// The status file of a living process, which is this one.
fn write_status(sandbox: &Sandbox, status: &str, waiting_for: &str) -> PathBuf {
    let status = json!({
        "pid": std::process::id(), "sessionId": SESSION, "status": status,
        "waitingFor": waiting_for, "statusUpdatedAt": jiff::Timestamp::now().as_millisecond(),
    });
    sandbox.write(".claude/sessions/1.json", &status.to_string())
}

#[test]
fn silence_ends_a_session_much_later_while_a_call_is_open() {
    let hours_ago = |hours: i64| {
        let mut script = Script::recent();
        script.pause(-hours * 3600).prompt("build it").call("c", "make");
        script
    };
    assert_eq!(state_of(&mut hours_ago(2)), "working");
    assert_eq!(state_of(hours_ago(2).result("c", "ok")), "ended");
    assert_eq!(state_of(&mut hours_ago(7)), "ended");
}

#[test]
fn a_clock_that_is_ahead_keeps_no_session_alive() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("ahead.jsonl", &Script::old().prompt("go").take());
    let mut world = World::default();
    world.add(observe_paths(&[path]).0, None);
    let now = spanwatch_model::Time::from_millis(Script::old().pause(-86_400).clock).unwrap();
    let session = world.sessions(now)[0].clone();
    assert_eq!(session.state, State::Working);
    assert!(!session.turns[0].root().duration(now).is_known());
    assert_eq!(world.sessions(now + Duration::from_secs(3600))[0].state, State::Ended);
}

#[test]
fn any_dialog_is_waiting_in_the_middle_of_a_turn_and_none_is_between_turns() {
    let state_with_dialog = |script: &mut Script| {
        let sandbox = Sandbox::new();
        let paths = [
            sandbox.write("session.jsonl", &script.take()),
            write_status(&sandbox, "waiting", "dialog open"),
        ];
        sandbox.summary(&paths)["sessions"][0]["state"].clone()
    };
    assert_eq!(state_with_dialog(Script::recent().prompt("go").call("c", "make")), "waiting");
    assert_eq!(state_with_dialog(Script::recent().prompt("go").reply("Done")), "idle");
}

#[test]
fn a_turn_that_dies_is_failed_in_the_bar_and_in_the_alert() {
    let sandbox = Sandbox::new();
    let command = r#"echo "$SPANWATCH_LAST_TURN: $SPANWATCH_MESSAGE" >> alerts"#;
    sandbox.write(".config/spanwatch/config.toml", &format!("[alerts]\ncommand = '{command}'"));
    let mut script = Script::recent();
    let path = script.path_in(&sandbox);
    script.prompt("go").append_to(&path);
    let terminal = Terminal::start(&sandbox, LISTEN);
    terminal.wait_for("1 ● go");
    script.api_error().append_to(&path);
    terminal.wait_for("1 ✗ go");
    let log = || std::fs::read_to_string(sandbox.home().join("alerts")).unwrap_or_default();
    eventually(log, || (log() == "failed: go has failed\n").then_some(()));
}

#[test]
fn a_file_that_is_copied_in_is_as_old_as_its_records() {
    let sandbox = Sandbox::new();
    let path = Script::old().path_in(&sandbox);
    let terminal = Terminal::start(&sandbox, LISTEN);
    terminal.wait_for("Waiting for an agent");
    std::fs::write(path, Script::old().prompt("long ago").call("c", "make").take()).unwrap();
    terminal.wait_for("1 ■ long ago");
}

#[test]
fn telemetry_with_no_conversation_gets_no_tab_and_is_counted_under_sources() {
    let sandbox = Sandbox::new();
    let mut script = Script::recent();
    let path = script.path_in(&sandbox);
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    let port = terminal.port();
    script.prompt("go").reply("Done").append_to(&path);
    terminal.wait_for("1 ✓ go");
    // The doctor lists every agent's folders above this.
    terminal.resize(140, 60);
    terminal.press("d");
    let at = script.clock + 30_000;
    let noise = [1, 2].map(|trace| span(trace, 1, 0, "Config.get", at..at + 1, json!({})));
    post_traces(port, traces(&noise));
    let screen = terminal.wait_for("Set aside: 2 records from 1 program");
    assert!(!screen.contains("shop"), "{screen}");
}

#[test]
fn a_watched_program_that_exits_in_mid_trace_is_ended() {
    let sandbox = Sandbox::new();
    let program = "while [ ! -e stop ]; do /bin/sleep 0.05; done; echo left";
    let run = ["run", "--watch", "--listen", "127.0.0.1:0", "--", "/bin/sh", "-c", program];
    let terminal = Terminal::start(&sandbox, run);
    let at = Script::recent().clock;
    let tool = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup"});
    post_traces(terminal.port(), traces(&[span(1, 2, 1, "execute_tool", at..at + 10, tool)]));
    terminal.wait_for("1 ● shop");
    sandbox.write("stop", "");
    terminal.wait_for("1 ■ shop");
}
