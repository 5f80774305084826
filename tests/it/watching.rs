//! The viewer on a pseudo-terminal, while files grow and OTLP arrives.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::json;

use crate::fixtures;
use crate::sandbox::{BINARY, Sandbox};
use crate::script::{SESSION, Script, append, post_traces, span, traces};
use crate::terminal::{Terminal, eventually};

const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];

/// A viewer of the agents' folders that is showing a session's first prompt.
fn following() -> (Sandbox, Terminal, Script, PathBuf) {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    let path = script.path_in(&sandbox);
    script.prompt("first prompt").append_to(&path);
    let terminal = Terminal::start(&sandbox, LISTEN);
    terminal.wait_for("first prompt");
    (sandbox, terminal, script, path)
}

fn write_status(sandbox: &Sandbox, pid: u32, status: &str, at: i64) {
    let folder = sandbox.home().join(".claude/sessions");
    std::fs::create_dir_all(&folder).unwrap();
    let status = json!({
        "pid": pid, "sessionId": SESSION, "status": status,
        "waitingFor": "permission prompt", "statusUpdatedAt": at,
    });
    std::fs::write(folder.join(format!("{pid}.json")), status.to_string()).unwrap();
}

#[test]
fn spans_and_transcript_lines_grow_one_tree() {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    let terminal = Terminal::start(&sandbox, LISTEN);
    let port = terminal.port();
    terminal.wait_for("~/.claude/projects  not there yet");

    // The call's spans come first, redacted, and with no parent yet.
    let at = script.clock + 2000;
    let ids = json!({
        "session.id": SESSION, "tool_use_id": "call-1", "tool_name": "Bash",
        "decision": "accept", "source": "user_temporary",
    });
    let wait = span(1, 3, 2, "claude_code.tool.blocked_on_user", at..at + 4200, ids.clone());
    assert_eq!(post_traces(port, traces(&[wait])), 200);
    terminal.wait_for("turn in progress");
    terminal.wait_for("approved after 4.2s");

    let path = script.path_in(&sandbox);
    script.prompt("fix the flaky test").call("call-1", "pytest -x").append_to(&path);
    let screen = terminal.wait_for("llm › ● Bash pytest -x · asked 4.2s");
    assert!(
        screen.contains("fix the flaky test") && !screen.contains("turn in progress"),
        "{screen}"
    );

    assert_eq!(
        post_traces(port, traces(&[span(1, 2, 1, "claude_code.tool", at..at + 6500, ids)])),
        200
    );
    let screen = terminal.wait_for("▸ llm › Bash ◌ pytest -x");
    assert_eq!(screen.matches("llm › Bash").count(), 1, "{screen}");
    assert!(screen.contains("6.5s"), "{screen}");
}

#[test]
fn a_pending_prompt_names_its_call_only_once_that_is_on_disk() {
    let (sandbox, terminal, mut script, path) = following();
    let mut agent =
        std::process::Command::new("/bin/sleep").arg("600").env_clear().spawn().unwrap();
    script
        .call("old", "sleep 500")
        .line("call-started", json!({"toolUseId": "old", "name": "Bash"}))
        .append_to(&path);
    write_status(&sandbox, agent.id(), "waiting", script.clock + 1000);
    let screen = terminal.wait_for("has not written down what it is asking");
    assert!(screen.contains("WAITING FOR YOU") && !screen.contains("◆ Bash sleep 500"), "{screen}");

    script.call("new", "rm -rf build").append_to(&path);
    terminal.wait_for("◆ Bash rm -rf build");

    // SIGKILL leaves the status file behind, still saying "waiting".
    agent.kill().unwrap();
    agent.wait().unwrap();
    let screen = terminal.wait_for("unanswered");
    assert!(screen.contains("■ ended") && screen.contains("□ Bash rm -rf build"), "{screen}");
}

