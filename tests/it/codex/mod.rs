//! Codex: the shape of its trees, and a module for each thing that its records can mislead about.

mod calls;
mod following;
mod locks;
mod rollout;
mod subagents;
mod telemetry;
mod turns;

use std::path::PathBuf;

use spanwatch_model::World;

pub use self::following::Watch;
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
    let home = fixtures::path("codex/exec-polls-review/home");
    insta::assert_snapshot!("exec-polls-review", outline::of(fixtures::observe_paths(&[home]).0));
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
