//! A reader's panic costs its source, and the user is told. These readers say what they read as
//! notices.

use std::io::Cursor;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use spanwatch_ingest::api::{
    Age, Change, DatabaseFormat, Delivery, Document, Formats, Inlet, Origin, Producer, Reader,
    RecordFormat, Registry, Results, Sink, Tables, is_guarded,
};
use spanwatch_ingest::storage::{Bodies, Recording};
use spanwatch_ingest::transport::files::{Follower, read_paths};
use spanwatch_ingest::transport::otlp::{Receiver, ReceiverOptions};
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_ingest::wire::json::Raw;
use spanwatch_ingest::wire::otlp::{Scope, Span};
use spanwatch_model::{EvalRun, Intake, Key};

use crate::sandbox::Sandbox;
use crate::script::{append, span, traces};
use crate::terminal::eventually;
use crate::wire::{JSON, post};

const STOPPED: &str = "its reader failed, so the rest is not read. This is a bug in spanwatch.";

static REGISTRY: Registry = Registry {
    agents: &[],
    standards: &[Formats {
        records: &[&RecordFormat {
            recognises: |members| members.has("word"),
            reader: |_| Box::new(Words::default()),
            can_start_at: None,
        }],
        documents: &[open_document],
        databases: &[&DatabaseFormat {
            producer: "test",
            recognises: |_| true,
            version: None,
            reader: |_| Box::new(Broken),
        }],
        results: &[open_results],
        otlp: &[|| Box::new(Words::default())],
    }],
};

/// Numbers the words that it reads, and panics at `boom`.
#[derive(Default)]
struct Words(u32);

impl Words {
    fn read(&mut self, word: &str, out: &mut Sink<'_>) {
        self.0 += 1;
        assert_ne!(word, "boom");
        assert!(is_guarded());
        out.notice(format!("{} {word}", self.0));
    }
}

impl Reader for Words {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        self.read(&Raw::of(json).get("word").text(), out);
        Ok(())
    }
}

impl Producer for Words {
    fn span(&mut self, _: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        self.read(&span.name(), out);
        true
    }
}

struct Broken;

impl Document for Broken {
    fn read(&mut self, _: Change, _: &mut Sink<'_>) {
        panic!("a document");
    }
}

impl Tables for Broken {
    fn list_changed(&mut self, _: &Connection) -> rusqlite::Result<Vec<String>> {
        Ok(vec!["session".into()])
    }

    fn read_session(&mut self, _: &str, _: &Connection, _: &mut Sink<'_>) -> rusqlite::Result<()> {
        panic!("tables");
    }

    fn copy(&self) -> Box<dyn Tables> {
        Box::new(Broken)
    }
}

impl Results for Broken {
    fn scope(&self) -> &Path {
        Path::new("results")
    }

    fn list(&mut self, _: &Inlet) -> Vec<EvalRun> {
        panic!("results");
    }

    fn load(&mut self, _: Key, _: &Inlet, _: &mut Sink<'_>) {}
}

fn open_document(_: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    assert_ne!(head, b"boom");
    if head == b"document" { Some(Box::new(Broken)) } else { None }
}

fn open_results(path: &Path, _: &Path) -> Option<Box<dyn Results>> {
    assert!(!path.ends_with("boom"));
    if path.ends_with("results") { Some(Box::new(Broken)) } else { None }
}

/// What the screen would be told.
#[derive(Clone, Default)]
struct Told(Arc<Mutex<Intake>>);

impl Told {
    fn inlet(&self, recording: Option<Recording>) -> Inlet {
        let intake = self.0.clone();
        let deliver = move |delivery: Delivery| {
            assert!(!is_guarded());
            delivery.report_to(&mut intake.lock().unwrap());
        };
        let bodies = Arc::new(Bodies::new(None, recording));
        Inlet::new(&REGISTRY, bodies, deliver)
    }

