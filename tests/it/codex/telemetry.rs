//! Codex's OTLP: what it shows alone, and what its spans must not cost or leak.

use std::fs;

use spanwatch_model::{BodyStore, Observation, World};

use super::{TELEMETRY, Watch};
use crate::fixtures::{self, HEADER, KIND, much_later};
use crate::outline;
use crate::sandbox::Sandbox;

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
fn the_switch_for_replies_is_advised_only_to_a_version_that_has_it() {
    for (name, has_switch) in
        [("exec-code-mode", true), ("old-0.130-exec", false), ("old-0.77-exec", false)]
    {
        let telemetry = fixtures::path(&format!("codex/{name}/{TELEMETRY}"));
        let advice = Sandbox::new().json(&["doctor", "--json"], &[telemetry]).to_string();
        assert_eq!(advice.contains("log_agent_responses"), has_switch, "{name}");
    }
}

#[test]
fn log_events_that_are_not_shown_are_counted() {
    let telemetry = fixtures::path(&format!("codex/exec-code-mode/{TELEMETRY}"));
    let skipped = Sandbox::new().summary(&[telemetry])["skipped"].to_string();
    assert!(skipped.contains("Codex's internal log events"), "{skipped}");
}

#[test]
fn a_folder_of_bodies_reads_as_their_recording_does() {
    for name in ["exec-subagents", "exec-polls-review", "tui-approvals"] {
        let folder = tempfile::tempdir().unwrap();
        for (number, frame) in frames_of(name).1.iter().enumerate() {
            let signal = ["traces", "logs", "metrics"][frame[KIND] as usize];
            let file = folder.path().join(format!("{number:03}.{signal}.pb"));
            fs::write(file, &frame[HEADER..]).unwrap();
        }
        let recording = fixtures::path(&format!("codex/{name}/{TELEMETRY}"));
        let outline_of = |path| outline::of(fixtures::observe_paths(&[path]).0);
        assert_eq!(outline_of(folder.path().into()), outline_of(recording.clone()), "{name}");
        Watch::start(vec![folder.path().into()], None).until_it_matches(&recording);
    }
}

/// A recording without the frames that hold logs.
fn traces_of(name: &str) -> Vec<u8> {
    let (first_line, mut frames) = frames_of(name);
    frames.retain(|frame| frame[KIND] == 0);
    [first_line, frames.concat()].concat()
}

fn frames_of(name: &str) -> (Vec<u8>, Vec<Vec<u8>>) {
    fixtures::frames(&fixtures::path(&format!("codex/{name}/{TELEMETRY}")))
}
