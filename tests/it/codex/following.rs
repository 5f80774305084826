//! Rollouts that are read while they grow, or from their end.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use spanwatch_ingest::api::{Delivery, Inlet, Places};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::Follower;
use spanwatch_model::{Batch, Observation, World};

use super::first_rollout;
use super::rollout::Rollout;
use crate::{fixtures, outline};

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
fn a_reader_that_starts_at_a_reviewers_turn_knows_it_for_one() {
    let mut rollout = Rollout::new();
    for number in 0..40 {
        rollout.review(&format!("review-{number}"), &"No faults. ".repeat(3000));
    }
    rollout.turn("thanks").finish();
    let path = rollout.save();
    Watch::start(vec![path.clone()], None).until_it_matches(&path);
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
        let deliver = move |delivery: Delivery| drop(sender.send(delivery.into_batch()));
        let inlet = Inlet::new(&REGISTRY, Arc::new(Bodies::new(None, None)), deliver);
        let homes = places.map(|places| REGISTRY.homes(&places)).unwrap_or_default();
        Watch { _follower: Follower::start(paths, homes, inlet), batches, seen: Batch::new() }
    }

    /// The limit only keeps a failure from hanging.
    fn receive(&mut self) {
        self.seen.extend(
            self.batches.recv_timeout(Duration::from_secs(60)).expect("the follower fell silent"),
        );
    }

    /// Returns once the only session is in this state.
    pub fn until_state_is(&mut self, state: &str) {
        loop {
            let mut world = World::default();
            world.add(self.seen.clone(), None);
            let sessions = world.sessions(spanwatch_ingest::api::now());
            if sessions.front().is_some_and(|session| session.state.name() == state) {
                return;
            }
            self.receive();
        }
    }

    pub fn until_it_matches(&mut self, path: &Path) {
        let expected = outline::of(fixtures::observe_paths(&[path.to_owned()]).0);
        while outline::of(self.seen.clone()) != expected {
            self.receive();
        }
    }
}