#[test]
fn a_status_file_that_goes_ends_its_wait_however_many_sessions_came_since() {
    let (sandbox, mut terminal, script, _) = following();
    // Its process cannot be watched, so only the file says that it is there.
    let status = json!({
        "pid": 4242, "pidDomain": "linux::pid:[1]", "sessionId": SESSION, "status": "waiting",
        "waitingFor": "permission prompt", "statusUpdatedAt": script.clock,
    });
    let path = sandbox.write(".claude/sessions/4242.json", &status.to_string());
    terminal.wait_for("WAITING FOR YOU");
    terminal.press("1");
    for number in 0..520 {
        let mut other = Script { session: format!("other-{number}"), ..Script::recent() };
        other.prompt("go").reply("Done.").save_in(&sandbox);
    }
    terminal.press("d");
    terminal.wait_for("522 files");
    // Old files are let go of at a scan, and there is one every two seconds.
    std::thread::sleep(std::time::Duration::from_secs(3));
    std::fs::remove_file(path).unwrap();
    terminal.wait_for("■ ended");
}

#[test]
fn a_new_session_and_its_subagent_are_found_as_they_appear() {
    let (sandbox, terminal, mut script, path) = following();
    script.reply("done").append_to(&path);
    terminal.wait_for("your turn");
    script.session = "22222222-2222-4222-8222-222222222222".into();
    let second = script.path_in(&sandbox);
    script
        .prompt("after clear")
        .block("m", json!({"type": "tool_use", "id": "spawn", "name": "Agent", "input": {}}), 1)
        .append_to(&second);
    terminal.wait_for(" ● after clear");

    let folder = second.with_extension("").join("subagents");
    std::fs::create_dir_all(&folder).unwrap();
    append(
        &folder.join("agent-a1.meta.json"),
        json!({"agentType": "Explore", "toolUseId": "spawn"}).to_string(),
    );
    script
        .call("inner", "grep -r TODO")
        .amend("/agentId", json!("a1"))
        .append_to(&folder.join("agent-a1.jsonl"));
    terminal.wait_for("Explore › Bash grep -r TODO");
}

#[test]
fn a_line_may_arrive_in_pieces_from_a_writer_that_never_closes() {
    let (_sandbox, terminal, mut script, path) = following();
    let mut file = std::fs::File::options().append(true).open(path).unwrap();
    for piece in script.prompt("请修复 the test").take().as_bytes().chunks(7) {
        file.write_all(piece).unwrap();
    }
    let screen = terminal.wait_for("请修复 the test");
    assert!(!screen.contains("skipped"), "{screen}");
}

#[test]
fn a_file_that_is_truncated_replaced_or_deleted_loses_and_doubles_nothing() {
    let (_sandbox, mut terminal, mut script, path) = following();
    let first = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, script.prompt("second prompt").take()).unwrap();
    terminal.wait_for("second prompt");
    let replacement = path.with_extension("new");
    append(&replacement, first + &script.prompt("third prompt").take());
    std::fs::rename(replacement, &path).unwrap();
    terminal.wait_for("third prompt");
    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    script.prompt("fourth prompt").append_to(&path);
    terminal.wait_for("fourth prompt");
    terminal.press("z");
    terminal.wait_until_gone("events");
    assert_eq!(
        terminal.screen().lines().skip(2).filter(|line| line.contains("first prompt")).count(),
        1
    );
}

#[test]
fn odd_things_in_a_watched_folder_hold_nothing_up() {
    let (_sandbox, terminal, mut script, path) = following();
    let folder = path.parent().unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(folder.join("pipe.jsonl"))
            .status()
            .unwrap()
            .success()
    );
    std::os::unix::fs::symlink(folder, folder.join("loop")).unwrap();
    std::os::unix::fs::symlink("/dev/zero", folder.join("endless.jsonl")).unwrap();
    std::os::unix::fs::symlink("nowhere", folder.join("dangling.jsonl")).unwrap();
    append(&folder.join("locked.jsonl"), "{}\n");
    std::fs::set_permissions(folder.join("locked.jsonl"), PermissionsExt::from_mode(0o000))
        .unwrap();
    script.prompt("still following").append_to(&path);
    terminal.wait_for("still following");
}

