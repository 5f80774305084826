//! Ctrl-Z and `&` in a shell with job control. Nothing that writes to spanwatch may have to wait
//! for `fg`.

use serde_json::json;

use crate::answering::viewer;
use crate::sandbox::{BINARY, Sandbox};
use crate::script::{post_traces, span, traces};
use crate::terminal::{Terminal, eventually};
use crate::viewers::fire;

const CTRL_Z: &str = "\x1a";

/// A shell to which `line` was typed. `$0` is spanwatch.
fn shell(sandbox: &Sandbox, line: &str) -> Terminal {
    let mut shell = Terminal::start_program(sandbox, "/bin/bash", ["--norc", "--noediting", "-i"]);
    shell.press(&format!("{}\n", line.replace("$0", BINARY)));
    shell
}

fn post(port: u16, name: &str) -> u16 {
    post_traces(port, traces(&[span(1, 1, 0, name, 1000..2000, json!({}))]))
}

#[test]
fn a_suspended_viewer_restores_the_terminal_answers_exporters_and_shows_their_data_after_fg() {
    let sandbox = Sandbox::new();
    let mut shell = shell(&sandbox, "$0 --listen 127.0.0.1:0");
    let port = shell.port();
    shell.press(CTRL_Z);
    shell.wait_for("Stopped");
    shell.wait_until_restored();
    assert_eq!(post(port, "sent meanwhile"), 200);
    shell.press("echo $((6 * 7))nd\n");
    shell.wait_for("42nd");

    shell.press("fg\n");
    shell.open_plain_spans();
    shell.wait_for("sent meanwhile");
    shell.resize(1, 1);
    shell.resize(140, 40);
    shell.press("?");
    shell.wait_for("these keys");
}

#[test]
fn a_suspended_viewer_lets_its_command_print_and_can_be_killed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "chatty",
        "echo waits; until [ -e go ]; do /bin/sleep 0.05; done; /usr/bin/seq 300000; : > done",
    );
    let mut shell = shell(&sandbox, "$0 run --watch --listen 127.0.0.1:0 -- /bin/sh chatty");
    shell.wait_for("waits");
    shell.press(CTRL_Z);
    shell.wait_for("Stopped");
    sandbox.write("go", "");
    eventually(
        || "the command to end".into(),
        || sandbox.home().join("done").exists().then_some(()),
    );

    shell.press("pid=$(jobs -p); kill $pid; while kill -0 $pid; do /bin/sleep 0.05; done; ");
    shell.press("echo $((6 * 7))nd\n");
    shell.wait_for("42nd");
}

#[test]
fn a_suspended_recorder_answers_exporters() {
    let sandbox = Sandbox::new();
    let mut shell = shell(&sandbox, "$0 record saved --listen 127.0.0.1:0");
    let screen = shell.wait_for("Ctrl-C stops");
    let (_, port) = screen.split_once("from 127.0.0.1:").unwrap();
    let port = port.split_whitespace().next().unwrap().parse().unwrap();
    shell.press(CTRL_Z);
    shell.wait_for("Stopped");
    assert_eq!(post(port, "sent meanwhile"), 200);
    shell.press("kill %1\n");
    shell.wait_for("Saved 1 request");
}

#[test]
fn another_viewer_raises_the_alerts_of_one_that_is_suspended() {
    let sandbox = Sandbox::new();
    let ask = |session: &str| {
        let call =
            json!({"session_id": session, "tool_name": "Bash", "tool_input": {"command": "ls"}});
        fire(&sandbox, "PermissionRequest", call)
    };
    let rings = |terminal: &Terminal| terminal.raw().contains('\x07').then_some(());
    let mut first = shell(&sandbox, "$0 --listen 127.0.0.1:0");
    first.port();
    // The terminal says that it has lost the focus.
    first.press("\x1b[O");
    let _hook = ask("one");
    eventually(|| first.screen(), || rings(&first));

    first.press(CTRL_Z);
    first.wait_for("Stopped");
    let second = viewer(&sandbox, &[]);
    let _hook = ask("two");
    eventually(|| second.screen(), || rings(&second));
}
