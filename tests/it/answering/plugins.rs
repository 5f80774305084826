//! What our plugin for OpenCode and our extension for pi gave `spanwatch hook` in the real programs.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Hook, records, viewer};
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;

const BREAKPOINT: [&str; 2] = ["--break", "shell:touch *"];

struct Plugin<'a> {
    sandbox: &'a Sandbox,
    records: std::vec::IntoIter<Value>,
}

impl<'a> Plugin<'a> {
    fn new(sandbox: &'a Sandbox, recording: &str) -> Plugin<'a> {
        Plugin { sandbox, records: records(recording).into_iter() }
    }

    /// Runs the hook until this event comes with this text. It must have no opinion before.
    fn play_to(&mut self, event: &str, text: &str) -> Hook {
        loop {
            let (hook, payload) = self.fire_next();
            if payload["event"] == event && payload.to_string().contains(text) {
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

    /// Denies the first call that the breakpoint stops, and edits the second.
    fn deny_and_edit(&mut self, screen: &mut Terminal) {
        let hook = self.play_to("call", "touch stopped");
        screen.wait_for_card("$ touch stopped");
        screen.deny("Not now");
        assert_eq!(hook.printed(), json!({"deny": "Not now"}));

        let hook = self.play_to("call", "touch edited");
        screen.wait_for_card("$ touch edited");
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
        let url = reply["url"].as_str().unwrap();
        assert!(url.starts_with(kind) && url.ends_with("/reply"), "{url}");
        assert_eq!(reply["body"], body);
    };

    let hook = plugin.play_to("ask", "rm -rf build");
    screen.wait_for_card("allow bash rm *, sleep *");
    screen.press("A");
    is_sent(hook.printed(), "/permission/per_", json!({"reply": "once"}));

    let hook = plugin.play_to("ask", "Which format next?");
    screen.wait_for_card("Which format next?");
    screen.steps(&[("A", "▸ 1. wheel"), ("2", "▸ 2. sdist")]);
    screen.press("\r");
    is_sent(hook.printed(), "/question/que_", json!({"answers": [["sdist"]]}));

    let hook = plugin.play_to("ask", "rm -rf docs");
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
    let hook = plugin.play_to("ask", "rm -rf build");
    screen.wait_for_card("$ rm -rf build");
    assert_eq!(plugin.play_to("answered", "").printed(), Value::Null);
    screen.wait_for("approved");
    assert_eq!(hook.printed(), Value::Null);
}

#[test]
fn opencode_2_in_a_server_of_its_own_is_answered_and_stopped() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &BREAKPOINT);
    let mut plugin = Plugin::new(&sandbox, "opencode-2-plugin");
    let hook = plugin.play_to("ask", "rm -rf build");
    screen.wait_for_card("$ rm -rf build");
    assert!(!screen.screen().contains("for session"), "OpenCode 2 would save that");
    screen.press("A");
    assert_eq!(hook.printed(), json!({"body": {"decision": "once"}}));
    plugin.deny_and_edit(&mut screen);
}

#[test]
fn pi_shows_its_dialogs_and_is_stopped() {
    let sandbox = Sandbox::new();
    let mut screen = viewer(&sandbox, &BREAKPOINT);
    let mut extension = Plugin::new(&sandbox, "pi-extension");
    assert_eq!(extension.play_to("dialog", "rm -rf build").printed(), Value::Null);
    screen.wait_for("WAITING FOR YOU");
    screen.wait_for("pi takes no answer to an extension's dialog");
    assert_eq!(extension.play_to("dialog closed", "").printed(), Value::Null);
    screen.wait_until_gone("WAITING FOR YOU");
    extension.deny_and_edit(&mut screen);
}

#[test]
fn a_stopped_call_and_its_retry_are_denied_when_the_viewer_dies() {
    for recording in ["opencode-2-plugin", "pi-extension"] {
        let sandbox = Sandbox::new();
        let screen = viewer(&sandbox, &BREAKPOINT);
        let mut plugin = Plugin::new(&sandbox, recording);
        let records = plugin.records.filter(|record| record["payload"]["event"] == "call");
        plugin.records = records.collect::<Vec<_>>().into_iter();

        let hook = plugin.play_to("call", "touch stopped");
        screen.wait_for_card("$ touch stopped");
        screen.signal(Signal::KILL);
        for reply in [hook.printed(), plugin.fire_next().0.printed()] {
            assert!(reply["deny"].as_str().unwrap().contains("To lift it"), "{recording}");
        }
    }
}