#[test]
fn a_large_transcript_shows_its_end_and_then_all_of_its_history() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    for turn in 0..3000 {
        script
            .prompt(&format!("prompt number {turn}."))
            .call(&format!("c{turn}"), "ls")
            .result(&format!("c{turn}"), "x".repeat(2000))
            .reply("ok");
    }
    let path = script.path_in(&sandbox);
    script.append_to(&path);
    let mut terminal = Terminal::start(&sandbox, [&path]);
    terminal.wait_for("prompt number 2999.");
    eventually(
        || "the first turn".into(),
        || {
            terminal.press("g");
            terminal.screen().contains("↓ 2,999 turns").then_some(())
        },
    );
    terminal.wait_for("prompt number 0.");
}

#[test]
fn escape_codes_never_reach_the_terminal() {
    let (_sandbox, mut terminal, mut script, path) = following();
    let hostile = "\x1b]0;owned\x07\x1b]52;c;b3duZWQ=\x07\x1b[31mred\u{9b}2J &#27;]0;owned&#7; \u{202e}marker";
    script
        .prompt(hostile)
        .amend("/cwd", json!(hostile))
        .reply(hostile)
        .call("c", hostile)
        .result("c", hostile)
        .append_to(&path);
    terminal.wait_for("llm › Bash");
    for (keys, shown) in
        [("\r", "Esc back"), ("r", "raw records"), ("rzkkd", "doctor"), ("do", "sessions")]
    {
        terminal.press(keys);
        terminal.wait_for(shown);
    }
    let raw = terminal.raw();
    assert!(raw.contains("marker"));
    assert!(
        !raw.contains("\x1b]0;owned")
            && !raw.contains("\x1b]52")
            && !raw.contains(['\u{9b}', '\u{202e}'])
    );
}

#[test]
fn pasted_text_is_not_keys_and_typing_fires_no_shortcut() {
    let (_sandbox, mut terminal, ..) = following();
    terminal.press("\x1b[200~q?d\x1b[201~/q?d");
    let screen = terminal.wait_for("/ q?d");
    assert!(screen.contains("╭ spans"), "{screen}");
}

#[test]
fn a_refused_request_and_a_bad_line_are_shown() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    assert_eq!(post_traces(terminal.port(), "{not json"), 400);
    terminal.wait_for("Refused POST /v1/traces with 400");
    let mut script = Script::recent();
    append(
        &script.path_in(&sandbox),
        script.prompt("one").take() + "{broken\n" + &script.prompt("after the damage").take(),
    );
    terminal.wait_for("after the damage");
    terminal.wait_for("skipped 2");
    terminal.press("dG");
    terminal.wait_for("1× a record is not valid JSON");
}

#[test]
fn a_taken_port_is_reported_and_files_are_still_followed() {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let terminal =
        Terminal::start(&sandbox, ["--listen", &taken.local_addr().unwrap().to_string()]);
    terminal.wait_for("another collector or viewer has it");
    let path = script.path_in(&sandbox);
    script.prompt("from the transcript").append_to(&path);
    terminal.wait_for("from the transcript");
}

#[test]
fn unknown_spans_are_a_plain_tree_and_can_be_saved() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    let (port, at) = (terminal.port(), Script::recent().clock);
    post_traces(
        port,
        traces(&[span(
            1,
            2,
            1,
            "SELECT orders",
            at + 10..at + 40,
            json!({"db.system": "postgres"}),
        )]),
    );
    terminal.open_plain_spans();
    terminal.wait_for("● turn in progress");
    terminal.wait_for("postgres");
    post_traces(port, traces(&[span(1, 1, 0, "GET /checkout", at..at + 90, json!({}))]));
    terminal.wait_for("GET /checkout");
    terminal.press("S");
    terminal.wait_for("Saved. Open it with");
    terminal.press("\x03");
    assert_eq!(terminal.wait_for_exit(), 0);

    let saved = sandbox
        .home()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.extension().is_some_and(|e| e == "spanwatch"));
    let saved = saved.unwrap();
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    Terminal::start(&sandbox, [saved]).wait_for("SELECT orders");
}

