//! Another process takes over while an agent is in the middle of a turn.

use std::slice::from_ref;

use super::*;
use crate::fixtures::{self, HEADER, KIND};
use crate::history::{JOURNAL, is_on_disk};
use crate::script::append;
use crate::wire::{JSON, PROTOBUF, post};

const LISTEN: &str = "127.0.0.1:0";

fn post_frame(service: &Service, frame: &[u8]) {
    let kind = usize::from(frame[KIND]);
    let path = ["/v1/traces", "/v1/logs", "/v1/metrics"][kind % 3];
    let wire = [PROTOBUF, JSON][kind / 3];
    let answer = post(([127, 0, 0, 1], service.port()).into(), path, &[wire], &frame[HEADER..]);
    assert_eq!(answer.status, 200);
}

fn ids_and_totals(summary: &Value) -> Vec<(&Value, &Value)> {
    let sessions = summary["sessions"].as_array().unwrap();
    sessions.iter().map(|session| (&session["id"], &session["totals"])).collect()
}

#[test]
fn a_new_receiver_for_each_export_counts_as_one_does() {
    let mut recordings = fixtures::files_under(&fixtures::path("codex"));
    recordings.extend(fixtures::files_under(&fixtures::path("gemini-cli")));
    recordings.retain(|path| path.ends_with("otlp.spanwatch.gz"));
    for recording in recordings {
        let sandbox = Sandbox::new();
        for frame in fixtures::frames(&recording).1 {
            post_frame(&Service::start(&sandbox, LISTEN), &frame);
        }
        let whole = sandbox.summary(from_ref(&recording));
        let parted = sandbox.summary(&[]);
        assert_eq!(ids_and_totals(&parted), ids_and_totals(&whole), "{}", recording.display());
    }
}

#[test]
fn stored_notes_are_still_read() {
    for (agent, run) in [("codex", "exec-subagents"), ("gemini-cli", "subagents")] {
        let recording = fixtures::path(&format!("{agent}/{run}/otlp.spanwatch.gz"));
        let (first_line, frames) = fixtures::frames(&recording);
        let stored = std::fs::read(fixtures::path(&format!("journal-notes/{agent}.frame")));
        let whole = Sandbox::new().summary(&[recording]);
        for notes in [stored.unwrap(), Vec::new()] {
            let sandbox = Sandbox::new();
            for (name, parts) in
                [("1", [&[], &frames[..5]]), ("2", [from_ref(&notes), &frames[5..]])]
            {
                let segment = sandbox.write(&format!("{JOURNAL}/{name}.journal"), "");
                append(&segment, [first_line.clone(), parts.concat().concat()].concat());
            }
            let is_same = ids_and_totals(&sandbox.summary(&[])) == ids_and_totals(&whole);
            assert_eq!(is_same, !notes.is_empty(), "{agent}");
        }
    }
}

#[test]
fn the_notes_that_outlive_forget_have_no_id() {
    let sandbox = Sandbox::new();
    let recording = fixtures::path("codex/exec-subagents/otlp.spanwatch.gz");
    for frame in fixtures::frames(&recording).1 {
        post_frame(&Service::start(&sandbox, LISTEN), &frame);
    }
    let summary = sandbox.summary(&[]);
    let id = summary["sessions"][0]["id"].as_str().unwrap();
    assert!(is_on_disk(id, &sandbox));
    assert!(sandbox.run(["forget", "--yes", id]).status.success());
    for segment in fixtures::files_under(&sandbox.home().join(JOURNAL)) {
        let notes = &fixtures::frames_in(&std::fs::read(segment).unwrap()).1[0];
        assert!(!String::from_utf8_lossy(notes).contains(&id[..8]));
    }
    assert_eq!(sandbox.summary(&[])["sessions"], json!([]));
}

#[test]
fn a_turn_ends_though_an_earlier_keeper_had_its_start() {
    let sandbox = Sandbox::new();
    let mut first = Service::start(&sandbox, LISTEN);
    fire(&sandbox, "UserPromptSubmit", json!({"prompt": "tidy up", "prompt_id": "p1"})).reply();
    let state_is = |state: &str| {
        let found = || (sandbox.summary(&[])["sessions"][0]["state"] == state).then_some(());
        eventually(|| format!("{state} in {:#}", sandbox.summary(&[])), found);
    };
    state_is("working");
    assert_eq!(first.stop(), Some(0));

    let _second = Service::start(&sandbox, LISTEN);
    fire(&sandbox, "Stop", json!({"prompt_id": "p1"})).reply();
    state_is("idle");
}

#[test]
fn a_call_with_a_counter_for_an_id_counts_once() {
    let sandbox = Sandbox::new();
    let mut call = json!({
        "prompt_id": "p1", "tool_name": "Bash", "tool_use_id": "call_0", "tool_input": {"command": "ls"},
    });
    let wait_for_calls = |statuses: &[&str]| {
        let calls = || {
            sandbox.json(&["summary", "--json", "--steps"], &[])["sessions"][0]["tool_calls"].take()
        };
        let find = || {
            let calls = calls();
            let found = calls.as_array()?.iter().map(|call| call["status"].as_str());
            found.eq(statuses.iter().copied().map(Some)).then_some(())
        };
        eventually(|| format!("{statuses:?} in {:#}", calls()), find);
    };
    let mut first = Service::start(&sandbox, LISTEN);
    fire(&sandbox, "UserPromptSubmit", json!({"prompt": "list", "prompt_id": "p1"})).reply();
    fire(&sandbox, "PreToolUse", call.clone()).reply();
    wait_for_calls(&["running"]);
    assert_eq!(first.stop(), Some(0));

    let _second = Service::start(&sandbox, LISTEN);
    call["tool_response"] = json!({"stdout": ""});
    fire(&sandbox, "PostToolUse", call.clone()).reply();
    wait_for_calls(&["completed"]);
    fire(&sandbox, "PreToolUse", call).reply();
    wait_for_calls(&["completed", "running"]);
}
