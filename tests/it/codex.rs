//! Codex: the shape of its trees, following its files, and what its spans must not cost or leak.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use spanwatch_ingest::api::{Delivery, Inlet, Places};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::Follower;
use spanwatch_model::{Batch, BodyStore, Observation, World};

use crate::fixtures::much_later;
use crate::sandbox::Sandbox;
use crate::{fixtures, outline};

const TELEMETRY: &str = "otlp.spanwatch.gz";

#[test]
fn trees_have_the_expected_shape() {
    for name in ["exec-subagents", "old-0.77-exec", "tui-approvals", "tui-steering"] {
        let inputs =
            ["home", TELEMETRY].map(|input| fixtures::path(&format!("codex/{name}/{input}")));
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&inputs).0));
    }
}

#[test]
fn a_rollout_brings_its_subagents_and_its_title() {
    let whole = fixtures::observe_paths(&[fixtures::path("codex/exec-subagents/home")]).0;
    let parent = fixtures::observe_paths(&[first_rollout("exec-subagents")]).0;
    assert_eq!(outline::of(parent), outline::of(whole));

    let mut world = World::default();
    world.add(fixtures::observe_paths(&[first_rollout("tui-question")]).0, None);
    assert_eq!(world.sessions(much_later())[0].title(), Some("Pick a store"));
}

/// A resumed thread is appended to in the folder of the day on which it began, and Codex never
/// closes the file.
#[test]
fn a_writer_that_keeps_its_file_open_is_followed() {
    let recorded = first_rollout("exec-errors-resume");
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("sessions/2025/03/04");
    fs::create_dir_all(&folder).unwrap();
    let path = folder.join(recorded.file_name().unwrap());
    let mut writer = File::create(&path).unwrap();
    let places = Places {
        variables: [("CODEX_HOME".into(), home.path().into())].into(),
        ..Places::default()
    };
    let mut watch = Watch::start(Vec::new(), Some(places));

    let bytes = fs::read(recorded).unwrap();
    // Each part ends inside a line.
    for part in bytes.chunks(bytes.len() / 3 + 1) {
        writer.write_all(part).unwrap();
        watch.until_it_matches(&path);
    }
    assert_eq!(outline::of(watch.seen).matches("  Turn ").count(), 3);
}