#[test]
fn a_stream_on_stdin_is_shown_and_recorded() {
    let sandbox = Sandbox::new();
    let stream = fixtures::path("claude-code/agent-sdk/stream.jsonl");
    let pipeline = [
        "-c",
        r#"/bin/cat "$1" | "$0" --record saved.spanwatch -"#,
        BINARY,
        stream.to_str().unwrap(),
    ];
    let mut terminal = Terminal::start_program(&sandbox, "/bin/sh", pipeline);
    terminal.wait_for("■ ended");
    terminal.press("q");
    assert_eq!(terminal.wait_for_exit(), 0);
    assert_eq!(
        sandbox.summary(&[sandbox.home().join("saved.spanwatch")]),
        sandbox.summary(&[stream])
    );
}

#[test]
fn a_live_session_can_be_rewound_while_it_keeps_receiving() {
    let (_sandbox, mut terminal, mut script, path) = following();
    script.reply("first answer").prompt("second prompt").append_to(&path);
    terminal.wait_for("second prompt");
    terminal.press(" ,");
    terminal.wait_until_gone("second prompt");
    script.reply("arrived meanwhile").append_to(&path);
    terminal.wait_for("/ 0:03");
    assert!(!terminal.screen().contains("arrived meanwhile"));
    terminal.press("G");
    terminal.wait_for("arrived meanwhile");
}

#[test]
fn the_demo_plays_with_no_files() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, ["demo"]);
    terminal.wait_for("▶ 1×");
    terminal.press(">>>>>>");
    terminal.wait_for("\n ■ ended");
    terminal.press("E,,");
    terminal.wait_for("prompts (1 waiting)");
    terminal.wait_for("WAITING FOR YOU");
    terminal.press("o");
    terminal.wait_for("infra");
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::HUP)] {
        let (_sandbox, mut terminal, ..) = following();
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\x03"),
        }
        assert_eq!(terminal.wait_for_exit(), 0, "{signal:?}");
        terminal.wait_until_restored();
    }
}

#[test]
fn the_detail_opens_in_the_pager_as_a_file() {
    let (sandbox, _first, _, path) = following();
    // Over SSH, so that a Mac's own clipboard is left alone.
    let words = ["PAGER=/bin/cat >paged", "SSH_CONNECTION=1", BINARY, path.to_str().unwrap()];
    let mut terminal = Terminal::start_program(&sandbox, "/usr/bin/env", words);
    terminal.wait_for("first prompt");
    terminal.press("p");
    let paged = || {
        std::fs::read_to_string(sandbox.home().join("paged"))
            .ok()
            .filter(|text| text.contains("first prompt"))
    };
    eventually(|| "the pager".into(), paged);
    terminal.press("y");
    terminal.wait_for("clipboard");
    assert!(terminal.raw().contains("\x1b]52;c;Zmlyc3QgcHJvbXB0"));
}

#[test]
fn in_tmux_a_copy_goes_through_tmux_and_its_failure_is_told() {
    let (sandbox, _first, _, path) = following();
    let tmux = sandbox.write(
        "bin/tmux",
        "#!/bin/sh\n[ -e copied ] && echo no server >&2 && exit 1\n/bin/cat > copied\n",
    );
    std::fs::set_permissions(tmux, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let words = ["SSH_CONNECTION=1", "TMUX=socket,1,0", "PATH=bin", BINARY, path.to_str().unwrap()];
    let mut terminal = Terminal::start_program(&sandbox, "/usr/bin/env", words);
    terminal.wait_for("first prompt");
    terminal.press("y");
    terminal.wait_for("to tmux's buffer");
    assert_eq!(std::fs::read_to_string(sandbox.home().join("copied")).unwrap(), "first prompt");
    terminal.press("y");
    terminal.wait_for("Not copied: tmux: no server");
}