    fn notices(&self) -> Vec<String> {
        self.0.lock().unwrap().notices.iter().map(|notice| notice.text.clone()).collect()
    }

    fn damaged(&self) -> u64 {
        self.0.lock().unwrap().damaged_records()
    }

    fn wait_for(&self, text: &str) {
        let is_told = || self.notices().into_iter().find(|notice| notice == text);
        eventually(|| format!("{text:?} in {:?}", self.notices()), is_told);
    }
}

fn lines(words: &[&str]) -> String {
    words.iter().map(|word| format!("{{\"word\": \"{word}\"}}\n")).collect()
}

#[test]
fn each_kind_of_reader_costs_only_its_own_file() {
    let sandbox = Sandbox::new();
    let path = |name: &str| sandbox.home().join(name);
    sandbox.write("a.jsonl", &lines(&["before", "boom", "after"]));
    sandbox.write("b.txt", "document");
    sandbox.write("c.txt", "boom");
    Connection::open(path("d.db")).unwrap().execute("CREATE TABLE t (x)", []).unwrap();
    sandbox.write("boom/file", "");
    sandbox.write("results/file", "");
    sandbox.write("z.jsonl", &lines(&["sound"]));

    let told = Told::default();
    read_paths(&[sandbox.home().to_owned()], &told.inlet(None)).unwrap();
    let mut expected = vec!["1 before".to_owned(), "1 sound".into(), format!("results: {STOPPED}")];
    for name in ["a.jsonl", "b.txt", "boom", "c.txt", "d.db"] {
        expected.push(format!("{}: {STOPPED}", path(name).display()));
    }
    expected.sort();
    let mut notices = told.notices();
    notices.sort();
    assert_eq!(notices, expected);
    assert_eq!(told.damaged(), 6);
}

#[test]
fn the_follower_goes_on_with_the_other_files() {
    let sandbox = Sandbox::new();
    let failing = sandbox.write("a.jsonl", &lines(&["boom"]));
    let sound = sandbox.write("b.jsonl", &lines(&["first"]));
    let told = Told::default();
    let _follower = Follower::start(vec![sandbox.home().to_owned()], Vec::new(), told.inlet(None));
    told.wait_for(&format!("{}: {STOPPED}", failing.display()));
    append(&failing, lines(&["ignored"]));
    append(&sound, lines(&["second"]));
    told.wait_for("2 second");
    assert_eq!((told.notices().len(), told.damaged()), (3, 1));
}

#[test]
fn a_pipe_is_still_drained_and_recorded() {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("run");
    let told = Told::default();
    let inlet = told.inlet(Recording::create(&path).ok());
    let input = Cursor::new(lines(&["boom", "after"]));
    read_stream(input, "stdin", Some(0), Age::Live, &inlet).unwrap();
    assert_eq!(told.notices(), [format!("stdin: {STOPPED}")]);
    assert!(std::fs::read(path).unwrap().ends_with(lines(&["after"]).as_bytes()));
}

#[test]
fn the_receiver_loses_one_record_and_goes_on_with_a_fresh_producer() {
    let told = Told::default();
    let addresses = [([127, 0, 0, 1], 0).into()];
    let receiver =
        Receiver::start(&addresses, ReceiverOptions::default(), told.inlet(None)).unwrap();
    let named = |name| span(1, 1, 0, name, 1000..2000, serde_json::json!({}));
    let body = traces(&[named("before"), named("boom"), named("after")]).to_string();
    let answer = post(receiver.listening[0], "/v1/traces", &[JSON], body.as_bytes());
    assert_eq!(answer.status, 200);
    assert!(answer.text().contains(r#""rejectedSpans":"1""#), "{}", answer.text());
    told.wait_for("1 after");
    let failed =
        "OTLP receiver: a reader failed, so a record is not read. This is a bug in spanwatch.";
    assert_eq!(told.notices(), ["1 before", failed, "1 after"]);
}
