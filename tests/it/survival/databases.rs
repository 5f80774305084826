//! A database is read a few sessions at a time. One with no log is read without a lock, so its
//! writer can commit in the middle.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rusqlite::Connection;
use spanwatch_ingest::api::{DatabaseFormat, Delivery, Formats, Inlet, Registry, Sink, Tables};
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::{Follower, read_paths};
use spanwatch_model::{Key, Observation, Role, Time};

use crate::sandbox::Sandbox;

static REGISTRY: Registry = Registry {
    agents: &[],
    standards: &[Formats {
        records: &[],
        documents: &[],
        databases: &[&DatabaseFormat {
            producer: "test",
            recognises: |_| true,
            version: None,
            reader: |origin| {
                Box::new(Disturbed { path: origin.path.clone().unwrap(), is_listed: false })
            },
        }],
        results: &[],
        otlp: &[],
    }],
};

/// Says how many commits are still to come for a session, and makes the next one before it returns.
#[derive(Clone)]
struct Disturbed {
    path: PathBuf,
    is_listed: bool,
}

impl Tables for Disturbed {
    fn list_changed(&mut self, database: &Connection) -> rusqlite::Result<Vec<String>> {
        if std::mem::replace(&mut self.is_listed, true) {
            return Ok(Vec::new());
        }
        database.prepare("SELECT id FROM sessions")?.query_map([], |row| row.get(0))?.collect()
    }

    fn read_session(
        &mut self,
        id: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        let query = "SELECT size, commits FROM sessions WHERE id = ?";
        let (size, left): (i64, i64) = database.query_row(query, [id], |row| row.try_into())?;
        if size < 0 {
            database.execute_batch("SELECT lost FROM sessions")?;
        }
        for _ in 0..size {
            out.observe(Key::new(Role::Session, id), Observation::Over(Time::MIN));
        }
        out.notice(format!("{id}: {left} to come"));
        if left > 0 {
            let commit = format!(
                "UPDATE sessions SET commits = commits - 1 WHERE id = '{id}';
                 CREATE TABLE {id}{left} (a)"
            );
            Connection::open(&self.path)?.execute_batch(&commit)?;
        }
        Ok(())
    }

    fn copy(&self) -> Box<dyn Tables> {
        Box::new(self.clone())
    }
}

/// `rows` have a session's id, its size and the commits to come. One with a negative size cannot be
/// read.
fn database(sandbox: &Sandbox, rows: &str) -> PathBuf {
    let path = sandbox.home().join("state.db");
    let tables =
        format!("CREATE TABLE sessions (id, size, commits); INSERT INTO sessions VALUES {rows}");
    Connection::open(&path).unwrap().execute_batch(&tables).unwrap();
    path
}

/// The notices of each delivery.
fn told(rows: &str, wanted: Option<&str>) -> Vec<Vec<String>> {
    let sandbox = Sandbox::new();
    let path = database(&sandbox, rows);
    let told = Arc::new(Mutex::new(Vec::new()));
    let shared = told.clone();
    let deliver = move |delivery: Delivery| shared.lock().unwrap().push(delivery.notices().into());
    let mut inlet = Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), deliver);
    if let Some(id) = wanted {
        inlet = inlet.only([Key::new(Role::Session, id)].into());
    }
    read_paths(&[path], &inlet).unwrap();
    std::mem::take(&mut told.lock().unwrap())
}

#[test]
fn a_read_that_a_commit_has_disturbed_counts_for_nothing_and_is_made_again() {
    assert_eq!(told("('a', 1, 0), ('b', 1, 2)", None), [["a: 0 to come", "b: 0 to come"]]);
}

#[test]
fn a_large_database_comes_in_steps_and_a_commit_disturbs_only_one() {
    assert_eq!(told("('a', 50000, 0), ('b', 1, 2)", None), [["a: 0 to come"], ["b: 0 to come"]]);
}

#[test]
fn a_session_that_cannot_be_read_costs_only_itself() {
    let told = told("('a', -1, 0), ('b', 50000, 0), ('c', 1, 0)", None).concat();
    assert_eq!(told.len(), 3, "{told:?}");
    assert!(told[1].contains("no such column: lost"), "{told:?}");
    assert_eq!([&told[0], &told[2]], ["b: 0 to come", "c: 0 to come"]);
}

#[test]
fn a_command_that_has_begun_waits_for_a_slow_commit() {
    let sandbox = Sandbox::new();
    let path = database(&sandbox, "('a', 50000, 0), ('b', 1, 0)");
    let journal = sandbox.home().join("state.db-journal");
    let (sender, told) = mpsc::channel();
    let deliver = move |delivery: Delivery| {
        if delivery.notices() == ["a: 0 to come"] {
            std::fs::write(&journal, "a commit under way").unwrap();
            let journal = journal.clone();
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(400));
                std::fs::remove_file(journal)
            });
        }
        sender.send(delivery.notices().join("; ")).unwrap();
    };
    read_paths(&[path], &Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), deliver))
        .unwrap();
    assert_eq!(Vec::from_iter(told.try_iter()), ["a: 0 to come", "b: 0 to come"]);
}

#[test]
fn a_commit_does_not_make_news_of_the_history_that_is_still_unread() {
    let sandbox = Sandbox::new();
    let path = database(&sandbox, "('a', 50000, 0), ('b', 50000, 0), ('c', 50000, 0)");
    let (sender, told) = mpsc::channel();
    let written = path.clone();
    let deliver = move |delivery: Delivery| {
        if let [notice] = delivery.notices() {
            let commit = format!("CREATE TABLE after_{} (a)", &notice[..1]);
            Connection::open(&written).unwrap().execute_batch(&commit).unwrap();
            sender.send(delivery.arrived()).unwrap();
        }
    };
    let inlet = Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), deliver);
    let _follower = Follower::start(vec![path], Vec::new(), inlet);
    for _ in 0..3 {
        assert_eq!(told.recv_timeout(Duration::from_secs(60)).unwrap(), None);
    }
}

#[test]
fn only_the_sessions_that_are_wanted_are_read() {
    assert_eq!(told("('a', 1, 0), ('b', 1, 0), ('c', 1, 0)", Some("b")), [["b: 0 to come"]]);
}

#[test]
fn a_database_that_never_rests_is_read_as_it_is_with_a_warning() {
    let told = told("('a', 1, 100)", None).concat();
    assert_eq!(told.len(), 2, "{told:?}");
    assert!(told[0].ends_with("to come") && told[1].contains("kept changing"), "{told:?}");
}
