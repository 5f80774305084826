//! Sessions out of view leave memory and come back, and nothing is lost or counted twice by it.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use serde_json::json;
use spanwatch_ingest::api::Age;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::{is_read_file_by_file, read_alone, read_paths};
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::insight::Archived;
use spanwatch_model::{Key, Role, Session, Status};
use spanwatch_store::{Engine, History};

use crate::fixtures::{self, much_later};
use crate::history::{chat, options};
use crate::properties::account;
use crate::sandbox::{BINARY, Sandbox};
use crate::screens::snapshot_of;
use crate::script::{SESSION, Script, append, post_traces, traces};
use crate::terminal::{Terminal, eventually};

/// A viewer's engine that has room for nothing but its latest sessions and the one in view.
struct Viewer {
    engine: Arc<Engine>,
    others: Script,
}

impl Viewer {
    fn reading(paths: &[PathBuf]) -> Viewer {
        let engine = Engine::new(&REGISTRY, Bodies::new(Some(Bodies::DEFAULT_CAP), None));
        engine.limit_memory(Some(1), engine.inlet(|_| {}));
        engine.set_prices(&Default::default());
        read_paths(paths, &engine.inlet(|_| {})).unwrap();
        Viewer { engine, others: Script::old() }
    }

    /// Brings newer sessions until it has gone.
    fn evict(&mut self, session: Key) {
        self.engine.show(Key::new(Role::Session, "none"));
        self.engine.snapshot();
        let is_gone = || {
            self.others.session = format!("other-{}", self.others.clock);
            let lines = std::io::Cursor::new(self.others.prompt("go").take());
            read_stream(lines, "other", None, Age::Live, &self.engine.inlet(|_| {})).unwrap();
            self.engine.snapshot().session(session).is_none().then_some(())
        };
        eventually(|| "the session to be evicted".into(), is_gone);
    }

    /// A session comes back on a thread of its own, a file at a time.
    fn wait_until_it_is(&self, session: Key, expected: &str, context: &str) {
        let shown = || self.engine.snapshot().session(session).map(|it| account_of(it));
        let difference = || {
            account::assert_same(expected, &shown().unwrap_or_default(), context);
            context.to_owned()
        };
        eventually(difference, || shown().filter(|shown| shown == expected));
    }
}

fn account_of(session: &Session) -> String {
    account::of_session(session, much_later())
}

/// Each conversation, with its account when nothing is ever evicted.
fn never_evicted(paths: &[PathBuf]) -> Vec<(Archived, String)> {
    let options = options(&Sandbox::new());
    let engine = Engine::new(&REGISTRY, Bodies::new(Some(Bodies::DEFAULT_CAP), None));
    engine.read(paths, &options).unwrap();
    let snapshot = engine.snapshot();
    let survey = History::of_paths(paths.to_vec(), &options).survey(&[], much_later(), &|_| {});
    let mut sessions = Vec::new();
    for archived in survey.sessions {
        let session = snapshot.session(archived.digest.key()).unwrap();
        // One that waits for the user is never evicted.
        if session.state != spanwatch_model::State::Waiting {
            sessions.push((archived, account_of(session)));
        }
    }
    sessions
}

#[test]
fn evicting_and_opening_again_equals_never_evicting() {
    for view in fixtures::views() {
        if !view.inputs.iter().all(|input| is_read_file_by_file(input, &REGISTRY)) {
            continue;
        }
        let mut viewer = Viewer::reading(&view.inputs);
        for (archived, expected) in never_evicted(&view.inputs).iter().rev().take(2) {
            let key = archived.digest.key();
            viewer.evict(key);
            viewer.engine.open(key, archived.whereabouts.clone());
            viewer.wait_until_it_is(key, expected, &view.name);
        }
    }
}

#[test]
fn a_fork_that_is_heard_of_again_comes_back_whole_each_time_with_its_copies_marked() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    let shared = script.prompt("the start").reply("Done.").take();
    let parent = sandbox.write("a.jsonl", &shared);
    script.session = "fork".into();
    let own = script.prompt("go on").reply("Done.").take();
    let fork = sandbox.write("b.jsonl", &(shared.replace(SESSION, "fork") + &own));
    let news = sandbox.write("c.jsonl", &script.prompt("and on").reply("Done.").take());
    let paths = [parent, fork, news.clone()];

    let mut viewer = Viewer::reading(&paths);
    for (archived, expected) in never_evicted(&paths) {
        let key = archived.digest.key();
        let file = if archived.digest.id == "fork" { &news } else { &paths[0] };
        for round in 0..3 {
            viewer.evict(key);
            viewer.engine.show(key);
            read_alone(file, &viewer.engine.inlet(|_| {})).unwrap();
            viewer.wait_until_it_is(key, &expected, &format!("round {round}"));
        }
    }
}

fn viewer_with_cap(sandbox: &Sandbox, nodes: usize, args: &[&str]) -> Terminal {
    sandbox.write(".config/spanwatch/config.toml", &format!("max_nodes = {nodes}\n"));
    Terminal::start(sandbox, args)
}

fn pick(terminal: &mut Terminal, words: &str) {
    terminal.press(&format!("o'{words}"));
    terminal.wait_for(" 1 session ╮");
    terminal.press("\r");
}

#[test]
fn an_evicted_transcript_is_read_again_when_it_is_picked() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    for number in 0..30 {
        script.session = format!("session-{number:03}");
        script.prompt(&format!("task {number:03}"));
        for call in 0..5 {
            let id = format!("{number}-{call}");
            script.call(&id, &format!("step {call} of {number:03}")).result(&id, "ok");
        }
        append(&script.path_in(&sandbox), script.take());
    }
    let mut terminal = viewer_with_cap(&sandbox, 10, &[".claude"]);
    terminal.wait_for("step 4 of 029");
    for number in ["015", "000", "015"] {
        pick(&mut terminal, number);
        terminal.wait_for(&format!("step 4 of {number}"));
    }
}

