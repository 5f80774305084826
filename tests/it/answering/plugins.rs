//! What our plugin for OpenCode and our extension for pi gave `spanwatch hook` in the real programs.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Hook, records, viewer};
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;

const BREAKPOINT: [&str; 2] = ["--break", "shell:touch *"];

struct Plugin<'a> {
    sandbox: &'a Sandbox,
    records: std::vec::IntoIter<Value>,
    /// The event that a breakpoint holds.
    before_call: &'static str,
}

impl<'a> Plugin<'a> {
    fn new(sandbox: &'a Sandbox, recording: &str) -> Plugin<'a> {
        let before_call = if recording.starts_with("pi") { "tool_call" } else { "execute.before" };
        Plugin { sandbox, records: records(recording).into_iter(), before_call }
    }

    /// Leaves out the events that a viewer would have to answer before the breakpoint's.
    fn without_prompts(mut self) -> Plugin<'a> {
        let is_prompt = |record: &Value| record["payload"]["type"].to_string().contains(".asked");
        let records: Vec<Value> = self.records.filter(|record| !is_prompt(record)).collect();
        self.records = records.into_iter();
        self
    }

    fn calls(&mut self, text: &str) -> Hook {
        self.play_to(self.before_call, text)
    }

    /// Runs the hook until this event comes with this text. It must have no opinion before.
    fn play_to(&mut self, event: &str, text: &str) -> Hook {
        loop {
            let (hook, payload) = self.fire_next();
            if payload["type"] == event && payload.to_string().contains(text) {
                return hook;
            }
            assert_eq!(hook.printed(), Value::Null, "{payload}");
        }
    }

    fn fire_next(&mut self) -> (Hook, Value) {
        let record = self.records.next().expect("the recording has it");
        let command = self.sandbox.command(["hook", "--agent", record["agent"].as_str().unwrap()]);
        (Hook::start(command, &record["payload"].to_string()), record["payload"].clone())
    }

    /// Denies the first call that the breakpoint stops, and edits the second. They have one id.
    fn deny_and_edit(&mut self, screen: &mut Terminal) {
        let hook = self.calls("touch stopped");
        screen.wait_for_card("$ touch stopped");
        screen.deny("Not now");
        assert_eq!(hook.printed(), json!({"deny": "Not now"}));

        let hook = self.calls("touch edited");
        screen.wait_for_card("$ touch edited");
        screen.wait_for("touch stopped · breakpoint denied");
        screen.steps(&[("I", "keep the change"), ("2", "$ touch edited2"), ("\r", ", edited")]);
        screen.press("A");
        assert_eq!(hook.printed(), json!({"input": {"command": "touch edited2"}}));
    }
}

#[test]
fn opencode_1_is_answered_and_stopped() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &BREAKPOINT);
    let mut plugin = Plugin::new(&sandbox, "opencode-1-plugin");
    let is_sent = |reply: Value, kind: &str, body: Value| {
        let url = reply["answer"]["url"].as_str().unwrap();
        assert!(url.starts_with(kind) && url.ends_with("/reply"), "{url}");
        assert_eq!(reply["answer"]["body"], body);
    };

    let hook = plugin.play_to("permission.asked", "rm -rf build");
    screen.wait_for_card("allow bash rm *, sleep *");
    screen.press("A");
    is_sent(hook.printed(), "/permission/per_", json!({"reply": "once"}));

    let hook = plugin.play_to("question.asked", "Which format next?");
    screen.wait_for_card("Which format next?");
    screen.steps(&[("A", "▸ 1. wheel"), ("2", "▸ 2. sdist")]);
    screen.press("\r");
    is_sent(hook.printed(), "/question/que_", json!({"answers": [["sdist"]]}));

    let hook = plugin.play_to("permission.asked", "rm -rf docs");
    screen.wait_for_card("$ rm -rf docs");
    screen.deny("Keep the docs");
    is_sent(
        hook.printed(),
        "/permission/per_",
        json!({"reply": "reject", "message": "Keep the docs"}),
    );

    plugin.deny_and_edit(&mut screen);
}

#[test]
fn a_prompt_that_is_answered_in_opencode_closes_here() {
    let sandbox = Sandbox::new();
    let screen = viewer(&sandbox, &[]);
    let mut plugin = Plugin::new(&sandbox, "opencode-1-plugin");
    let hook = plugin.play_to("permission.asked", "rm -rf build");
    screen.wait_for_card("$ rm -rf build");
    assert_eq!(plugin.play_to("permission.replied", "").printed(), Value::Null);
    screen.wait_for("approved");
    assert_eq!(hook.printed(), Value::Null);
}

