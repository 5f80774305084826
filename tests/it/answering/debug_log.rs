//! `SPANWATCH_LOG`, which has the errors that a hook, a route or a scan cannot show.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use super::{Hook, viewer};
use crate::sandbox::{BINARY, Sandbox};
use crate::terminal::{Terminal, eventually};

fn read(log: &Path) -> String {
    std::fs::read_to_string(log).unwrap_or_default()
}

#[test]
fn hooks_add_to_a_private_log_that_has_no_content() {
    let sandbox = Sandbox::new();
    let log = sandbox.write("log", "an earlier line\n");
    let _screen = viewer(&sandbox, &[]);
    for payload in [r#"{"prompt": "hunter2"}"#, "hunter2"] {
        let mut command = sandbox.command(["hook"]);
        command.env("SPANWATCH_LOG", &log);
        assert_eq!(Hook::start(command, payload).reply(), Value::Null);
    }
    let text = read(&log);
    assert!(text.starts_with("an earlier line\n") && !text.contains("hunter2"), "{text}");
    assert!(text.contains("no agent knows") && text.contains("not a JSON object"), "{text}");
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_log_that_cannot_be_opened_stops_nothing_and_a_hook_does_not_mention_it() {
    let sandbox = Sandbox::new();
    let mut hook = sandbox.command(["hook"]);
    hook.env("SPANWATCH_LOG", "missing/log");
    assert_eq!(Hook::start(hook, "{}").reply(), Value::Null);

    let output = sandbox.command(["summary"]).env("SPANWATCH_LOG", "missing/log").output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to missing/log"));
}

#[test]
fn an_agents_folder_that_cannot_be_read_is_logged_and_one_that_is_missing_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude", "a file, where a folder should be");
    let output = sandbox.command(["summary"]).env("SPANWATCH_LOG", "log").output().unwrap();
    assert!(output.status.success());
    let text = read(&sandbox.home().join("log"));
    assert!(text.contains("WARN") && text.contains(".claude/projects"), "{text}");
    assert!(!text.contains(".codex"), "{text}");
}

#[test]
fn a_daemon_that_cannot_be_reached_is_logged() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/app-server-control/app-server-control.sock", "");
    let words = ["SPANWATCH_LOG=log", BINARY, "--listen", "127.0.0.1:0"];
    let _screen = Terminal::start_program(&sandbox, "/usr/bin/env", words);
    let text = || read(&sandbox.home().join("log"));
    eventually(text, || text().contains("Codex: cannot connect to its daemon").then_some(()));
}
