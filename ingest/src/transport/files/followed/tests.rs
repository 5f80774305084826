//! Rotations at chosen moments between the follower's looks and reads.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use super::*;
use crate::api::{Formats, Home, Reader, RecordFormat, Registry, Sink};
use crate::storage::{Bodies, lock};
use crate::wire::json::{self, Object};

/// Says each record's `word` as a notice.
struct Echo;

impl Reader for Echo {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        out.notice(record.get("word").text().into_owned());
        Ok(())
    }
}

static ECHO: RecordFormat =
    RecordFormat { recognises: |_| true, reader: |_| Box::new(Echo), can_start_at: None };
static REGISTRY: Registry =
    Registry { agents: &[], standards: &[Formats { records: &[&ECHO], ..Formats::NONE }] };

/// A followed file called `log`.
struct Log {
    folder: tempfile::TempDir,
    followed: Followed,
    words: Arc<Mutex<Vec<String>>>,
}

impl Log {
    fn start() -> (Log, File) {
        let folder = tempfile::tempdir().unwrap();
        let file = File::create(folder.path().join("log")).unwrap();
        let words = Arc::new(Mutex::new(Vec::new()));
        let shared = words.clone();
        let inlet = Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), move |delivery| {
            lock(&shared).extend_from_slice(delivery.notices())
        });
        let mut roots = Roots::default();
        roots.add(folder.path().join("log"), RootKind::Named);
        let mut followed = Followed::new(roots, Backlog::Recent, inlet);
        followed.rescan();
        (Log { folder, followed, words }, file)
    }

    fn rename(&self, from: &str, to: &str) {
        std::fs::rename(self.folder.path().join(from), self.folder.path().join(to)).unwrap();
    }

    /// Returns the new file.
    fn rotate(&self) -> File {
        self.rename("log", "log.1");
        File::create(self.folder.path().join("log")).unwrap()
    }

    /// Returns the same file, emptied.
    fn copy_and_truncate(&self) -> File {
        let path = self.folder.path().join("log");
        std::fs::copy(&path, self.folder.path().join("log.1")).unwrap();
        File::create(path).unwrap()
    }

    /// Reads what is queued, looks, reads again, and returns every word so far.
    fn catch_up(&mut self) -> Vec<String> {
        self.read_queued();
        self.followed.poll_hot();
        self.read_queued();
        let mut words = lock(&self.words).clone();
        words.sort();
        words
    }

    fn read_queued(&mut self) {
        while self.followed.has_unread() {
            self.followed.step();
        }
    }
}

fn write(mut file: &File, word: &str) {
    writeln!(file, r#"{{"word": "{word}"}}"#).unwrap();
}

#[test]
fn a_writer_may_go_on_in_a_file_that_was_rotated() {
    let (mut log, first) = Log::start();
    write(&first, "a");
    log.catch_up();
    let second = log.rotate();
    write(&second, "b");
    assert_eq!(log.catch_up(), ["a", "b"]);
    write(&first, "c");
    assert_eq!(log.catch_up(), ["a", "b", "c"]);

    log.rename("log.1", "log.2");
    let third = log.rotate();
    log.catch_up();
    write(&first, "d");
    write(&second, "e");
    write(&third, "f");
    assert_eq!(log.catch_up(), ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn a_rotation_between_the_look_and_the_read_loses_nothing() {
    let (mut log, first) = Log::start();
    write(&first, "a");
    log.catch_up();
    write(&first, "b");
    log.followed.poll_hot();
    let second = log.rotate();
    write(&second, "c");
    write(&second, "d");
    assert_eq!(log.catch_up(), ["a", "b", "c", "d"]);
}

#[test]
fn a_file_that_was_empty_at_the_last_look_is_read_after_its_rotation() {
    let (mut log, first) = Log::start();
    if first.metadata().unwrap().created().is_err() {
        return eprintln!("skipped: this file system does not know when a file was made");
    }
    log.catch_up();
    write(&first, "a");
    write(&log.rotate(), "b");
    assert_eq!(log.catch_up(), ["a", "b"]);
}

#[test]
fn what_was_unread_at_a_truncation_is_read_from_the_copy() {
    for has_looked in [false, true] {
        let (mut log, file) = Log::start();
        write(&file, "a");
        log.catch_up();
        write(&file, "b");
        if has_looked {
            log.followed.poll_hot();
        }
        let emptied = log.copy_and_truncate();
        for word in ["c", "d", "e"] {
            write(&emptied, word);
        }
        assert_eq!(log.catch_up(), ["a", "b", "c", "d", "e"], "{has_looked}");
    }
}

#[test]
fn a_file_whose_reader_was_closed_goes_on_and_its_bad_record_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut oldest = File::create(folder.path().join("oldest")).unwrap();
    write(&oldest, "a");
    writeln!(oldest, "{{broken").unwrap();
    oldest.set_modified(std::time::SystemTime::now() - RECENT).unwrap();
    for number in 0..MOST_READERS {
        write(&File::create(folder.path().join(number.to_string())).unwrap(), "other");
    }
    let intake = Arc::new(Mutex::new(spanwatch_model::Intake::default()));
    let told = intake.clone();
    let deliver = move |delivery: Delivery| drop(delivery.report_to(&mut lock(&told)));
    let mut roots = Roots::default();
    let home = Home { folder: folder.path().to_owned(), local: None, holds: |_| true, whole: true };
    roots.add(home.folder.clone(), RootKind::Home(home));
    let mut followed = Followed::new(
        roots,
        Backlog::Recent,
        Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), deliver),
    );
    let mut open_readers_after_a_scan = || {
        followed.rescan();
        while followed.has_unread() {
            followed.step();
        }
        followed.rescan();
        followed.report_status();
        assert_eq!(followed.status.followed, MOST_READERS + 1);
        followed.sources.len()
    };
    assert_eq!(open_readers_after_a_scan(), MOST_READERS);
    assert_eq!(lock(&intake).damaged_records(), 1);

    writeln!(oldest, "{{broken too").unwrap();
    write(&oldest, "b");
    assert_eq!(open_readers_after_a_scan(), MOST_READERS);
    assert!(lock(&intake).notices.iter().any(|notice| notice.text == "b"));
    assert_eq!(lock(&intake).damaged_records(), 2);
}
