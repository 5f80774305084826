//! Stopping, stepping, and what becomes of a stopped call when nobody lets it go.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Agent, Hook, viewer};
use crate::sandbox::{BINARY, Sandbox};
use crate::script::{SESSION, Script};
use crate::terminal::Terminal;

const AUTO_MODE: &str = "claude-code-auto-mode";
const RM: &[&str] = &["--break", "Bash:rm *"];

/// A call of a session that has no dialog to fall back on.
fn call(session: &str, command: &str) -> String {
    let payload = json!({
        "session_id": session,
        "hook_event_name": "PreToolUse",
        "permission_mode": "bypassPermissions",
        "tool_name": "Bash",
        "tool_use_id": command,
        "tool_input": {"command": command},
    });
    payload.to_string()
}

#[test]
fn stepping_editing_and_continuing_in_auto_mode_and_then_dying() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, RM), Agent::new(&sandbox, AUTO_MODE));
    let hook = agent.calls("rm a");
    screen.wait_for_card("$ touch a && rm a");
    screen.steps(&[("T", "‖ stepping")]);
    assert_eq!(hook.reply(), Value::Null);

    let hook = agent.calls("touch b");
    screen.wait_for_card("$ touch b");
    screen.steps(&[
        ("I", "keep the change"),
        ("2", "$ touch b2"),
        ("\r", "edited"),
        ("C", "only be allowed once"),
    ]);
    screen.press("A");
    let reply = hook.reply();
    assert_eq!(
        (&reply["permissionDecision"], &reply["updatedInput"]["command"]),
        (&json!("allow"), &json!("touch b2"))
    );

    let hook = agent.calls("touch c");
    screen.wait_for_card("$ touch c");
    screen.steps(&[("C", "‖ 1 breakpoint")]);
    assert_eq!(hook.reply(), Value::Null);

    let hook = agent.calls("rm old.log");
    screen.wait_for_card("rm old.log");
    screen.signal(Signal::KILL);
    assert_eq!(hook.verdict(), "ask");
    screen.wait_for_exit();
    assert_eq!(
        Agent::new(&sandbox, AUTO_MODE).calls("rm a").verdict(),
        "ask",
        "its breakpoints outlive it"
    );
}

#[test]
fn continuing_grants_nothing_and_a_suspended_viewer_fails_closed() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) =
        (viewer(&sandbox, RM), Agent::new(&sandbox, "claude-code-suspended"));
    let hook = agent.calls("rm old.log");
    screen.wait_for_card("stopped before Bash");
    screen.press("C");
    assert_eq!(hook.reply(), Value::Null);
    let hook = agent.asks("rm old.log");
    screen.wait_for_card("asks: Bash");
    screen.steps(&[("A", "● Bash rm old.log · asked")]);
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));

    screen.signal(Signal::STOP);
    assert_eq!(agent.calls("rm z").verdict(), "ask");
    assert_eq!(agent.calls("echo hi").reply(), Value::Null);
    screen.signal(Signal::CONT);
    screen.wait_for("unanswered");
}

#[test]
fn breakpoints_are_set_and_removed_live_and_a_session_is_paused() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, AUTO_MODE));
    screen.steps(&[("B", "break at:"), ("rm -rf\r", "That is no breakpoint"), ("B", "break at:")]);
    screen.steps(&[("shell:ls\r", "Breakpoint set")]);
    let hook = agent.calls("Step ls");
    screen.wait_for_card("$ ls");
    screen.deny("Not now.");
    assert_eq!(hook.reply()["permissionDecisionReason"], "Not now.");

    screen.steps(&[
        ("B", "Tab picks"),
        ("\t", "Enter removes it"),
        ("\r", "Breakpoint removed"),
        ("P", "‖ stepping"),
    ]);
    let hook = agent.calls("rm a");
    screen.wait_for_card("stopped by  pause");
    screen.press("H");
    assert_eq!(hook.verdict(), "ask");

    let hook = agent.calls("touch b");
    screen.wait_for_card("$ touch b");
    screen.press("q");
    assert_eq!(hook.verdict(), "ask");
    screen.wait_for_exit();
    assert_eq!(agent.calls("touch c").reply(), Value::Null, "quitting lifted the pause");
}

#[test]
fn where_there_is_no_dialog_a_released_call_is_denied() {
    let sandbox = Sandbox::new();
    let (screen, mut codex) =
        (viewer(&sandbox, &["--break", "Bash"]), Agent::new(&sandbox, "codex-hooks"));
    codex.skip_to("echo last");
    let stopped = codex.calls("echo last");
    // Half a surrogate pair is not valid JSON to every parser, and must not get a call past a
    // breakpoint.
    let unchecked = r#"{"session_id":"s","hook_event_name":"PreToolUse",
        "permission_mode":"bypassPermissions","tool_name":"Bash",
        "tool_use_id":"t","tool_input":{"command":"echo \ud83d"}}"#;
    let bypassing = Hook::fire(&sandbox, unchecked);
    screen.wait_for("2 waiting");
    screen.signal(Signal::KILL);
    assert_eq!([stopped.verdict(), bypassing.verdict()], ["deny", "deny"]);
}

