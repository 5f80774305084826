//! A database with no log is read without a lock, so its writer can commit in the middle.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use spanwatch_ingest::api::{DatabaseFormat, Delivery, Formats, Inlet, Registry, Sink, Tables};
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::read_paths;
use spanwatch_model::Intake;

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
            reader: |origin| Box::new(Disturbed { path: origin.path.clone().unwrap() }),
        }],
        results: &[],
        otlp: &[],
    }],
};

/// Says how many commits are still to come, and makes the next one before it returns.
struct Disturbed {
    path: PathBuf,
}

impl Tables for Disturbed {
    fn read(&mut self, database: &Connection, out: &mut Sink<'_>) -> rusqlite::Result<()> {
        let left: i64 = database.query_row("SELECT count FROM commits", [], |row| row.get(0))?;
        out.notice(format!("{left} to come"));
        if left > 0 {
            let commit = format!("UPDATE commits SET count = count - 1; CREATE TABLE t{left} (a)");
            Connection::open(&self.path)?.execute_batch(&commit)?;
        }
        Ok(())
    }
}

fn told_with(commits: u8) -> Vec<String> {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("state.db");
    let tables = format!("CREATE TABLE commits AS SELECT {commits} AS count");
    Connection::open(&path).unwrap().execute_batch(&tables).unwrap();

    let intake = Arc::new(Mutex::new(Intake::default()));
    let told = intake.clone();
    let deliver = move |delivery: Delivery| drop(delivery.report_to(&mut told.lock().unwrap()));
    let bodies = Arc::new(Bodies::new(None, None));
    read_paths(&[path], &Inlet { registry: &REGISTRY, bodies, deliver: Arc::new(deliver) })
        .unwrap();
    intake.lock().unwrap().notices.iter().map(|notice| notice.text.clone()).collect()
}

#[test]
fn a_read_that_a_commit_has_disturbed_counts_for_nothing_and_is_made_again() {
    assert_eq!(told_with(2), ["0 to come"]);
}

#[test]
fn a_database_that_never_rests_is_read_as_it_is_with_a_warning() {
    let told = told_with(100);
    assert_eq!(told.len(), 2, "{told:?}");
    assert!(told[0].ends_with("to come") && told[1].contains("kept changing"), "{told:?}");
}
