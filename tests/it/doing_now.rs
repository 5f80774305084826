//! What an agent is doing now: its tasks, its shells and their output, and what is still wrong.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use spanwatch_ingest::api::Places;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_model::{Session, Time};

use crate::fixtures;
use crate::sandbox::{BINARY, Sandbox};
use crate::screens::{Stage, snapshot_of};
use crate::script::{Script, append, rollout};
use crate::terminal::Terminal;

fn session(script: &mut Script, sandbox: &Sandbox) -> Session {
    let (batch, _) = fixtures::observe_paths(&[script.save_in(sandbox)]);
    Session::clone(&snapshot_of(batch, moment(script)).sessions[0])
}

fn moment(script: &Script) -> Time {
    Time::from_nanos(script.clock * 1_000_000).unwrap()
}

fn with_details(script: &mut Script, tool: &str, input: Value, details: Value) {
    script.used(tool, input, "ok").amend("/toolUseResult", details);
}

fn create(script: &mut Script, id: &str, subject: &str) {
    let task = json!({"task": {"id": id, "subject": subject}});
    with_details(script, "TaskCreate", json!({"subject": subject}), task);
}

fn update<'a>(script: &'a mut Script, id: &str, status: &str) -> &'a mut Script {
    script.used("TaskUpdate", json!({"taskId": id, "status": status}), "ok")
}

fn start_shell(script: &mut Script, id: &str, command: &str) {
    with_details(script, "Bash", json!({"command": command}), json!({"backgroundTaskId": id}));
}

fn fail(script: &mut Script) {
    script.amend("/message/content/0/is_error", json!(true));
}

fn progress_in(lines: &str) -> Option<String> {
    let sandbox = Sandbox::new();
    let (batch, _) = fixtures::observe_paths(&[sandbox.write("session.jsonl", lines)]);
    progress(&snapshot_of(batch, fixtures::much_later()).sessions[0])
}

fn progress(session: &Session) -> Option<String> {
    let tasks = session.tasks()?;
    Some(format!("{}/{} {}", tasks.done(), tasks.total(), tasks.current().unwrap_or("-")))
}

fn busy_day(mut script: Script) -> Script {
    script.prompt("Remove the dead code");
    for (id, subject) in [("1", "Clean orders"), ("2", "Clean shipping"), ("3", "Run the suite")] {
        create(&mut script, id, subject);
    }
    update(&mut script, "1", "completed");
    update(&mut script, "2", "in_progress");
    start_shell(&mut script, "bserver", "npm run dev");
    script.call("suite", "./integration.sh").pause(42);
    script
}

/// It is made, under the sandbox's `tmp`.
fn tasks_folder(script: &Script, sandbox: &Sandbox) -> PathBuf {
    let user = rustix::process::getuid().as_raw();
    let folder =
        sandbox.home().join(format!("tmp/claude-{user}/-work-api/{}/tasks", script.session));
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

#[test]
fn tasks_with_ids_are_added_changed_and_removed_by_calls_that_went_well() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    script.prompt("Tidy up");
    assert_eq!(progress(&session(&mut script, &sandbox)), None);
    for (id, subject) in [("1", "Orders"), ("2", "Refunds"), ("3", "Shipping")] {
        create(&mut script, id, subject);
    }
    let planned = moment(&script);
    update(&mut script, "1", "completed").prompt("Go on");
    update(&mut script, "3", "in_progress");
    fail(update(&mut script, "2", "completed"));
    let whole = session(&mut script, &sandbox);
    assert_eq!(progress(&whole).unwrap(), "1/3 Shipping");
    assert_eq!(progress(&whole.at(planned)).unwrap(), "0/3 Orders");

    update(&mut script, "2", "deleted");
    update(&mut script, "3", "completed");
    assert_eq!(progress(&session(&mut script, &sandbox)).unwrap(), "2/2 -");
    create(&mut script, "4", "Docs");
    assert_eq!(progress(&session(&mut script, &sandbox)).unwrap(), "0/1 Docs");
}

#[test]
fn an_update_gains_its_tasks_words_when_the_start_of_the_session_is_read() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    create(script.prompt("Plan it"), "1", "Round once");
    let start = sandbox.write("start.jsonl", &script.take());
    let end = update(script.prompt("Do it"), "1", "completed").save_in(&sandbox);
    let (batch, _) = fixtures::observe_paths(std::slice::from_ref(&end));
    let (whole, bodies) = fixtures::observe_paths(&[end, start]);
    let now = moment(&script);
    let mut stage = Stage::new(snapshot_of(batch, now), bodies, now);
    assert!(stage.screen(100, 20).contains("#1 completed "));
    stage.app.update(snapshot_of(whole, now), now);
    assert!(stage.screen(100, 20).contains("#1 completed: Round once"));
}

