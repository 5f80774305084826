//! Gemini CLI's hooks, as 0.72.0 fired them. It accepted each reply that is expected here.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Hook, records, viewer};
use crate::sandbox::Sandbox;

/// Gemini CLI, with the hooks that `setup` wrote.
struct Gemini {
    sandbox: Sandbox,
    settings: Value,
    records: std::vec::IntoIter<Value>,
}

impl Gemini {
    fn new() -> Gemini {
        let sandbox = Sandbox::new();
        assert!(sandbox.run(["setup", "gemini", "--yes"]).status.success());
        let settings = std::fs::read(sandbox.home().join(".gemini/settings.json")).unwrap();
        let settings = serde_json::from_slice(&settings).unwrap();
        Gemini { sandbox, settings, records: records("gemini-cli-hooks").into_iter() }
    }

    /// Fires hooks until this event comes with this text. All before it must have no opinion.
    fn play_to(&mut self, event: &str, text: &str) -> Hook {
        loop {
            let record = self.records.next().expect("the recording has it");
            let entry = &self.settings["hooks"][record["event"].as_str().unwrap()][0];
            let Some(command) = entry["hooks"][0]["command"].as_str() else { continue };
            let payload = record["payload"].to_string();
            let hook = Hook::start(self.sandbox.program("/bin/sh", ["-c", command]), &payload);
            if record["event"] == event && payload.contains(text) {
                return hook;
            }
            assert_eq!(hook.printed(), Value::Null, "{payload}");
        }
    }
}

#[test]
fn a_dialog_shows_why_it_takes_no_answer_and_calls_stop_at_a_breakpoint() {
    let mut gemini = Gemini::new();
    let mut screen = viewer(&gemini.sandbox, &["--break", "Bash:touch *"]);

    assert_eq!(gemini.play_to("Notification", "rm -rf build").printed(), Value::Null);
    screen.wait_for("WAITING FOR YOU");
    screen.wait_for("takes no answer from a hook");
    assert_eq!(gemini.play_to("Notification", "n.txt").printed(), Value::Null);
    screen.wait_for("◆ Write n.txt");

    let hook = gemini.play_to("BeforeTool", "touch stopped");
    screen.wait_for_card("$ touch stopped");
    screen.deny("No.");
    assert_eq!(hook.printed(), json!({"decision": "deny", "reason": "No."}));

    let hook = gemini.play_to("BeforeTool", "touch again");
    screen.wait_for_card("$ touch again");
    screen.steps(&[("I", "keep the change"), ("2", "touch again2"), ("\r", "edited")]);
    screen.wait_for_card("$ touch again2");
    screen.press("A");
    let output = json!({"hookEventName": "BeforeTool", "tool_input": {"command": "touch again2"}});
    assert_eq!(hook.printed(), json!({"hookSpecificOutput": output}));
    assert_eq!(gemini.play_to("Notification", "touch again2").printed(), Value::Null);
    screen.wait_for("◆ blocked on user");

    let hook = gemini.play_to("BeforeTool", "touch dead");
    screen.wait_for_card("$ touch dead");
    screen.signal(Signal::KILL);
    assert_eq!(hook.printed()["decision"], "deny");
}

#[test]
fn a_stopped_call_that_esc_has_cancelled_loses_its_card() {
    let mut gemini = Gemini::new();
    let screen = viewer(&gemini.sandbox, &["--break", "Bash:touch *"]);
    let first = records("gemini-cli-hooks").remove(0);
    let hook = gemini.play_to("BeforeTool", "touch stopped");
    let asked = jiff::Timestamp::now().to_string();
    screen.wait_for_card("$ touch stopped");

    let header = json!({"sessionId": first["payload"]["session_id"], "projectHash": "0"});
    let call = json!({
        "id": "call", "name": "run_shell_command", "args": {"command": "touch stopped"},
        "status": "cancelled", "timestamp": jiff::Timestamp::now().to_string(),
    });
    let reply = json!({"id": "reply", "type": "gemini", "timestamp": asked, "toolCalls": [call]});
    gemini
        .sandbox
        .write(".gemini/tmp/project/chats/session-a.jsonl", &format!("{header}\n{reply}\n"));
    assert_eq!(hook.printed()["decision"], "deny");
    screen.wait_until_gone("stopped before");
}