#[test]
fn opencode_2_in_a_server_of_its_own_is_answered_and_stopped() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &BREAKPOINT);
    let mut plugin = Plugin::new(&sandbox, "opencode-2-plugin");
    let hook = plugin.play_to("permission.asked", "rm -rf build");
    screen.wait_for_card("$ rm -rf build");
    assert!(!screen.screen().contains("for session"), "OpenCode 2 would save that");
    screen.press("A");
    let answer = hook.printed()["answer"].take();
    assert_eq!(answer["decision"], "once");
    assert!(answer["sessionID"].to_string().contains("ses_"), "{answer}");
    assert!(answer["requestID"].to_string().contains("per_"), "{answer}");

    let hook = plugin.play_to("permission.asked", "rm -rf docs");
    screen.wait_for_card("$ rm -rf docs");
    screen.deny("Keep the docs");
    let answer = hook.printed()["answer"].take();
    assert_eq!([&answer["decision"], &answer["message"]], ["reject", "Keep the docs"]);

    plugin.deny_and_edit(&mut screen);
}

#[test]
fn pi_shows_its_dialogs_and_is_stopped() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &BREAKPOINT);
    let mut extension = Plugin::new(&sandbox, "pi-extension");
    assert_eq!(extension.play_to("ui_prompt_start", "rm -rf build").printed(), Value::Null);
    screen.wait_for("WAITING FOR YOU");
    screen.wait_for("pi takes no answer to an extension's dialog");
    assert_eq!(extension.play_to("ui_prompt_end", "").printed(), Value::Null);
    screen.wait_until_gone("WAITING FOR YOU");
    extension.deny_and_edit(&mut screen);
}

#[test]
fn a_stopped_call_and_its_retry_are_denied_when_the_viewer_dies() {
    for recording in ["opencode-2-plugin", "pi-extension"] {
        let sandbox = Sandbox::new();
        let screen = viewer(&sandbox, &BREAKPOINT);
        let mut plugin = Plugin::new(&sandbox, recording).without_prompts();

        let hook = plugin.calls("touch stopped");
        screen.wait_for_card("$ touch stopped");
        screen.signal(Signal::KILL);
        for reply in [hook.printed(), plugin.calls("touch edited").printed()] {
            assert!(reply["deny"].as_str().unwrap().contains("To lift it"), "{recording}");
        }
    }
}

#[test]
fn a_prompt_that_its_answer_has_overtaken_is_not_held() {
    let sandbox = Sandbox::new();
    let screen = viewer(&sandbox, &[]);
    let mut plugin = Plugin::new(&sandbox, "opencode-1-plugin");
    assert_eq!(plugin.calls("rm -rf build").printed(), Value::Null);
    plugin.records.as_mut_slice().swap(0, 1);
    assert_eq!(plugin.play_to("permission.asked", "rm -rf build").printed(), Value::Null);
    screen.wait_for("approved");
}

#[test]
fn a_stopped_call_that_opencode_gives_up_loses_its_card() {
    for (recording, idle) in [
        ("opencode-1-plugin", "session.idle"),
        ("opencode-2-plugin", "session.execution.interrupted"),
    ] {
        let sandbox = Sandbox::new();
        let screen = viewer(&sandbox, &["--break", "shell:touch escaped"]);
        let mut plugin = Plugin::new(&sandbox, recording).without_prompts();
        let hook = plugin.calls("touch escaped");
        screen.wait_for_card("$ touch escaped");
        assert_eq!(plugin.play_to(idle, "").printed(), Value::Null);
        assert!(hook.printed()["deny"].is_string(), "{recording}");
        screen.wait_until_gone("stopped before");
    }
}

#[test]
fn a_subagents_call_stops_in_its_parents_session() {
    for recording in ["opencode-1-subagents", "opencode-2-subagents", "pi-subagents"] {
        let sandbox = Sandbox::new();
        let mut screen = viewer(&sandbox, &["--break", "shell:python3 *"]);
        let hook = Plugin::new(&sandbox, recording).calls("test_calc.py");
        screen.wait_for_card("test_calc.py");
        screen.deny("Not now");
        assert_eq!(hook.printed(), json!({"deny": "Not now"}));

        let summary = sandbox.summary(&[fixtures::path(&format!("control/{recording}.jsonl"))]);
        assert_eq!(summary["sessions"].as_array().unwrap().len(), 1, "{recording}");
    }
}

#[test]
fn pi_starts_no_subagent_that_a_breakpoint_could_not_stop() {
    let sandbox = Sandbox::new();
    let _screen = viewer(&sandbox, &BREAKPOINT);
    let mut payloads = records("pi-subagents").into_iter().map(|mut it| it["payload"].take());
    let delegation = payloads.find(|payload| payload["type"] == "tool_call").unwrap();
    let mut command = sandbox.command(["hook", "--agent", "pi"]);
    command.env("SPANWATCH_PI_NO_SUBAGENTS", "1");
    let reply = Hook::start(command, &delegation.to_string()).printed();
    assert!(reply["deny"].as_str().unwrap().contains("spanwatch setup pi"));
}
