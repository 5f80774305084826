//! OpenClaw, Hermes and bub: their trees, finding them with no set-up, and databases that are being
//! written.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::json;

use crate::codex::Watch;
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::{fixtures, outline};

const HERMES: &str = ".hermes/state.db";
const OPENCLAW: &str = ".openclaw/agents/main/agent/openclaw-agent.sqlite";
const TAPE: &str = ".bub/tapes/386a62c9e05fe5c9__fe01ce2a7fbac8fa.jsonl";
const HERMES_TABLES: &str = "
    CREATE TABLE schema_version (version);
    INSERT INTO schema_version VALUES (22);
    CREATE TABLE sessions (id PRIMARY KEY, source, parent_session_id, output_tokens);
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content, tool_calls, timestamp
    );
    INSERT INTO sessions VALUES ('s1', 'cli', NULL, 7);";
const VIEWER: [&str; 2] = ["--listen", "127.0.0.1:0"];

#[test]
fn trees_have_the_expected_shape() {
    for (name, inputs) in [
        ("openclaw", &["home"][..]),
        ("hermes", &["home"]),
        ("bub", &["home", "otlp.spanwatch.gz"]),
    ] {
        let inputs: Vec<_> = inputs
            .iter()
            .map(|input| fixtures::path(&format!("{name}/fix-test/{input}")))
            .collect();
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&inputs).0));
    }
}

