//! Over every recording and stream: a restart shows what the live view did, and a session that is
//! saved or forgotten is parted exactly from the others.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use serde_json::json;
use spanwatch_ingest::api::Age;
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::storage::journal::{Journal, Retention};
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::Session;
use spanwatch_store::{Engine, History, journal};

use super::{JOURNAL, LISTEN, chat, options, segments, stdout};
use crate::fixtures::{self, much_later};
use crate::properties::account;
use crate::sandbox::Sandbox;
use crate::script::{SESSION, Script, post_traces, span, traces};
use crate::terminal::Terminal;

fn inputs() -> BTreeSet<PathBuf> {
    let inputs = fixtures::views().into_iter().flat_map(|view| view.inputs);
    let is_stream = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_str().unwrap();
        ["otlp.spanwatch", "stream.", "hooks."].iter().any(|start| name.starts_with(start))
    };
    inputs.filter(is_stream).collect()
}

/// A viewer's engine that has been piped this input.
fn receive(input: &Path, sandbox: &Sandbox) -> Arc<Engine> {
    let retention = Retention { age: Duration::MAX, bytes: Bodies::DEFAULT_CAP };
    let journal = Journal::new(Some(sandbox.home().join(JOURNAL)), retention);
    let engine = Engine::new(&REGISTRY, Bodies::new(None, None).with_journal(journal));
    engine.limit_memory(None, engine.inlet(|_| {}));
    engine.set_prices(&Default::default());
    let inlet = engine.inlet(|_| {});
    read_stream(File::open(input).unwrap(), "pipe", Some(0), Age::History, &inlet).unwrap();
    engine
}

/// The account of each conversation in these files.
fn restart(files: &[PathBuf], sandbox: &Sandbox) -> BTreeSet<String> {
    let history = History::of_paths(files.to_vec(), &options(sandbox));
    let survey = history.survey(&[], much_later(), &|_| {});
    let sessions = Vec::from_iter(&survey.sessions);
    history.visit(&survey, &sessions, |session, _| account_of(session)).into_iter().collect()
}

fn account_of(session: &Session) -> String {
    account::of_session(session, much_later())
}

/// Leaves out what rightly changes when a session is parted from the others. A process numbers its
/// records through all of its sessions, and a stream with no times is dated by its lines' order.
fn apart(accounts: BTreeSet<String>) -> BTreeSet<String> {
    static SHARED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^gap Records.*\n| at [0-9]{19}").unwrap());
    accounts.iter().map(|account| SHARED.replace_all(account, "").into_owned()).collect()
}

#[track_caller]
fn assert_same(expected: &BTreeSet<String>, actual: &BTreeSet<String>, what: &str, input: &Path) {
    let joined = |accounts: &BTreeSet<String>| accounts.iter().cloned().collect::<String>();
    account::assert_same(
        &joined(expected),
        &joined(actual),
        &format!("{what} {}", input.display()),
    );
}

#[test]
fn a_restart_a_saved_session_and_what_forget_leaves_all_equal_the_live_view() {
    for input in inputs() {
        let sandbox = Sandbox::new();
        let engine = receive(&input, &sandbox);
        let mut sessions = Vec::from_iter(engine.snapshot().sessions);
        sessions.retain(|session| session.is_conversation());
        let live: BTreeSet<String> = sessions.iter().map(|it| account_of(it)).collect();
        assert_same(&live, &restart(&segments(&sandbox), &sandbox), "restart of", &input);

        let Some(first) = sessions.first() else { continue };
        let saved = sandbox.home().join("saved");
        journal::save(first, &engine, &saved).unwrap();
        let (alone, others): (BTreeSet<_>, _) =
            live.into_iter().partition(|account| *account == account_of(first));
        assert_same(&apart(alone), &apart(restart(&[saved], &sandbox)), "saved from", &input);

        let options = options(&sandbox);
        let all = History::of_homes(&options).survey(&[], much_later(), &|_| {}).sessions;
        let archived = all.iter().find(|session| session.digest.key() == first.key()).unwrap();
        journal::erase(archived, &all, &options).unwrap();
        let left = restart(&segments(&sandbox), &sandbox);
        assert_same(&apart(others), &apart(left), "left of", &input);
    }
}

