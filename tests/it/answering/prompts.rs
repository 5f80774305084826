//! Prompts that come by hook.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Agent, FOLDER, Hook, records, viewer};
use crate::sandbox::Sandbox;
use crate::terminal::{Terminal, eventually};

const ANSWERS: &str = "claude-code-answers";

#[test]
fn claude_code_is_allowed_denied_edited_and_answered() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) =
        (viewer(&sandbox, &["--record", "saved"]), Agent::new(&sandbox, ANSWERS));
    let hook = agent.asks("touch one");
    screen.wait_for_card("$ touch one");
    screen.wait_for("hooks ●");
    screen.press("A");
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));

    let hook = agent.asks("touch two");
    screen.wait_for_card("$ touch two");
    screen.deny("Not that file.");
    assert_eq!(hook.decision(), json!({"behavior": "deny", "message": "Not that file."}));

    let hook = agent.asks("touch three");
    screen.wait_for_card("$ touch three");
    screen.steps(&[
        ("I", "keep the change"),
        (".edited", "$ touch three.edited"),
        ("\r", "Bash, edited"),
    ]);
    screen.press("A");
    assert_eq!(
        hook.decision()["updatedInput"],
        json!({"command": "touch three.edited", "description": "Step three"})
    );

    let hook = agent.asks("Which database?");
    screen.wait_for_card("Which database?");
    screen.steps(&[
        ("A", "▸ 1. SQLite"),
        ("2", "▸ 2. Postgres"),
        ("\r", "Space tick"),
        ("13", "☑ Search"),
    ]);
    screen.steps(&[("\r", "▸ 1. a"), ("3my shop", "3. my shop"), ("\r", "answered")]);
    let answers = json!({
        "Which database?": "Postgres",
        "Which extras?": "Cache, Search",
        "What name?": "my shop",
    });
    assert_eq!(hook.decision()["updatedInput"]["answers"], answers);

    agent.asks("touch four").0.kill().unwrap();
    let hook = agent.asks("notes.txt");
    screen.wait_for_card(r"+ second⟨\u{202e}⟩ line");
    screen.press("L");
    let grant = json!([{"type": "setMode", "mode": "acceptEdits", "destination": "session"}]);
    assert_eq!(hook.decision()["updatedPermissions"], grant);

    let summary = sandbox.summary(&[sandbox.home().join("saved")]);
    let prompts = summary["sessions"][0]["human_prompts"].as_array().unwrap();
    let outcomes: Vec<&Value> = prompts.iter().map(|prompt| &prompt["outcome"]).take(5).collect();
    assert_eq!(outcomes, ["approved", "denied", "approved", "answered", "approved"]);
}

#[test]
fn a_grant_for_the_session_is_never_saved_to_the_settings() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, ANSWERS));
    agent.skip_to("python3");
    let hook = agent.asks("localSettings");
    screen.wait_for_card("allow Bash(python3");
    screen.press("L");
    assert_eq!(hook.decision()["updatedPermissions"][0]["destination"], "session");
}

#[test]
fn any_other_input_is_edited_in_the_editor_and_shown_before_it_is_allowed() {
    let sandbox = Sandbox::new();
    let script =
        "EDITOR='sed -i.old s/first/changed/' PATH=/usr/bin:/bin exec \"$0\" --listen 127.0.0.1:0";
    let mut screen =
        Terminal::start_program(&sandbox, "/bin/sh", ["-c", script, crate::sandbox::BINARY]);
    screen.wait_for("hooks ○");
    let mut agent = Agent::new(&sandbox, ANSWERS);
    agent.skip_to("notes.txt");
    let mut hook = agent.asks("notes.txt");
    screen.wait_for_card("+ first");
    screen.press("I");
    screen.wait_for_card("+ changed");
    assert!(hook.is_held());
    screen.press("A");
    assert_eq!(hook.decision()["updatedInput"]["content"], "changed\nsecond\u{202e} line\n");
}

/// Claude Code keeps the hook running after its user has approved. Only its status file says so.
#[test]
fn a_prompt_answered_in_the_cli_closes_here() {
    let sandbox = Sandbox::new();
    let folder = sandbox.home().join(".claude/sessions");
    std::fs::create_dir_all(&folder).unwrap();
    let (pid, session) = (std::process::id(), records(ANSWERS)[0]["payload"]["session_id"].clone());
    let set_status = |status: &str| {
        let now = jiff::Timestamp::now().as_millisecond();
        let file = json!({
            "pid": pid,
            "sessionId": session,
            "cwd": "/home/dev/project",
            "status": status,
            "waitingFor": "permission prompt",
            "statusUpdatedAt": now,
        });
        std::fs::write(folder.join(format!("{pid}.json")), file.to_string()).unwrap();
    };
    set_status("busy");
    let (screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, ANSWERS));
    // A status that is overwritten before it is read never reaches the journal.
    screen.wait_for("files ●");
    agent.skip_to("touch four");
    let hook = agent.asks("touch four");
    screen.wait_for_card("$ touch four");
    set_status("waiting");
    // The journal gets the first status once the viewer has read the second.
    let is_read = || crate::history::is_on_disk(r#""past_status":"busy""#, &sandbox);
    eventually(|| "a status in the journal".into(), || is_read().then_some(()));
    set_status("busy");
    assert_eq!(hook.reply(), Value::Null);
    screen.wait_for("approved after");
}

