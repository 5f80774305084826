//! Copilot CLI's hooks, as 1.0.102 fired them. It accepted each reply that is expected here.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Hook, records, viewer};
use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::Terminal;

/// Copilot in a terminal, with the hooks that `setup` wrote.
struct Copilot {
    sandbox: Sandbox,
    records: std::vec::IntoIter<Value>,
    session: String,
}

impl Copilot {
    fn new() -> Copilot {
        Copilot::playing("copilot-cli-hooks")
    }

    fn playing(recording: &str) -> Copilot {
        let sandbox = Sandbox::new();
        assert!(sandbox.run(["setup", "copilot", "--yes"]).status.success());
        let records = records(recording);
        let session = records[0]["payload"]["sessionId"].as_str().unwrap().to_owned();
        let copilot = Copilot { sandbox, records: records.into_iter(), session };
        copilot.write_events(&[]);
        copilot
    }

    fn write_events(&self, events: &[(&str, Value)]) {
        let start = ("session.start", json!({"sessionId": self.session}));
        let now = jiff::Timestamp::now().to_string();
        let mut text = String::new();
        for (id, (kind, data)) in [&start].into_iter().chain(events).enumerate() {
            let id = id.to_string();
            let event =
                json!({"type": kind, "data": data, "id": id, "timestamp": now, "parentId": null});
            text += &format!("{event}\n");
        }
        self.sandbox.write(&format!(".copilot/session-state/{}/events.jsonl", self.session), &text);
    }

    fn command(&self, event: &str) -> Option<Command> {
        let file = self.sandbox.home().join(".copilot/hooks/spanwatch.json");
        let hooks: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let command = hooks["hooks"][event][0]["bash"].as_str()?;
        Some(self.sandbox.program("/bin/sh", ["-c", command]))
    }

    /// Fires hooks until this event comes with this text. All before it must have no opinion.
    fn play_to(&mut self, event: &str, text: &str) -> Hook {
        loop {
            let record = self.records.next().expect("the recording has it");
            let Some(command) = self.command(record["event"].as_str().unwrap()) else { continue };
            let payload = record["payload"].to_string();
            let hook = Hook::start(command, &payload);
            if record["event"] == event && payload.contains(text) {
                return hook;
            }
            assert_eq!(hook.printed(), Value::Null, "{payload}");
        }
    }

    /// Whether a request is held, when Copilot was started with these flags.
    fn holds(&self, screen: &mut Terminal, flags: &[&str], tool: &str, command: &str) -> bool {
        let payload = json!({
            "hookName": "permissionRequest",
            "sessionId": self.session,
            "cwd": "/home/dev/project",
            "toolName": tool,
            "toolInput": {"command": command},
        });
        self.holds_payload(screen, flags, &payload)
    }

    fn holds_payload(&self, screen: &mut Terminal, flags: &[&str], payload: &Value) -> bool {
        // The shell stays, and stands for Copilot.
        let script = format!("'{BINARY}' hook --agent copilot-cli; :");
        let parent = self.sandbox.program("/bin/sh", [&["-c", &script, "copilot"], flags].concat());
        let mut hook = Hook::start(parent, &payload.to_string());
        let is_held = crate::terminal::eventually(
            || "the hook to end or be shown".into(),
            || {
                if screen.screen().contains("H hand back") {
                    return Some(true);
                }
                (!hook.is_held()).then_some(false)
            },
        );
        if is_held {
            screen.wait_for_card("hand back");
            screen.press("H");
            screen.wait_until_gone("H hand back");
        }
        assert_eq!(hook.printed(), Value::Null);
        is_held
    }
}

#[test]
fn a_command_and_an_edit_are_answered_and_calls_stop_at_a_breakpoint() {
    let mut copilot = Copilot::new();
    let mut screen = viewer(&copilot.sandbox, &["--break", "Bash:touch *"]);

    // The request for `ls docs` comes first, and is not held.
    let hook = copilot.play_to("permissionRequest", "rm -rf build");
    screen.wait_for_card("$ rm -rf build");
    screen.press("A");
    assert_eq!(hook.printed(), json!({"behavior": "allow"}));

    let hook = copilot.play_to("permissionRequest", "n.txt");
    screen.wait_for_card("+hi");
    screen.wait_for("◆ create n.txt");
    screen.deny("Not that file.");
    assert_eq!(hook.printed(), json!({"behavior": "deny", "message": "Not that file."}));

    let hook = copilot.play_to("preToolUse", "touch stopped");
    screen.wait_for_card("$ touch stopped");
    screen.deny("No.");
    let denial = json!({"permissionDecision": "deny", "permissionDecisionReason": "No."});
    assert_eq!(hook.printed(), denial);

    let hook = copilot.play_to("preToolUse", "touch again");
    screen.wait_for_card("$ touch again");
    screen.steps(&[("I", "keep the change"), ("2", "touch again2"), ("\r", "edited")]);
    screen.wait_for_card("$ touch again2");
    screen.press("A");
    let edited = json!({"command": "touch again2", "description": "Run a command"});
    assert_eq!(hook.printed(), json!({"modifiedArgs": edited}), "it grants nothing");

    let hook = copilot.play_to("permissionRequest", "touch again2");
    screen.wait_for_card("asks: bash");
    screen.wait_for("◆ blocked on user");
    screen.press("H");
    assert_eq!(hook.printed(), Value::Null);

    let hook = copilot.play_to("preToolUse", "touch dead");
    screen.wait_for_card("$ touch dead");
    screen.signal(Signal::KILL);
    assert_eq!(hook.printed()["permissionDecision"], "deny");
}

