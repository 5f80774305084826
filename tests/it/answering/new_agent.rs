//! An agent that is one folder and one line of a registry: `examples/parrot`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::Hook;
use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::Terminal;

/// `cargo test` builds the examples beside the binary.
fn program() -> String {
    let path = Path::new(BINARY).with_file_name("examples/parrot");
    assert!(path.exists(), "run `cargo build --examples` first");
    path.display().to_string()
}

fn output(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.program(program(), args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs the hook's command as the settings have it.
fn hook(sandbox: &Sandbox, settings: &Value, event: &str) -> Command {
    let command = settings["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap();
    sandbox.program("/bin/sh", ["-c", command])
}

#[test]
fn a_made_up_agent_is_read_wired_and_answered() {
    let sandbox = Sandbox::new();
    let at = jiff::Timestamp::now().to_string();
    let prompt = json!({"chat": "c", "id": "1", "at": at, "heard": "Polly wants a cracker"});
    let mut call =
        json!({"chat": "c", "id": "2", "at": at, "tool": "peck", "args": {"command": "rm seed"}});
    let chat = sandbox.write(".parrot/chats/c.jsonl", &format!("{prompt}\n{call}\n"));

    let summary = output(&sandbox, &["summary", "--json", "--steps", chat.to_str().unwrap()]);
    let session = &serde_json::from_str::<Value>(&summary).unwrap()["sessions"][0];
    assert_eq!(session["agent"], "parrot");
    assert_eq!(session["tool_calls"][0]["class"], "shell");

    let arguments = ["--listen", "127.0.0.1:0", "--break", "peck:rm *"];
    let mut screen = Terminal::start_program(&sandbox, &program(), arguments);
    screen.wait_for("Polly wants a cracker");
    screen.wait_for("hooks ○");

    let parrot = sandbox.write("bin/parrot", "#!/bin/sh\necho \"$PARROT_OTLP\"\n");
    std::fs::set_permissions(&parrot, std::fs::Permissions::from_mode(0o755)).unwrap();
    let address = output(&sandbox, &["run", "--", parrot.to_str().unwrap()]);
    assert!(address.starts_with("http://127.0.0.1:"), "{address}");

    let own = "{\n  \"colour\": \"green\"\n}\n";
    let file = sandbox.write(".parrot/settings.json", own);
    output(&sandbox, &["setup", "parrot", "--yes"]);
    let settings: Value = serde_json::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
    assert_eq!(settings["otlp"]["url"], address.trim());

    call["on"] = json!("before");
    let stopped = Hook::start(hook(&sandbox, &settings, "before"), &call.to_string());
    screen.wait_for_card("stopped before peck");
    screen.deny("No.");
    assert_eq!(stopped.printed(), json!({"go": false}));

    let payload =
        json!({"chat": "c", "on": "ask", "id": "3", "tool": "peck", "args": {"command": "ls"}});
    let asking = Hook::start(hook(&sandbox, &settings, "ask"), &payload.to_string());
    screen.wait_for_card("$ ls");
    screen.press("A");
    assert_eq!(asking.printed(), json!({"go": true}));

    output(&sandbox, &["setup", "parrot", "--undo", "--yes"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), own);
}