#[test]
fn a_whole_list_replaces_the_one_before_and_goes_stale() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let task = |text, status| json!({"content": text, "status": status});
    script.prompt("Fix it").used("TodoWrite", json!({"todos": [task("Look", "pending")]}), "ok");
    let todos = [task("Find it", "completed"), task("Round once", "in_progress")];
    script.used("TodoWrite", json!({"todos": todos}), "ok");
    assert_eq!(progress(&session(&mut script, &sandbox)).unwrap(), "1/2 Round once");
    for is_stale in [false, false, true] {
        script.prompt("Something else").reply("Yes.");
        assert_eq!(session(&mut script, &sandbox).tasks().unwrap().is_stale, is_stale);
    }
    script.used("TodoWrite", json!({"todos": []}), "ok");
    assert_eq!(progress(&session(&mut script, &sandbox)), None);
}

#[test]
fn codex_keeps_its_list_as_a_plan() {
    let step = |text, status| json!({"step": text, "status": status});
    let plan = json!({"plan": [step("Build", "completed"), step("Deploy", "pending")]});
    let lines = rollout("Ship it", &[("update_plan", &plan.to_string(), "Plan updated")]);
    assert_eq!(progress_in(&lines).unwrap(), "1/2 Deploy");
}

#[test]
fn cursor_lists_its_tasks_and_then_only_those_that_change() {
    let task = |id, text, status| json!({"id": id, "content": text, "status": format!("TODO_STATUS_{status}")});
    let whole = [
        task("a", "Build", "IN_PROGRESS"),
        task("b", "Tag", "PENDING"),
        task("c", "Go", "PENDING"),
    ];
    let changed =
        [task("a", "", "COMPLETED"), task("b", "", "CANCELLED"), task("d", "Test", "IN_PROGRESS")];
    let mut lines = String::new();
    for (todos, merge, expected) in [(whole, false, "0/3 Build"), (changed, true, "1/3 Test")] {
        let call = json!({
            "type": "tool_call", "agent_id": "a", "run_id": "r", "call_id": expected,
            "name": "updateTodos", "status": "completed", "args": {"todos": todos, "merge": merge},
        });
        lines += &format!("{call}\n");
        assert_eq!(progress_in(&lines).unwrap(), expected);
    }
}

#[test]
fn hooks_alone_bring_a_list() {
    let todos = json!({"todos": [{"content": "Build", "status": "in_progress"}]});
    let mut lines = String::new();
    for (step, event) in (0..).zip(["PreToolUse", "PostToolUse"]) {
        let payload = json!({
            "session_id": "s", "transcript_path": "/home/dev/.claude/projects/p/s.jsonl",
            "hook_event_name": event, "tool_name": "TodoWrite", "tool_use_id": "c",
            "tool_input": todos,
        });
        let at = 1_700_000_000_000_u64 + step;
        lines += &format!("{}\n", json!({"id": event, "at_unix_ms": at, "payload": payload}));
    }
    assert_eq!(progress_in(&lines).unwrap(), "0/1 Build");
}

#[test]
fn copilot_keeps_its_list_in_markdown() {
    let todos = json!({"todos": "# Plan\n- [x] Build\n- [ ] Deploy"});
    let events = [
        ("session.start", json!({"sessionId": "s", "producer": "copilot-agent", "version": 1})),
        ("user.message", json!({"content": "Ship it"})),
        (
            "tool.execution_start",
            json!({"toolCallId": "c", "toolName": "update_todo", "arguments": todos}),
        ),
        ("tool.execution_complete", json!({"toolCallId": "c", "success": true})),
    ];
    let mut lines = String::new();
    for (second, (kind, data)) in events.into_iter().enumerate() {
        let (id, timestamp) = (format!("e{second}"), format!("2026-01-01T10:00:0{second}Z"));
        let event =
            json!({"type": kind, "data": data, "id": id, "parentId": null, "timestamp": timestamp});
        lines += &format!("{event}\n");
    }
    assert_eq!(progress_in(&lines).unwrap(), "1/2 Deploy");
}