#[test]
fn a_large_rollout_shows_its_end_first_and_then_equals_a_whole_read() {
    let recorded = fs::read_to_string(first_rollout("tui-daemon-watcher")).unwrap();
    let (meta, turn) = recorded.split_once('\n').unwrap();
    let started: serde_json::Value = serde_json::from_str(turn.lines().next().unwrap()).unwrap();
    let turn_id = started["payload"]["turn_id"].as_str().unwrap();
    let turns = (10..50).map(|minute| {
        let renamed = turn
            .replace(turn_id, &format!("turn-{minute}"))
            .replace("call_one", &format!("one-{minute}"));
        let renamed = renamed
            .replace("call_two", &format!("two-{minute}"))
            .replace("exec-", &format!("exec-{minute}"));
        renamed
            .replace("T12:44", &format!("T13:{minute}"))
            .replace("T12:45", &format!("T13:{minute}"))
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.jsonl");
    fs::write(&path, format!("{meta}\n{}", turns.collect::<String>())).unwrap();

    let mut watch = Watch::start(vec![path.clone()], None);
    while watch.seen.is_empty() {
        watch.receive();
    }
    let is_seen = |id: &str| {
        watch
            .seen
            .iter()
            .any(|(_, seen)| matches!(seen, Observation::Fact(fact) if fact.id() == id))
    };
    assert_eq!((is_seen("turn-10"), is_seen("turn-49")), (false, true));
    watch.until_it_matches(&path);
}

#[test]
fn spans_alone_tell_subagents_and_the_title_thread_from_sessions() {
    for (name, requests, subagents) in [("exec-subagents", 9, 2), ("tui-approvals", 5, 0)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, traces_of(name)).unwrap();
        let mut world = World::default();
        world.add(fixtures::observe_paths(&[file.path().into()]).0, None);
        let sessions = world.sessions(much_later());
        let found: Vec<_> =
            sessions.iter().map(|it| (it.totals.llm_requests, it.totals.subagents)).collect();
        assert_eq!(found, [(requests, subagents)], "{name}");
    }
}

#[test]
fn noise_spans_leave_nothing_in_memory() {
    // The run sent 953 spans.
    let (batch, _) =
        fixtures::observe_paths(&[fixtures::path(&format!("codex/exec-code-mode/{TELEMETRY}"))]);
    let facts = batch
        .iter()
        .filter(|(_, seen)| matches!(seen, Observation::Fact(_) | Observation::Stray { .. }));
    assert!((10..50).contains(&facts.count()));
}

#[test]
fn the_environment_in_old_span_events_is_in_no_text_or_raw_record() {
    let (batch, bodies) =
        fixtures::observe_paths(&[fixtures::path(&format!("codex/old-0.77-exec/{TELEMETRY}"))]);
    let mut shown = format!("{batch:?}");
    for (_, seen) in &batch {
        let (Observation::Fact(fact) | Observation::Stray { fact, .. }) = seen else { continue };
        shown.extend(fact.record().map(|record| bodies.record(record).unwrap()));
        shown.extend(fact.contents().iter().map(|content| bodies.text(content).unwrap()));
    }
    assert!(shown.contains("spanId") && !shown.contains("MOCK_API_KEY"));
}

#[test]
fn a_stream_beside_a_rollout_or_telemetry_adds_no_second_copy_of_a_call() {
    let sandbox = Sandbox::new();
    for (name, other) in
        [("exec-code-mode", "home"), ("exec-code-mode", TELEMETRY), ("exec-subagents", "home")]
    {
        let [stream, other] =
            ["stream.jsonl", other].map(|input| fixtures::path(&format!("codex/{name}/{input}")));
        let alone = sandbox.summary(std::slice::from_ref(&other));
        for both in [[stream.clone(), other.clone()], [other, stream]] {
            let both = sandbox.summary(&both);
            assert_eq!(both["totals"], alone["totals"], "{name}");
            assert_eq!(
                both["sessions"][0]["tool_calls"], alone["sessions"][0]["tool_calls"],
                "{name}"
            );
        }
    }
}

/// The oldest rollout of a recording.
fn first_rollout(name: &str) -> PathBuf {
    let day = fixtures::path(&format!("codex/{name}/home/.codex/sessions/2027/01/02"));
    day.read_dir().unwrap().map(|entry| entry.unwrap().path()).min().unwrap()
}

/// A recording without the frames that hold logs.
fn traces_of(name: &str) -> Vec<u8> {
    let file = File::open(fixtures::path(&format!("codex/{name}/{TELEMETRY}"))).unwrap();
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    let (first_line, mut rest) =
        bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    let mut kept = first_line.to_vec();
    while !rest.is_empty() {
        let (kind, len) = (rest[4], u32::from_le_bytes(rest[8..12].try_into().unwrap()));
        let frame = rest.split_off(..24 + len as usize).unwrap();
        if kind == 0 {
            kept.extend(frame);
        }
    }
    kept
}

/// Follows files as the viewer does, which reads a large one from its end.
pub struct Watch {
    _follower: Follower,
    batches: Receiver<Batch>,
    seen: Batch,
}

impl Watch {
    pub fn start(paths: Vec<PathBuf>, places: Option<Places>) -> Watch {
        let (sender, batches) = mpsc::channel();
        let deliver = Arc::new(move |delivery: Delivery| drop(sender.send(delivery.into_batch())));
        let inlet =
            Inlet { registry: &REGISTRY, bodies: Arc::new(Bodies::new(None, None)), deliver };
        Watch { _follower: Follower::start(paths, places, inlet), batches, seen: Batch::new() }
    }

    /// The limit only keeps a failure from hanging.
    fn receive(&mut self) {
        self.seen.extend(
            self.batches.recv_timeout(Duration::from_secs(60)).expect("the follower fell silent"),
        );
    }

    pub fn until_it_matches(&mut self, path: &Path) {
        let expected = outline::of(fixtures::observe_paths(&[path.to_owned()]).0);
        while outline::of(self.seen.clone()) != expected {
            self.receive();
        }
    }
}
