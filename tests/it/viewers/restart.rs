//! What a session shows after the viewer that saw it live was killed.

use super::*;
use crate::answering::viewer;
use crate::sandbox::BINARY;
use crate::script::Script;

fn restart(sandbox: &Sandbox, mut old: Terminal) -> Terminal {
    old.kill();
    Terminal::start(sandbox, ["--listen", "127.0.0.1:0"])
}

/// The rows of the tree and of the prompts. The panes beside the tree follow the cursor.
fn rows(terminal: &Terminal) -> String {
    let screen = terminal.screen();
    let rows = screen.lines().filter_map(|line| line.strip_prefix('│')?.split('│').next());
    rows.map(str::trim_end).filter(|row| !row.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Plays a turn whose prompt only the status file tells of, up to that prompt. Returns its time.
fn wait_in_status(sandbox: &Sandbox, script: &mut Script, screen: &Terminal) -> i64 {
    let transcript = script.path_in(sandbox);
    set_status(sandbox, "busy", script.clock);
    screen.wait_for("files ●");
    script.prompt("tidy up").call("toolu_rm", "rm old.log").append_to(&transcript);
    screen.wait_for("rm old.log");
    set_status(sandbox, "waiting", script.clock);
    screen.wait_for("WAITING FOR YOU");
    script.clock
}

#[test]
fn waits_edits_decisions_and_costs_are_the_same() {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    let transcript = script.path_in(&sandbox);
    let mut live = viewer(&sandbox, &[]);
    let port = live.port();
    let asked = wait_in_status(&sandbox, &mut script, &live);
    set_status(&sandbox, "busy", asked + 7000);
    script.pause(9).result("toolu_rm", "").reply("Done.").append_to(&transcript);
    live.wait_for("approved after 7.0s");

    fire(&sandbox, "UserPromptSubmit", json!({"prompt": "make two files"})).reply();
    assert_eq!(chat(port, 1, SESSION, "make two files"), 200);
    let hook = ask(&sandbox, "touch one");
    live.wait_for_card("$ touch one");
    live.steps(&[("I", "keep the change"), (".new", "$ touch one.new"), ("\r", "Bash, edited")]);
    live.press("A");
    assert_eq!(hook.decision()["updatedInput"]["command"], "touch one.new");
    let done = json!({
        "tool_name": "Bash", "tool_use_id": "toolu_touch_one",
        "tool_input": {"command": "touch one.new"}, "tool_response": {"stdout": ""},
    });
    fire(&sandbox, "PostToolUse", done).reply();
    let hook = ask(&sandbox, "touch two");
    live.wait_for_card("$ touch two");
    live.deny("Not that one.");
    hook.decision();
    fire(&sandbox, "Stop", json!({})).reply();
    std::fs::remove_file(set_status(&sandbox, "busy", asked + 7000)).unwrap();
    let ended = || sandbox.summary(&[])["sessions"][0]["state"] == "ended";
    eventually(|| "the session to end".into(), || ended().then_some(()));

    let session = wait_for_outcomes(&sandbox, &["approved", "approved", "denied"]);
    assert_eq!(session["human_prompts"][0]["waited_ms"], 7000);
    assert_eq!(session["totals"]["llm_requests"], 3);

    live.wait_for("■ ended");
    let before = rows(&live);
    for shown in ["asked 7.0s", "touch one.new · edited", "denied ", "$0.25"] {
        assert!(before.contains(shown), "{shown} in\n{before}");
    }
    let restarted = restart(&sandbox, live);
    eventually(
        || format!("\n{before}\nin\n{}", rows(&restarted)),
        || (rows(&restarted) == before).then_some(()),
    );
}

#[test]
fn a_wait_counts_once_when_its_status_is_both_seen_and_in_the_journal() {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    let (first, second) = (viewer(&sandbox, &[]), viewer(&sandbox, &[]));
    let asked = wait_in_status(&sandbox, &mut script, &first);
    second.wait_for("WAITING FOR YOU");
    set_status(&sandbox, "busy", asked + 7000);
    wait_for_outcomes(&sandbox, &["approved"]);
    // This follows the status in the journal.
    call(&sandbox, "echo last").reply();
    second.wait_for("echo last");
    let screen = second.wait_for("approved after 7.0s");
    assert!(screen.contains("prompts · 1 so far"), "{screen}");
}

#[test]
fn a_process_that_went_in_a_dialog_does_not_wait_after_a_restart() {
    for is_watched_to_its_end in [true, false] {
        let (sandbox, mut script) = (Sandbox::new(), Script::recent());
        let mut live = viewer(&sandbox, &[]);
        let asked = wait_in_status(&sandbox, &mut script, &live);
        if !is_watched_to_its_end {
            live.kill();
        }
        std::fs::remove_file(set_status(&sandbox, "waiting", asked)).unwrap();
        let outcomes: &[&str] = if is_watched_to_its_end { &["unanswered"] } else { &[] };
        let session = wait_for_outcomes(&sandbox, outcomes);
        assert_ne!(session["state"], "waiting");
        assert_eq!(session["state"] == "ended", is_watched_to_its_end);
    }
}

#[test]
fn the_last_frame_of_a_killed_viewer_does_not_show_through() {
    let sandbox = Sandbox::new();
    let script = r#"printf '\033[?1049h\033[30;60Hleft behind'; exec "$0" --listen 127.0.0.1:0"#;
    let terminal = Terminal::start_program(&sandbox, "/bin/sh", ["-c", script, BINARY]);
    terminal.wait_for("otlp ○");
    let raw = terminal.raw();
    let (_, since) = raw.split_once("left behind").unwrap();
    assert!(since.contains("\x1b[2J"));
}
