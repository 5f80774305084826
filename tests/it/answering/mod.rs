//! Answering, breakpoints and alerts. Exchanges that were recorded with the real agents are played
//! against the real binary, and the replies that are expected here are ones that those agents
//! accepted.

mod alerts;
mod breakpoints;
mod cards;
mod copilot_cli;
mod daemon;
mod debug_log;
mod eve;
mod gemini_cli;
mod kills;
mod new_agent;
mod opencode_server;
mod plugins;
mod prompts;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};

/// Where the viewer's socket is, in the home.
const FOLDER: &str = ".local/state/spanwatch/hooks";

/// An agent that fires the hooks of a recording.
struct Agent<'a> {
    sandbox: &'a Sandbox,
    payloads: std::vec::IntoIter<Value>,
}

/// A running `spanwatch hook`.
pub struct Hook(pub Child);

fn records(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(fixtures::path(&format!("control/{name}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn viewer(sandbox: &Sandbox, more: &[&str]) -> Terminal {
    let terminal = Terminal::start(sandbox, [&["--listen", "127.0.0.1:0"], more].concat());
    terminal.wait_for("hooks ○");
    terminal
}

impl Terminal {
    /// Waits until the card shows this text, and takes keys.
    pub fn wait_for_card(&self, text: &str) {
        let is_ready = |screen: String| {
            let card =
                screen.rfind("╭ ◆").or(screen.rfind("╭ ‖")).map_or("", |start| &screen[start..]);
            (card.contains(text) && card.contains("J its pane")).then_some(())
        };
        eventually(
            || format!("a card with {text:?} in:\n{}", self.screen()),
            || {
                // Half a frame can show a new card's text above the old card's keys.
                let first = self.screen();
                std::thread::sleep(std::time::Duration::from_millis(50));
                is_ready(first).and(is_ready(self.screen()))
            },
        );
    }

    /// Each step is keys, and the text that shows that they have been taken. Keys that come at once
    /// answer nothing.
    pub fn steps(&mut self, steps: &[(&str, &str)]) {
        for (keys, shown) in steps {
            self.press(keys);
            self.wait_for(shown);
        }
    }

    pub fn deny(&mut self, reason: &str) {
        self.steps(&[("D", "Enter deny"), (reason, &format!("reason: {reason}"))]);
        self.press("\r");
    }
}

impl<'a> Agent<'a> {
    fn new(sandbox: &'a Sandbox, recording: &str) -> Agent<'a> {
        let payloads: Vec<Value> =
            records(recording).iter().filter_map(|it| it.get("payload").cloned()).collect();
        Agent { sandbox, payloads: payloads.into_iter() }
    }

    /// Fires hooks until this event comes with this text. All before it must have no opinion.
    fn play_to(&mut self, event: &str, text: &str) -> Hook {
        loop {
            let payload = self.payloads.next().expect("the recording has it");
            let hook = Hook::fire(self.sandbox, &payload.to_string());
            if payload["hook_event_name"] == event && payload.to_string().contains(text) {
                return hook;
            }
            assert_eq!(hook.reply(), Value::Null, "{payload}");
        }
    }

    fn asks(&mut self, text: &str) -> Hook {
        self.play_to("PermissionRequest", text)
    }

    fn calls(&mut self, text: &str) -> Hook {
        self.play_to("PreToolUse", text)
    }

    /// Leaves out everything before the call with this text.
    fn skip_to(&mut self, text: &str) {
        let rest = self.payloads.by_ref().skip_while(|payload| !payload.to_string().contains(text));
        self.payloads = rest.collect::<Vec<_>>().into_iter();
    }
}

impl Hook {
    pub fn fire(sandbox: &Sandbox, payload: &str) -> Hook {
        Hook::start(sandbox.command(["hook"]), payload)
    }

    fn start(mut command: Command, payload: &str) -> Hook {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(payload.as_bytes()).unwrap();
        Hook(child)
    }

    pub fn is_held(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    /// Null if it printed nothing. Any other exit status, or a word on stderr, would show in the
    /// agent.
    fn printed(mut self) -> Value {
        eventually(|| "the hook to end".into(), || (!self.is_held()).then_some(()));
        let output = self.0.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
        if output.stdout.is_empty() {
            return json!(null);
        }
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn reply(self) -> Value {
        self.printed()["hookSpecificOutput"].clone()
    }

    pub fn decision(self) -> Value {
        let reply = self.reply();
        assert_eq!(reply["hookEventName"], "PermissionRequest");
        reply["decision"].clone()
    }

    pub fn verdict(self) -> Value {
        let reply = self.reply();
        assert_eq!(reply["hookEventName"], "PreToolUse");
        reply["permissionDecision"].clone()
    }
}