#[test]
fn each_is_found_with_no_set_up_and_nothing_is_left_beside_it() {
    let sandbox = Sandbox::new();
    let files = [("hermes", HERMES), ("openclaw", OPENCLAW), ("bub", TAPE)]
        .map(|(agent, file)| install(&sandbox, agent, file));
    let summary = sandbox.summary(&[]);
    let mut agents: Vec<_> = summary["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|s| s["agent"].as_str().unwrap())
        .collect();
    agents.sort_unstable();
    assert_eq!(agents, ["bub", "hermes", "openclaw"]);
    assert_eq!(files.map(|file| file.parent().unwrap().read_dir().unwrap().count()), [1; 3]);
}

#[test]
fn a_database_is_followed_from_its_creation_through_its_log_alone() {
    let sandbox = Sandbox::new();
    let viewer = Terminal::start(&sandbox, VIEWER);
    viewer.port();
    let path = place(&sandbox, HERMES);
    let writer = writer(&path);
    writer.execute_batch(HERMES_TABLES).unwrap();
    let main_file = std::fs::read(&path).unwrap();
    for (role, text) in
        [("user", "first question"), ("assistant", "first answer"), ("user", "second question")]
    {
        say(&writer, "s1", role, text);
        viewer.wait_for(text);
    }
    assert_eq!(std::fs::read(&path).unwrap(), main_file);
}

#[test]
fn an_old_session_wakes_when_its_log_is_written() {
    let sandbox = Sandbox::new();
    let writer = writer(&install(&sandbox, "openclaw", OPENCLAW));
    let viewer = Terminal::start(&sandbox, VIEWER);
    viewer.wait_for("what did you change?");
    let now = jiff::Timestamp::now();
    let entry = json!({
        "type": "message",
        "id": "new",
        "timestamp": now.to_string(),
        "message": {"role": "user", "content": "one more thing"},
    });
    let insert = "INSERT INTO transcript_events (session_id, seq, event_json, created_at)
        SELECT session_id, 19, ?, 0 FROM session_windows";
    writer.execute(insert, [entry.to_string()]).unwrap();
    viewer.wait_for("one more thing");
}

#[test]
fn an_open_transaction_is_neither_seen_nor_held_up() {
    let sandbox = Sandbox::new();
    let path = place(&sandbox, "odd ?#% name.db");
    let writer = writer(&path);
    writer.execute_batch(HERMES_TABLES).unwrap();
    say(&writer, "s1", "user", "committed");
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    say(&writer, "s1", "user", "not committed");
    assert_eq!(sandbox.summary(&[path])["sessions"][0]["user_prompts"], json!(["committed"]));
    writer.execute_batch("COMMIT").unwrap();
}

#[test]
fn a_bad_database_is_explained_and_the_others_go_on() {
    let newer = format!("{HERMES_TABLES} UPDATE schema_version SET version = 23;");
    let locked = format!(
        "{HERMES_TABLES} PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; DELETE FROM sessions;"
    );
    let changed = format!("{HERMES_TABLES} ALTER TABLE messages DROP COLUMN session_id;");
    for (statements, cause) in [
        ("", "half created"),
        (&newer, "version 23 is newer"),
        (&locked, "locked"),
        (&changed, "no such column: session_id"),
    ] {
        let sandbox = Sandbox::new();
        install(&sandbox, "bub", TAPE);
        let writer = writer(&place(&sandbox, HERMES));
        writer.execute_batch(statements).unwrap();
        let summary = sandbox.summary(&[]);
        assert!(summary["skipped"].to_string().contains(cause), "{cause}: {summary}");
        assert!(
            summary["sessions"].as_array().unwrap().iter().any(|session| session["agent"] == "bub")
        );
    }
}

#[test]
fn a_locked_database_is_read_once_it_is_free() {
    let sandbox = Sandbox::new();
    let writer = writer(&place(&sandbox, HERMES));
    writer.execute_batch(&format!("{HERMES_TABLES} PRAGMA locking_mode = EXCLUSIVE;")).unwrap();
    say(&writer, "s1", "user", "behind the lock");
    let viewer = Terminal::start(&sandbox, VIEWER);
    viewer.wait_for("is locked");
    drop(writer);
    viewer.wait_for("behind the lock");
}

#[test]
fn a_hermes_subagent_is_part_of_its_parents_session() {
    let sandbox = Sandbox::new();
    let path = place(&sandbox, HERMES);
    let writer = writer(&path);
    writer
        .execute_batch(&format!(
            "{HERMES_TABLES} INSERT INTO sessions VALUES ('s2', 'subagent', 's1', 5);"
        ))
        .unwrap();
    say(&writer, "s1", "user", "delegate it");
    say(&writer, "s1", "assistant", "");
    let calls = json!([{
        "id": "c1",
        "function": {"name": "delegate_task", "arguments": r#"{"goal": "count files"}"#},
    }]);
    writer
        .execute("UPDATE messages SET tool_calls = ? WHERE role = 'assistant'", [calls.to_string()])
        .unwrap();
    say(&writer, "s2", "user", "count files");
    say(&writer, "s2", "assistant", "three");
    let summary = sandbox.summary(std::slice::from_ref(&path));
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(["delegate it"]));
    assert_eq!(summary["sessions"][0]["totals"]["tokens"]["output"], 12);
    drop(writer);
    let tree = outline::of(fixtures::observe_paths(&[path]).0);
    assert!(tree.contains("\n        Subagent completed"), "{tree}");
}

#[test]
fn a_session_that_is_watched_by_its_id_gets_its_new_subagent_and_no_other_session() {
    let sandbox = Sandbox::new();
    let writer = writer(&place(&sandbox, HERMES));
    writer.execute_batch(HERMES_TABLES).unwrap();
    let begin = |row: &str| writer.execute_batch(&format!("INSERT INTO sessions VALUES ({row})"));
    begin("'20270104_own', 'cli', NULL, 7").unwrap();
    say(&writer, "20270104_own", "user", "delegate it");
    let terminal = Terminal::start(&sandbox, ["20270104_own"]);
    terminal.wait_for("delegate it");

    begin("'20270104_sub', 'subagent', '20270104_own', 5").unwrap();
    say(&writer, "s1", "user", "unrelated");
    say(&writer, "20270104_sub", "user", "count files");
    terminal.wait_for("count files");
    assert!(!terminal.screen().contains("unrelated"), "{}", terminal.screen());
}

#[test]
fn a_followed_hermes_session_goes_on_after_hundreds_of_others() {
    let sandbox = Sandbox::new();
    let path = place(&sandbox, HERMES);
    let writer = writer(&path);
    writer.execute_batch(&format!("BEGIN; {HERMES_TABLES}")).unwrap();
    say(&writer, "s1", "user", "first");
    for number in 0..300 {
        say(&writer, &format!("s2-{number}"), "user", "another");
    }
    writer.execute_batch("COMMIT").unwrap();
    let mut watch = Watch::start(vec![path.clone()], None);
    watch.until_it_matches(&path);
    say(&writer, "s1", "assistant", "at last");
    watch.until_it_matches(&path);
}

#[test]
fn a_database_copied_with_its_log_is_read_whole_and_left_as_it_was() {
    let sandbox = Sandbox::new();
    let live = install(&sandbox, "hermes", ".hermes/state.db");
    let writer = writer(&live);
    let session: String =
        writer.query_row("SELECT id FROM sessions", [], |row| row.get(0)).unwrap();
    say(&writer, &session, "user", "only in the log");
    let copy = place(&sandbox, "copy/state.db");
    std::fs::copy(&live, &copy).unwrap();
    std::fs::copy(live.with_extension("db-wal"), copy.with_extension("db-wal")).unwrap();
    let files = || {
        let mut files = std::collections::BTreeMap::new();
        for entry in copy.parent().unwrap().read_dir().unwrap().flatten() {
            files.insert(entry.file_name(), std::fs::read(entry.path()).unwrap());
        }
        files
    };

    let before = files();
    assert!(sandbox.summary(std::slice::from_ref(&copy)).to_string().contains("only in the log"));
    let after = files();
    assert!(after.keys().eq(before.keys()), "{:?}", after.keys());
    assert!(after == before, "a file has changed");
}

#[test]
fn hermes_calls_that_share_an_id_stay_apart() {
    let sandbox = Sandbox::new();
    let path = place(&sandbox, HERMES);
    let writer = writer(&path);
    writer.execute_batch(HERMES_TABLES).unwrap();
    writer.execute_batch("ALTER TABLE messages ADD tool_call_id DEFAULT 'call_0'").unwrap();
    let call = json!({"id": "call_0", "function": {"name": "terminal", "arguments": "{}"}});
    say(&writer, "s1", "user", "go");
    say(&writer, "s1", "assistant", "");
    let update = "UPDATE messages SET tool_calls = ? WHERE role = 'assistant'";
    writer.execute(update, [json!([call, call]).to_string()]).unwrap();
    say(&writer, "s1", "tool", r#"{"exit_code": 0}"#);
    say(&writer, "s1", "tool", r#"{"exit_code": 1}"#);
    let summary = sandbox.summary(&[path]);
    let calls = summary["sessions"][0]["tool_calls"].as_array().unwrap();
    let mut statuses: Vec<_> = calls.iter().map(|call| call["status"].as_str().unwrap()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, ["completed", "failed"]);
}

fn place(sandbox: &Sandbox, file: &str) -> PathBuf {
    let path = sandbox.home().join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

fn install(sandbox: &Sandbox, agent: &str, file: &str) -> PathBuf {
    let path = place(sandbox, file);
    std::fs::copy(fixtures::path(&format!("{agent}/fix-test/home/{file}")), &path).unwrap();
    path
}

fn writer(path: &Path) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.pragma_update(None, "journal_mode", "wal").unwrap();
    connection
}

fn say(writer: &Connection, session: &str, role: &str, text: &str) {
    let now = jiff::Timestamp::now().as_duration().as_secs_f64();
    let insert = "INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)";
    writer.execute(insert, (session, role, text, now)).unwrap();
}