#[test]
fn a_background_subagents_prompt_is_handed_back_unless_it_is_dealt_with() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) =
        (viewer(&sandbox, &[]), Agent::new(&sandbox, "claude-code-background"));
    let hook = agent.asks("touch report");
    screen.wait_for("hands back in");
    assert_eq!(hook.reply(), Value::Null);
    screen.wait_for("handed back to the agent");
    screen.steps(&[("A", "Cannot answer here"), ("J", "not inside tmux")]);

    let hook = agent.asks("touch second");
    screen.wait_for("hands back in");
    screen.press("w");
    let is_kept = |screen: String| {
        (10..=60).any(|seconds| screen.contains(&format!("hands back in {seconds}s")))
    };
    eventually(|| screen.screen(), || is_kept(screen.screen()).then_some(()));
    screen.wait_for_card("$ touch second");
    screen.press("A");
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
}

#[test]
fn the_config_says_how_long_a_hidden_dialog_is_held() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "hold_seconds = 59");
    let screen = viewer(&sandbox, &[]);
    let _hook = Agent::new(&sandbox, "claude-code-background").asks("touch report");
    let is_held = |screen: String| {
        (10..60).any(|seconds| screen.contains(&format!("hands back in {seconds}s")))
    };
    eventually(|| screen.screen(), || is_held(screen.screen()).then_some(()));
}

#[test]
fn codex_is_answered_by_hook_or_handed_back() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, "codex-hooks"));
    let mut ask = |screen: &mut Terminal, command: &str| {
        let hook = agent.asks(command);
        screen.wait_for(&format!("May I {command}?"));
        screen.press("w");
        screen.wait_for_card(command);
        hook
    };
    let hook = ask(&mut screen, "touch one");
    screen.steps(&[("I", "takes no changed input"), ("A", "approved")]);
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
    let hook = ask(&mut screen, "touch two");
    screen.steps(&[("D", "Enter deny"), ("\r", "denied")]);
    assert_eq!(
        hook.decision(),
        json!({"behavior": "deny", "message": "The user denied this call."})
    );
    let hook = ask(&mut screen, "touch three");
    screen.press("H");
    assert_eq!(hook.reply(), Value::Null);
}

#[test]
fn a_viewer_that_ends_or_stops_in_mid_prompt_hands_it_back() {
    for signal in [Signal::KILL, Signal::TERM, Signal::STOP] {
        let sandbox = Sandbox::new();
        let (screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, ANSWERS));
        let hook = agent.asks("touch one");
        screen.wait_for_card("$ touch one");
        screen.signal(signal);
        assert_eq!(hook.reply(), Value::Null);
        assert_eq!(agent.asks("touch two").reply(), Value::Null);
    }
}

#[test]
fn pasted_text_answers_nothing() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, ANSWERS));
    let hook = agent.asks("touch one");
    screen.wait_for_card("$ touch one");
    screen.press("\x1b[200~A\x1b[201~");
    screen.steps(&[("A A", "as pasted text does")]);
    screen.steps(&[("G", "J its pane")]);
    screen.wait_for_card("$ touch one");
    screen.deny("No.");
    assert_eq!(hook.decision()["behavior"], "deny");
}

#[test]
fn without_a_viewer_or_with_nonsense_the_hook_is_silent() {
    let sandbox = Sandbox::new();
    assert_eq!(Agent::new(&sandbox, ANSWERS).asks("python3").reply(), Value::Null);
    assert_eq!(sandbox.home().read_dir().unwrap().count(), 0);
    let _screen = viewer(&sandbox, &[]);
    for nonsense in ["", "{", "[]", "{}", r#"{"hook_event_name":7,"session_id":[]}"#] {
        assert_eq!(Hook::fire(&sandbox, nonsense).reply(), Value::Null);
    }
}

#[test]
fn the_socket_is_used_only_in_a_private_folder() {
    let sandbox = Sandbox::new();
    let (screen, folder) = (viewer(&sandbox, &[]), sandbox.home().join(FOLDER));
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(Agent::new(&sandbox, ANSWERS).asks("touch one").reply(), Value::Null);
    assert!(screen.screen().contains("hooks ○"));
    Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]).wait_for("gets no hooks");
    let mut stopper = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0", "--break", "Bash"]);
    stopper.wait_for("breakpoints need the agents' hooks");
    assert_eq!(stopper.wait_for_exit(), 1);
}

#[test]
fn stalled_connections_hold_up_no_prompt() {
    let sandbox = Sandbox::new();
    let (mut screen, mut agent) = (viewer(&sandbox, &[]), Agent::new(&sandbox, ANSWERS));
    let mut stalled = Vec::new();
    for socket in ["viewer.sock", "1.sock"] {
        let path = sandbox.home().join(FOLDER).join(socket);
        stalled.extend((0..120).map(|_| UnixStream::connect(&path).unwrap()));
        stalled.last().unwrap().write_all(b"{\"hook\":").unwrap();
    }
    let hook = agent.asks("touch one");
    screen.wait_for_card("$ touch one");
    screen.press("A");
    assert_eq!(hook.decision(), json!({"behavior": "allow"}));
}

#[test]
fn hooks_that_fire_at_once_all_arrive() {
    let sandbox = Sandbox::new();
    let _screen = viewer(&sandbox, &["--record", "saved"]);
    let fire = |number: usize| {
        let payload = json!({
            "session_id": "s",
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_use_id": format!("call-{number}"),
            "tool_input": {"command": "ls"},
        });
        Hook::fire(&sandbox, &payload.to_string())
    };
    for hook in (0..80).map(fire).collect::<Vec<_>>() {
        assert_eq!(hook.reply(), Value::Null);
    }
    let calls = || sandbox.summary(&[sandbox.home().join("saved")])["totals"]["tool_calls"].clone();
    eventually(|| format!("80 calls, not {}", calls()), || (calls() == 80).then_some(()));
}