#[test]
fn two_piped_runs_of_one_thread_stay_two_and_a_copy_of_one_counts_once() {
    let run = |command: &str, tokens: u64| {
        let item = json!({
            "id": "item_0", "type": "command_execution", "command": command, "status": "completed",
        });
        let events = [
            json!({"type": "thread.started", "thread_id": SESSION}),
            json!({"type": "turn.started"}),
            json!({"type": "item.completed", "item": item}),
            json!({"type": "turn.completed", "usage": {"input_tokens": 9, "output_tokens": tokens}}),
        ];
        events.map(|event| format!("{event}\n")).concat()
    };
    let sandbox = Sandbox::new();
    let first = sandbox.write("runs/first.jsonl", &run("ls", 10));
    let second = sandbox.write("runs/second.jsonl", &run("ls", 20));
    sandbox.write("runs/copy.jsonl", &run("ls", 10));
    receive(&first, &sandbox);
    receive(&second, &sandbox);
    for paths in [vec![], vec!["runs".into()]] {
        let totals = &sandbox.summary(&paths)["totals"];
        assert_eq!((&totals["tool_calls"], &totals["tokens"]["output"]), (&json!(2), &json!(30)));
    }
}

#[test]
fn the_screen_says_once_that_there_is_a_journal_and_sources_always_does() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    post_traces(terminal.port(), traces(&[chat(1, "one", "a quince")]));
    terminal.wait_for("now kept on disk for 30 days");
    terminal.press("q");
    assert_eq!(terminal.wait_for_exit(), 0);
    assert!(stdout(sandbox.run(["forget", "--help"])).contains("keep_days"));

    let mut terminal = Terminal::start(&sandbox, LISTEN);
    assert!(!terminal.wait_for("a quince").contains("now kept"));
    terminal.press("dG");
    terminal.wait_for(&format!("for 30 days, in ~/{JOURNAL}"));
}

#[test]
fn saving_names_the_agents_file_and_says_so_again_after_quitting() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, LISTEN);
    let port = terminal.port();
    let mut script = Script::recent();
    script.prompt("a quince").call("c", "make").save_in(&sandbox);
    let transcript = format!("~/.claude/projects/-work-api/{SESSION}.jsonl");
    terminal.wait_for("Bash make");
    terminal.press("S");
    terminal.wait_for(&format!("Nothing to save: this session is in {transcript} already."));

    let ids = json!({"session.id": SESSION, "tool_use_id": "c", "tool_name": "Bash"});
    let call = span(9, 2, 1, "claude_code.tool", script.clock..script.clock + 6500, ids);
    post_traces(port, traces(&[call]));
    terminal.wait_for("6.5s");
    terminal.press("S");
    terminal.wait_for("Saved.");
    terminal.press("\x03");
    terminal.wait_for_exit();
    terminal.wait_until_restored();
    assert!(terminal.wait_for(&format!(".spanwatch {transcript}")).starts_with("Saved. Open it"));
}

#[test]
fn saving_names_a_rollout_and_not_its_lock() {
    let sandbox = Sandbox::new();
    let rollout = ".codex/sessions/2026/01/01/rollout-thread.jsonl";
    sandbox.write(rollout, &crate::script::rollout("a quince", &[]));
    sandbox.write(".codex/thread-writer-locks/thread.lock", "");
    let mut terminal = Terminal::start(&sandbox, ["thread"]);
    terminal.wait_for("a quince");
    terminal.press("S");
    terminal.wait_for(&format!("this session is in ~/{rollout} already."));
}
