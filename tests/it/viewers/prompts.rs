//! Prompts, breakpoints and alerts with more than one viewer.

use super::*;
use crate::answering::viewer;

const RM: &[&str] = &["--break", "Bash:rm *"];

#[test]
fn every_viewer_shows_a_prompt_and_any_can_answer_it() {
    let sandbox = Sandbox::new();
    let (mut first, mut second) = (viewer(&sandbox, &[]), viewer(&sandbox, &[]));
    let hook = ask(&sandbox, "touch one");
    first.wait_for_card("$ touch one");
    second.wait_for_card("$ touch one");
    second.press("A");
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
    first.wait_for("approved");

    let hook = ask(&sandbox, "touch two");
    first.wait_for_card("$ touch two");
    first.deny("No.");
    assert_eq!(hook.decision()["behavior"], "deny");
    second.wait_for("denied");

    let hook = ask(&sandbox, "touch three");
    second.wait_for_card("$ touch three");
    second.press("H");
    assert_eq!(hook.reply(), Value::Null, "one viewer hands it back for all");
}

#[test]
fn a_viewer_that_opens_later_is_asked_and_its_answer_outlives_the_keeper() {
    let sandbox = Sandbox::new();
    let mut first = viewer(&sandbox, &[]);
    let mut hook = ask(&sandbox, "touch one");
    first.wait_for_card("$ touch one");
    let mut popup = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    popup.wait_for_card("$ touch one");
    first.kill();
    assert!(hook.is_held());
    popup.deny("No.");
    assert_eq!(hook.decision()["behavior"], "deny");
    let session = wait_for_outcomes(&sandbox, &["denied"]);
    assert_eq!(session["tool_calls"][0]["status"], "rejected");
}

#[test]
fn of_two_answers_one_counts_and_the_other_viewer_is_told() {
    let sandbox = Sandbox::new();
    let (mut allowing, mut denying) = (viewer(&sandbox, &[]), viewer(&sandbox, &[]));
    let hook = ask(&sandbox, "touch one");
    allowing.wait_for_card("$ touch one");
    denying.wait_for_card("$ touch one");
    // The hook reads neither answer until both have been given.
    let pid = Pid::from_child(&hook.0);
    kill_process(pid, Signal::STOP).unwrap();
    allowing.press("A");
    denying.deny("No.");
    allowing.wait_for("on its way");
    denying.wait_for("on its way");
    kill_process(pid, Signal::CONT).unwrap();

    let is_allowed = hook.decision()["behavior"] == "allow";
    let (winner, loser) = if is_allowed { (allowing, denying) } else { (denying, allowing) };
    loser.wait_for("Another viewer answered first");
    wait_for_outcomes(&sandbox, &[if is_allowed { "approved" } else { "denied" }]);
    assert!(!winner.raw().contains("not delivered"));
}

#[test]
fn a_suspended_viewer_keeps_no_other_from_answering() {
    let sandbox = Sandbox::new();
    let (mut first, second) = (viewer(&sandbox, &[]), viewer(&sandbox, &[]));
    second.signal(Signal::STOP);
    let hook = ask(&sandbox, "touch one");
    first.wait_for_card("$ touch one");
    first.press("A");
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
    second.signal(Signal::CONT);
    second.wait_for("approved");
    assert!(!second.raw().contains("J its pane"));
}

#[test]
fn a_prompt_that_a_suspended_keeper_keeps_from_being_shown_is_handed_back() {
    let sandbox = Sandbox::new();
    let (keeper, _second) = (viewer(&sandbox, RM), viewer(&sandbox, &[]));
    keeper.signal(Signal::STOP);
    assert_eq!(call(&sandbox, "rm a").verdict(), "ask");
}

#[test]
fn a_stopped_call_whose_hook_is_killed_is_settled() {
    let sandbox = Sandbox::new();
    let (first, second) = (viewer(&sandbox, RM), viewer(&sandbox, &[]));
    let mut hook = call(&sandbox, "rm a");
    first.wait_for_card("$ rm a");
    second.wait_for_card("$ rm a");
    hook.0.kill().unwrap();
    first.wait_for("unanswered");
    second.wait_for("unanswered");
}

#[test]
fn breakpoints_are_shared_and_lifted_when_the_last_viewer_quits() {
    let sandbox = Sandbox::new();
    let (mut first, mut second) = (viewer(&sandbox, RM), viewer(&sandbox, &["--break", "Edit"]));
    first.wait_for("‖ 2 breakpoints");
    first.steps(&[("B", "break at:"), ("Bash:mv *\r", "‖ 3 breakpoints")]);
    second.wait_for("‖ 3 breakpoints");
    assert!(!second.raw().contains("Still set"));

    first.wait_until_gone("break at:");
    first.press("\x03");
    assert_eq!(first.wait_for_exit(), 0);
    let hook = call(&sandbox, "mv a b");
    second.wait_for_card("$ mv a b");
    second.press("q");
    assert_eq!(hook.verdict(), "ask");
    assert_eq!(second.wait_for_exit(), 0);
    assert_eq!(call(&sandbox, "rm a").reply(), Value::Null);
}

#[test]
fn an_alert_comes_from_one_viewer() {
    let sandbox = Sandbox::new();
    let (mut first, mut second) = (viewer(&sandbox, &[]), viewer(&sandbox, &[]));
    let mut hook = ask(&sandbox, "touch one");
    first.wait_for_card("$ touch one");
    second.wait_for_card("$ touch one");
    if second.raw().contains('\x07') {
        std::mem::swap(&mut first, &mut second);
    }
    assert!(first.raw().contains('\x07') && !second.raw().contains('\x07'));

    hook.0.kill().unwrap();
    first.kill();
    let other =
        json!({"session_id": "other", "tool_name": "Bash", "tool_input": {"command": "ls"}});
    let _hook = fire(&sandbox, "PermissionRequest", other);
    eventually(|| second.screen(), || second.raw().contains('\x07').then_some(()));
}

#[test]
fn a_call_that_was_edited_is_found_as_it_ran() {
    let (sandbox, mut script) = (Sandbox::new(), crate::script::Script::recent());
    script.prompt("make a file").call("toolu_touch_one", "touch one").save_in(&sandbox);
    let mut screen = crate::answering::viewer(&sandbox, &[]);
    let hook = ask(&sandbox, "touch one");
    screen.wait_for_card("$ touch one");
    screen.steps(&[("I", "keep the change"), (".new", "$ touch one.new"), ("\r", "Bash, edited")]);
    screen.press("A");
    hook.decision();
    screen.wait_for("touch one.new · edited");
    assert!(sandbox.run(["search", r"one\.new"]).status.success());
}