#[test]
fn a_session_from_the_network_comes_back_from_the_journal() {
    let sandbox = Sandbox::new();
    let mut terminal = viewer_with_cap(&sandbox, 10, &["--listen", "127.0.0.1:0"]);
    let port = terminal.port();
    for number in 1..=30 {
        let prompt = format!("task-{number:03} {}\nthe end of {number}.", "word ".repeat(30));
        assert_eq!(post_traces(port, traces(&[chat(number, &format!("s{number}"), &prompt)])), 200);
    }
    terminal.wait_for("task-0");
    pick(&mut terminal, "task-007");
    terminal.wait_for("■ task-007");
    terminal.wait_for("llm request");
    terminal.press("k");
    terminal.wait_for("the end of 7.");
}

#[test]
fn an_endless_session_drops_its_oldest_turns_and_keeps_their_totals() {
    let sandbox = Sandbox::new();
    let mut terminal = viewer_with_cap(&sandbox, 50, &["--listen", "127.0.0.1:0"]);
    let port = terminal.port();
    for number in 1..=100 {
        post_traces(port, traces(&[chat(number, "endless", &format!("step {number}."))]));
    }
    terminal.wait_for("step 100.");
    terminal.wait_for("has passed max_nodes");
    // Turns have no number once some are missing.
    terminal.wait_until_gone("#100");
    assert_eq!(sandbox.summary(&[])["totals"]["llm_requests"], json!(100));

    terminal.press("S");
    terminal.wait_for("Saved.");
    let files = sandbox.home().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let saved = Vec::from_iter(files.filter(|path| path.is_file()));
    let summary = sandbox.summary(&saved);
    assert_eq!(summary["totals"]["llm_requests"], json!(100));
    terminal.press("s");
    terminal.wait_for("Its oldest turns have left memory");
}

#[test]
fn following_events_past_the_cap_prints_each_once_also_for_a_session_that_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "max_nodes = 10\n");
    let mut script = Script::old();
    let mut work_in = |number: usize| {
        script.session = format!("s{number}");
        script.prompt("go").ran("make", "ok").ran("make test", "ok").reply("Done.");
        append(&script.path_in(&sandbox), script.take());
    };
    for number in 0..20 {
        work_in(number);
    }
    let all_events = || String::from_utf8(sandbox.run(["events", ".claude"]).stdout).unwrap();
    let mut command = sandbox.command(["events", "--follow", ".claude"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut printed = Vec::new();
    for number in [0, 20, 1, 21, 22, 23, 0] {
        work_in(number);
        printed.extend(lines.by_ref().take(all_events().lines().count() - printed.len()));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    // On a busy machine some files are read after the first lines are printed.
    printed.sort();
    assert_eq!(printed, Vec::from_iter(all_events().lines()));
}

#[test]
fn following_a_stream_past_the_cap_prints_each_event_once() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "max_nodes = 10\n");
    let mut command = sandbox.command(["events", "--follow", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut input = child.stdin.take().unwrap();
    let mut script = Script::old();
    for number in 0..15 {
        let turn = script.prompt(&format!("task {number}")).reply("Done.").take();
        input.write_all(turn.as_bytes()).unwrap();
        assert!(lines.next().unwrap().ends_with(&format!("you: task {number}")));
        assert!(lines.next().unwrap().ends_with("Done."));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
    assert_eq!(lines.next(), None);
}

#[test]
fn a_shelf_that_cannot_be_written_is_said_on_screen() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "max_nodes = 10\n");
    let mut script = Script::old();
    for number in 0..20 {
        script.prompt(&format!("task {number}")).ran("make", "ok").reply("Done.");
    }
    sandbox.write("long.jsonl", &script.take());
    let args = ["TMPDIR=/nowhere", BINARY, "long.jsonl"];
    let terminal = Terminal::start_program(&sandbox, "/usr/bin/env", args);
    assert!(terminal.wait_for("earlier turns stay in memory").contains("task 19"));
}

#[test]
fn a_session_stays_whole_when_a_thousand_others_come_between_its_hooks() {
    const SESSIONS: usize = 1_100;
    let turn = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
    let events = [turn, turn].concat();
    // The others come during a call, and then between two turns.
    for pause in [2, 4] {
        let mut hooks = String::new();
        let mut at = Script::old().clock;
        for steps in [0..pause, pause..events.len()] {
            for session in 0..SESSIONS {
                for step in steps.clone() {
                    let payload = json!({
                        "hook_event_name": events[step], "session_id": format!("session-{session}"),
                        "prompt_id": format!("prompt-{session}-{}", step / 4), "prompt": "test it",
                        "tool_use_id": "call_0", "tool_name": "Bash",
                        "tool_input": {"command": "npm test"},
                    });
                    at += 1_000;
                    hooks += &format!("{}\n", json!({"at_unix_ms": at, "payload": payload}));
                }
            }
        }
        let (batch, _) = fixtures::observe_paths(&[Sandbox::new().write("hooks.jsonl", &hooks)]);
        let sessions = snapshot_of(batch, much_later()).sessions;
        assert_eq!(sessions.len(), SESSIONS);
        for session in sessions {
            assert_eq!((session.turn_count(), session.totals.tool_calls), (2, 2));
            assert!(session.nodes().all(|node| node.status() == Status::Completed));
        }
    }
}