#[test]
fn an_agent_that_names_itself_is_not_recognised_by_its_payload() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &["--break", "Bash", "--record", "saved"]);
    let hook = Hook::start(sandbox.command(["hook", "--agent", "codex"]), &call("s", "rm a"));
    screen.wait_for_card("$ rm a");
    screen.press("A");
    assert_eq!(hook.reply(), Value::Null, "Claude Code would have been told `allow`");
    let summary = sandbox.summary(&[sandbox.home().join("saved")]);
    assert_eq!(summary["sessions"][0]["agent"], "codex");

    let unknown = Hook::start(sandbox.command(["hook", "--agent=nobody"]), &call("s", "rm a"));
    assert_eq!(unknown.reply(), Value::Null);
}

#[test]
fn breakpoints_outlive_a_viewer_that_dies_for_the_sessions_that_they_covered() {
    for signal in [Signal::KILL, Signal::HUP, Signal::TERM] {
        let sandbox = Sandbox::new();
        let fire = |session, command| Hook::fire(&sandbox, &call(session, command));
        let mut idle = Script::recent();
        let transcript = idle.path_in(&sandbox);
        idle.prompt("an idle session").reply("Done.").append_to(&transcript);
        let mut screen = viewer(&sandbox, RM);
        screen.wait_for("an idle session");
        let held = fire("covered", "rm a");
        screen.wait_for("stopped before Bash");
        screen.signal(signal);
        screen.wait_for_exit();
        assert_eq!(held.verdict(), "deny");

        let retry = fire("covered", "rm a").reply();
        assert_eq!(retry["permissionDecision"], "deny", "{signal:?}");
        assert!(retry["permissionDecisionReason"].as_str().unwrap().contains("To lift it"));
        assert_eq!(fire(SESSION, "rm b").verdict(), "deny");
        assert_eq!(fire("covered", "ls").reply(), Value::Null);
        assert_eq!(fire("later", "rm a").reply(), Value::Null);
    }
}

#[test]
fn the_next_viewer_shows_what_was_left_and_removing_or_quitting_lifts_it() {
    let sandbox = Sandbox::new();
    let fire = |command| Hook::fire(&sandbox, &call("s", command));
    let suspended = viewer(&sandbox, &["--break", "Bash:rm *", "--break", "Bash:mv *"]);
    suspended.signal(Signal::STOP);
    assert_eq!(fire("ls").reply(), Value::Null);
    drop(suspended);
    assert_eq!(fire("rm a").verdict(), "deny", "the viewer never heard of the session");

    let mut second = viewer(&sandbox, &[]);
    second.wait_for("Still set from a viewer that died: Bash:rm *, Bash:mv *");
    second.steps(&[("B", "Tab picks"), ("\t", "Enter removes it"), ("\r", "‖ 1 breakpoint")]);
    drop(second);
    assert_eq!(fire("rm a").reply(), Value::Null);
    assert_eq!(fire("mv a b").verdict(), "deny");

    let mut third = viewer(&sandbox, &[]);
    third.press("q");
    assert_eq!(third.wait_for_exit(), 0);
    assert_eq!(fire("mv a b").reply(), Value::Null);
}

#[test]
fn a_live_session_without_hooks_is_marked() {
    let sandbox = Sandbox::new();
    let mut script = Script::recent();
    let transcript = script.path_in(&sandbox);
    script.prompt("tidy up").call("ls", "ls").append_to(&transcript);
    let screen = viewer(&sandbox, RM);
    screen.wait_for("breakpoints cannot stop it");
    screen.wait_for("cannot stop 1");
    Hook::fire(&sandbox, &call(SESSION, "ls")).reply();
    screen.wait_until_gone("‖✗");
    screen.wait_until_gone("cannot stop");

    script
        .result("ls", "")
        .reply("Done.")
        .prompt("resumed without hooks")
        .call("pwd", "pwd")
        .append_to(&transcript);
    screen.wait_for("breakpoints cannot stop it");
}

#[test]
fn an_agent_finds_the_viewer_whatever_their_xdg_folders_and_however_long_the_home() {
    for name in ["short".to_owned(), "long".repeat(40)] {
        let sandbox = Sandbox::new();
        let home = sandbox.home().join(name);
        std::fs::create_dir(&home).unwrap();
        let home_setting = format!("HOME={}", home.display());
        let words = [&[&home_setting, BINARY, "--listen", "127.0.0.1:0"], RM].concat();
        let mut screen = Terminal::start_program(&sandbox, "/usr/bin/env", words);
        screen.wait_for("hooks ○");

        let mut command = sandbox.command(["hook"]);
        command
            .env("HOME", &home)
            .env("XDG_RUNTIME_DIR", "/elsewhere")
            .env("XDG_STATE_HOME", "/elsewhere");
        let hook = Hook::start(command, &call("s", "rm a"));
        screen.wait_for_card("$ rm a");
        screen.press("A");
        assert_eq!(hook.verdict(), "allow");
        for name in ["viewer.sock", "1.sock"] {
            if let Ok(socket) = std::fs::read_link(home.join(super::FOLDER).join(name)) {
                std::fs::remove_dir_all(socket.parent().unwrap()).unwrap();
            }
        }
    }
}
