//! When the disk, a file or the terminal fails, spanwatch goes on or ends, and never claims to have
//! kept what it lost.

mod databases;
mod panics;

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::json;

use crate::sandbox::{BINARY, Sandbox};
use crate::script::{Script, post_traces, span, traces};
use crate::terminal::{Terminal, eventually};

fn shell(sandbox: &Sandbox, script: &str) -> Terminal {
    Terminal::start_program(sandbox, "/bin/sh", ["-c", script, BINARY])
}

fn post(port: u16, id: u8, size: usize) -> u16 {
    post_traces(
        port,
        traces(&[span(
            1,
            id,
            0,
            &format!("step {id}"),
            1000..2000,
            json!({"note": "x".repeat(size)}),
        )]),
    )
}

#[test]
fn with_nowhere_to_keep_anything_the_screen_says_so_and_nothing_is_saved() {
    let sandbox = Sandbox::new();
    sandbox.write(".local", "");
    let mut terminal = shell(&sandbox, r#"TMPDIR=missing exec "$0" --listen 127.0.0.1:0"#);
    post(terminal.port(), 1, 10);
    terminal.wait_for("Cannot write to the spool");
    terminal.open_plain_spans();
    terminal.wait_for("step 1");
    terminal.press("S");
    terminal.wait_for("Nothing to save: the journal has none of this session");
}

#[test]
fn a_recording_that_cannot_grow_refuses_requests_stays_readable_and_ends_in_an_error() {
    let sandbox = Sandbox::new();
    let mut terminal =
        shell(&sandbox, r#"ulimit -f 64; exec "$0" --listen 127.0.0.1:0 --record run"#);
    let port = terminal.port();
    assert_eq!([post(port, 1, 10), post(port, 2, 100_000), post(port, 3, 10)], [200, 503, 200]);
    terminal.press("q");
    assert_eq!(terminal.wait_for_exit(), 1);
    terminal.wait_for("the recording is incomplete");
    terminal.wait_until_restored();
    assert_eq!(sandbox.summary(&["run".into()])["skipped"], json!([]));
}

#[test]
fn what_a_deleted_recording_held_can_still_be_saved() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0", "--record", "run"]);
    let port = terminal.port();
    std::fs::remove_file(sandbox.home().join("run")).unwrap();
    post(port, 1, 10);
    terminal.open_plain_spans();
    terminal.wait_for("step 1");
    terminal.press("S\x03");
    assert_eq!(terminal.wait_for_exit(), 1);
    terminal.wait_until_restored();
    terminal.wait_for("Saved. Open it with");
    terminal.wait_for("run was deleted");
}

#[test]
fn the_viewer_ends_when_its_terminal_closes_without_a_signal() {
    let (sandbox, pair) =
        (Sandbox::new(), native_pty_system().openpty(PtySize::default()).unwrap());
    let mut command = CommandBuilder::new("/bin/sh");
    command.args(["-c", r#"trap : HUP; "$0" demo; true"#, BINARY]);
    command.env_clear();
    for (name, value) in sandbox.environment() {
        command.env(name, value);
    }
    let mut child = pair.slave.spawn_command(command).unwrap();
    pair.master.try_clone_reader().unwrap().read_exact(&mut [0; 200]).unwrap();
    drop(pair);
    assert!(eventually(|| "the viewer to end".into(), || child.try_wait().unwrap()).success());
}

#[test]
fn following_events_ends_with_its_reader() {
    let sandbox = Sandbox::new();
    sandbox.write("run.jsonl", &Script::old().prompt("hello").take());
    let mut child = sandbox
        .command(["events", "--follow", "run.jsonl"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.contains("hello"), "{first}");
    eventually(|| "the command to end".into(), || child.try_wait().unwrap());
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_export_never_replaces_a_transcript_in_a_folder_that_it_reads() {
    let (sandbox, text) = (Sandbox::new(), Script::old().prompt("hello").take());
    let transcript = sandbox.write("in/run.jsonl", &text);
    sandbox.write("in/earlier.md", "# An earlier export\n");
    assert!(!sandbox.run(["export", "--force", "-o", "in/run.jsonl", "in"]).status.success());
    assert_eq!(std::fs::read_to_string(transcript).unwrap(), text);
    assert!(sandbox.run(["export", "--force", "-o", "in/earlier.md", "in"]).status.success());
}

#[test]
fn the_raw_view_does_not_show_a_replaced_file_as_the_old_record() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("run.jsonl", &Script::old().prompt("the first prompt").take());
    let mut terminal = Terminal::start(&sandbox, [path]);
    terminal.wait_for("the first prompt");
    sandbox.write("run.jsonl", &"other words ".repeat(100));
    terminal.press("r");
    terminal.wait_for("rewritten");
}