#[test]
fn questions_are_answered_through_a_denial_or_handed_back() {
    let mut copilot = Copilot::playing("copilot-cli-questions");
    let mut screen = viewer(&copilot.sandbox, &[]);
    let reason = |hook: Hook| {
        let reply = hook.printed();
        assert_eq!(reply["permissionDecision"], "deny");
        reply["permissionDecisionReason"].as_str().unwrap().to_owned()
    };

    let hook = copilot.play_to("preToolUse", "Which format next?");
    screen.wait_for_card("2. sdist");
    screen.steps(&[("A", "▸ 1. wheel"), ("2", "▸ 2. sdist")]);
    screen.press("\r");
    assert!(reason(hook).ends_with("do not ask again:\nchoice: sdist"));

    let hook = copilot.play_to("preToolUse", "Which index?");
    screen.wait_for_card("Which index?");
    screen.press("H");
    assert_eq!(hook.printed(), Value::Null);

    let hook = copilot.play_to("preToolUse", "Release details");
    screen.wait_for_card("Sign it");
    screen.steps(&[("A", "▸ 1."), ("v1", "▸ 1. v1"), ("\r", "▸ 1. yes"), ("2", "▸ 2. no")]);
    screen.press("\r");
    assert!(reason(hook).ends_with("\nname: v1\nsign: false"));

    let hook = copilot.play_to("preToolUse", "Publish now?");
    screen.wait_for_card("Publish now?");
    screen.deny("Ask later");
    assert_eq!(reason(hook), "Ask later");
}

#[test]
fn a_question_is_held_only_where_copilot_would_show_it() {
    let copilot = Copilot::playing("copilot-cli-questions");
    let mut screen = viewer(&copilot.sandbox, &[]);
    let question = &records("copilot-cli-questions")[1]["payload"];
    assert!(copilot.holds_payload(&mut screen, &["--yolo"], question));
    assert!(!copilot.holds_payload(&mut screen, &["-p"], question));
    copilot.write_events(&[("session.mode_changed", json!({"newMode": "plan"}))]);
    assert!(copilot.holds_payload(&mut screen, &[], question));
    copilot.write_events(&[("session.mode_changed", json!({"newMode": "autopilot"}))]);
    assert!(!copilot.holds_payload(&mut screen, &[], question));
}

#[test]
fn a_question_stops_at_a_breakpoint() {
    let mut copilot = Copilot::playing("copilot-cli-questions");
    let mut screen = viewer(&copilot.sandbox, &["--break", "question"]);
    let hook = copilot.play_to("preToolUse", "Which format next?");
    screen.wait_for_card("stopped before ask_user");
    screen.press("C");
    assert_eq!(hook.printed(), Value::Null);
}

#[test]
fn a_request_that_its_flags_or_a_harmless_command_settle_is_not_held() {
    let copilot = Copilot::new();
    let mut screen = viewer(&copilot.sandbox, &[]);
    let mut holds =
        |flags: &[&str], tool, command| copilot.holds(&mut screen, flags, tool, command);

    for command in ["ls -l | wc -l", "git -C a log; gh pr view 1", "cd a && sed -n 1p b"] {
        assert!(!holds(&[], "bash", command), "{command}");
    }
    for flag in ["--yolo", "--allow-all-tools", "-p", "--deny-tool=shell(x)", "--allow-tool=shell"]
    {
        assert!(!holds(&[flag], "bash", "rm x"), "{flag}");
    }
    let allowed = ["--allow-tool", "shell(git push),write", "shell(npm:*)"];
    assert!(!holds(&allowed, "bash", "npm test && git push origin"));
    assert!(!holds(&allowed, "edit", "") && !holds(&[], "tracker/create", ""));
    assert!(holds(&allowed, "bash", "ls && git commit"));
}

#[test]
fn a_request_that_an_approval_a_mode_or_a_rule_settles_is_not_held() {
    let copilot = Copilot::new();
    let mut screen = viewer(&copilot.sandbox, &[]);
    let mut holds = |command| copilot.holds(&mut screen, &[], "bash", command);
    let approval = |command| json!({"kind": "commands", "commandIdentifiers": [command]});

    let saved = json!({"locations": {
        "/home/dev/project": {"tool_approvals": [approval("touch")]},
        "/home/dev/other": {"tool_approvals": [approval("rm")]},
    }});
    copilot.sandbox.write(".copilot/permissions-config.json", &saved.to_string());
    let result = json!({"result": {"kind": "approved-for-session", "approval": approval("make")}});
    copilot.write_events(&[("permission.completed", result)]);
    assert!(!holds("touch a && make"));

    let allow_all = |is_on| ("session.permissions_changed", json!({"allowAllPermissions": is_on}));
    copilot.write_events(&[allow_all(true)]);
    assert!(!holds("rm x"));
    copilot.write_events(&[("session.mode_changed", json!({"newMode": "autopilot"}))]);
    assert!(!holds("rm x"));
    copilot.write_events(&[allow_all(true), allow_all(false)]);
    assert!(holds("rm x"));

    for settings in [r#"{"defaultPermissionMode": "allow-all"}"#, r#"{"deniedUrls": ["a.test"]}"#] {
        copilot.sandbox.write(".copilot/settings.json", settings);
        assert!(!holds("rm x"), "{settings}");
    }
}
