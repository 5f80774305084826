//! A piped session, as other processes find it in the journal.

use std::fs::File;
use std::io::Write;

use super::*;
use crate::history::JOURNAL;
use crate::{fixtures, script};

/// A viewer of a named pipe, and the end that an agent would write to.
fn piped_viewer(sandbox: &Sandbox) -> (Terminal, File) {
    let made = sandbox.program("/usr/bin/mkfifo", ["pipe"]).status().unwrap();
    assert!(made.success());
    let terminal = Terminal::start(sandbox, ["pipe"]);
    let mut pipe = File::options().write(true).open(sandbox.home().join("pipe")).unwrap();
    writeln!(pipe, "{}", json!({"type": "thread.started", "thread_id": SESSION})).unwrap();
    writeln!(pipe, "{}", json!({"type": "turn.started"})).unwrap();
    (terminal, pipe)
}

fn command(event: &str, number: usize, output: &str) -> Value {
    let status = if event == "item.started" { "in_progress" } else { "completed" };
    let item = json!({
        "id": format!("item_{number}"), "type": "command_execution", "status": status,
        "command": format!("make part{number}"), "aggregated_output": output,
    });
    json!({"type": event, "item": item})
}

#[track_caller]
fn assert_ended(sandbox: &Sandbox, partial_sessions: u64) {
    let summary = sandbox.summary(&[]);
    assert_eq!(summary["sessions"][0]["state"], "ended");
    assert_eq!(summary["totals"]["partial_sessions"], partial_sessions);
}

#[test]
fn it_ends_with_the_viewer_that_it_was_piped_to() {
    let sandbox = Sandbox::new();
    let (mut piped, mut pipe) = piped_viewer(&sandbox);
    writeln!(pipe, "{}", command("item.started", 0, "")).unwrap();
    piped.wait_for("make part0");
    let other = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    other.wait_for("1 ● codex");
    assert_eq!(sandbox.summary(&[])["sessions"][0]["state"], "working");

    piped.kill();
    other.wait_for("■ ended");
    assert_ended(&sandbox, 1);
}

#[test]
fn nothing_is_missing_if_its_viewer_ends_between_turns() {
    let sandbox = Sandbox::new();
    let (mut piped, mut pipe) = piped_viewer(&sandbox);
    let usage = json!({"input_tokens": 70, "output_tokens": 7});
    writeln!(pipe, "{}", json!({"type": "turn.completed", "usage": usage})).unwrap();
    piped.wait_for("1 ✓");
    piped.kill();
    assert_ended(&sandbox, 0);
}

#[test]
fn a_long_one_stays_whole_and_older_segments_make_room() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "spool_mb = 1\n");
    let old = sandbox.write(&format!("{JOURNAL}/1-old-0.journal"), "spanwatch-recording 1\n");
    File::options().write(true).open(&old).unwrap().set_len(800_000).unwrap();

    let (piped, mut pipe) = piped_viewer(&sandbox);
    for number in 0..40 {
        writeln!(pipe, "{}", command("item.completed", number, &"x".repeat(10_000))).unwrap();
    }
    piped.wait_for("make part39");
    assert_eq!(fixtures::files_under(&sandbox.home().join(JOURNAL)).len(), 1);
    let summary = sandbox.summary(&[]);
    assert_eq!(summary["sessions"].as_array().unwrap().len(), 1);
    assert_eq!(summary["totals"]["tool_calls"], 40);
}

#[test]
fn a_frame_that_is_being_written_is_not_damage() {
    let sandbox = Sandbox::new();
    let (mut piped, mut pipe) = piped_viewer(&sandbox);
    writeln!(pipe, "{}", command("item.started", 0, "")).unwrap();
    piped.wait_for("make part0");
    let segment = &fixtures::files_under(&sandbox.home().join(JOURNAL))[0];
    script::append(segment, b"\xffSWF");
    assert_eq!(sandbox.summary(&[])["skipped"], json!([]));

    piped.kill();
    assert_eq!(sandbox.summary(&[])["skipped"].as_array().unwrap().len(), 1);
}