#[test]
fn a_background_shell_runs_until_it_is_reported_stopped_or_seen_to_have_ended() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    script.prompt("Start them");
    for id in ["b1", "b2", "b3", "b4", "b5"] {
        start_shell(&mut script, id, "serve");
    }
    with_details(&mut script, "TaskStop", json!({}), json!({"task_id": "b1"}));
    with_details(
        &mut script,
        "BashOutput",
        json!({}),
        json!({"shellId": "b2", "status": "failed"}),
    );
    let polled = json!({"task": {"task_id": "b3", "status": "running"}});
    with_details(&mut script, "TaskOutput", json!({}), polled);
    script.reply("They run.").prompt(
        "<task-notification>\n<task-id>b4</task-id>\n<status>completed</status>\n</task-notification>",
    );
    let shells = session(&mut script, &sandbox).shells();
    assert_eq!(shells.iter().flat_map(|shell| &shell.id).collect::<Vec<_>>(), ["b3", "b5"]);
}

#[test]
fn the_checklist_and_the_shells_lie_beneath_the_tree() {
    let (sandbox, mut script) = (Sandbox::new(), busy_day(Script::old()));
    let (batch, bodies) = fixtures::observe_paths(&[script.save_in(&sandbox)]);
    let now = moment(&script);
    let mut stage = Stage::new(snapshot_of(batch, now), bodies, now);
    insta::assert_snapshot!("now", stage.screen(100, 26));
    assert!(stage.screen(200, 40).contains("#2 in progress: Clean shipping"));
    insta::assert_snapshot!("summary-80x24", stage.press("s").screen(80, 24));
}

#[test]
fn a_running_commands_output_shows_as_it_grows() {
    let (sandbox, mut script) = (Sandbox::new(), busy_day(Script::recent()));
    let folder = tasks_folder(&script, &sandbox);
    std::fs::write(folder.join("bserver.output"), "listening on 8123\n").unwrap();
    std::fs::write(folder.join("bsuite.output"), "case 1 ok\n").unwrap();
    let temporary = format!("CLAUDE_CODE_TMPDIR={}/tmp", sandbox.home().display());
    let transcript = script.save_in(&sandbox);
    let args = [&temporary, BINARY, transcript.to_str().unwrap()];
    let terminal = Terminal::start_program(&sandbox, "/usr/bin/env", args);
    terminal.wait_for("npm run dev · listening on 8123");
    terminal.wait_for("case 1 ok");
    append(&folder.join("bsuite.output"), "10%\r\x1b]0;taken\x07100% done\n");
    terminal.wait_for("  100% done");
    assert!(!terminal.raw().contains("taken"));

    script.result("suite", "All passed.").append_to(&transcript);
    terminal.wait_until_gone("case 1 ok");
}

#[test]
fn only_the_end_of_a_file_in_the_agents_own_folder_is_read() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    script.prompt("Start them");
    for id in ["blarge", "blink", "../outside"] {
        start_shell(&mut script, id, "serve");
    }
    script.call("suite", "pytest");
    let folder = tasks_folder(&script, &sandbox);
    std::fs::write(folder.join("blarge.output"), "line\n".repeat(100_000) + "last\n").unwrap();
    std::fs::write(folder.join("../outside.output"), "private").unwrap();
    symlink("../outside.output", folder.join("blink.output")).unwrap();
    std::fs::write(folder.join("bown.output"), "collected").unwrap();

    let variables = [("CLAUDE_CODE_TMPDIR".to_owned(), sandbox.home().join("tmp"))].into();
    let places = Places { variables, ..Places::default() };
    let session = session(&mut script, &sandbox);
    let read = |index: usize| REGISTRY.running_output(&places, &session, &session.shells()[index]);
    let large = read(0).unwrap();
    assert!(large.len() < 20_000 && large.starts_with("line\n") && large.ends_with("last\n"));
    assert_eq!([read(1), read(2)], [None, None]);
    assert_eq!(read(3).unwrap(), "collected");

    std::fs::write(folder.join("bother.output"), "whose?").unwrap();
    assert_eq!(read(3), None);
    std::fs::rename(&folder, sandbox.home().join("elsewhere")).unwrap();
    symlink(sandbox.home().join("elsewhere"), &folder).unwrap();
    assert_eq!(read(0), None);
}

#[test]
fn a_failure_counts_once_until_it_is_made_good_or_the_next_turn_begins() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    script.prompt("Fix it");
    for command in ["pytest -x tests/cart.py", "pytest -x tests/cart.py", "make lint"] {
        fail(script.ran(command, "Exit code 2"));
    }
    script.ran("make docs", "ok");
    assert_eq!(session(&mut script, &sandbox).unresolved_failures(), 2);
    script.ran("pytest -q 2>&1 | tail", "3 passed");
    assert_eq!(session(&mut script, &sandbox).unresolved_failures(), 1);
    script.reply("The linter fails.").prompt("Never mind").reply("Fine.");
    assert_eq!(session(&mut script, &sandbox).unresolved_failures(), 0);
}
