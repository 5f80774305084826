//! Stopping, stepping, and what becomes of a stopped call when nobody lets it go.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Agent, Hook, viewer};
use crate::sandbox::Sandbox;

const AUTO_MODE: &str = "claude-code-auto-mode";
const RM: &[&str] = &["--break", "Bash:rm *"];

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
    screen.steps(&[("I", "keep the change"), ("2", "$ touch b2"), ("\r", "edited"), ("C", "only be allowed once")]);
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
    assert_eq!(Agent::new(&sandbox, AUTO_MODE).calls("rm a").reply(), Value::Null, "its breakpoints went with it");
}

#[test]
fn continuing_grants_nothing_and_a_suspended_viewer_fails_closed() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, RM), Agent::new(&sandbox, "claude-code-suspended"));
    let hook = agent.calls("rm old.log");
    screen.wait_for_card("stopped before Bash");
    screen.press("C");
    assert_eq!(hook.reply(), Value::Null);
    let hook = agent.asks("rm old.log");
    screen.wait_for_card("asks: Bash");
    screen.steps(&[("A", "blocked on user approved")]);
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));

    screen.signal(Signal::STOP);
    assert_eq!(agent.calls("rm z").verdict(), "ask");
    assert_eq!(agent.calls("echo hi").reply(), Value::Null);
    screen.signal(Signal::CONT);
    screen.wait_for("breakpoint unanswered");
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

    screen.steps(&[("B", "Tab picks"), ("\t", "Enter removes it"), ("\r", "Breakpoint removed"), ("P", "‖ stepping")]);
    let hook = agent.calls("rm a");
    screen.wait_for_card("stopped by  pause");
    screen.press("H");
    assert_eq!(hook.verdict(), "ask");

    let hook = agent.calls("touch b");
    screen.wait_for_card("$ touch b");
    screen.steps(&[("q", "Save it?")]);
    screen.press("n");
    assert_eq!(hook.verdict(), "ask");
}

#[test]
fn where_there_is_no_dialog_a_released_call_is_denied() {
    let sandbox = Sandbox::new();
    let (screen, mut codex) = (viewer(&sandbox, &["--break", "Bash"]), Agent::new(&sandbox, "codex-hooks"));
    codex.skip_to("echo last");
    let stopped = codex.calls("echo last");
    // Half a surrogate pair is not valid JSON to every parser, and must not get a call past a breakpoint.
    let unchecked = r#"{"session_id":"s","hook_event_name":"PreToolUse","permission_mode":"bypassPermissions",
        "tool_name":"Bash","tool_use_id":"t","tool_input":{"command":"echo \ud83d"}}"#;
    let bypassing = Hook::fire(&sandbox, unchecked);
    screen.wait_for("2 waiting");
    screen.signal(Signal::KILL);
    assert_eq!([stopped.verdict(), bypassing.verdict()], ["deny", "deny"]);
}
