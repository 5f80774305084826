//! What fills the context.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::insight::{Place, Source};
use spanwatch_model::{Precision, Session};

use super::{Loaded, bill, compact, long_day, send};
use crate::fixtures::{self, much_later};
use crate::screens::snapshot_of;
use crate::script::{Script, span, traces};

#[test]
fn the_largest_item_has_its_cost_and_leads_to_its_call() {
    let day = Loaded::new(&long_day().take());
    insta::assert_snapshot!("context", day.stage().press("W").screen(120, 24));
    // It was written to the cache at $1.25 for a million tokens, and read from it once at $0.10.
    day.check("W", "≈17.2k tokens, carried for 2 requests, ≈$0.02.");
    day.check("W\nr", "tool_result");
}

#[test]
fn a_compaction_shows_its_summary_and_the_gauge_drops_at_once() {
    let mut script = long_day();
    compact(&mut script);
    let day = Loaded::new(&script.take());
    day.check("W", "Summary: the rounding in tax.py is at fault.");
    let context = day.snapshot.sessions[0].context().unwrap();
    assert_eq!((context.tokens, context.precision), (3_510 + 11, Precision::Estimated));
}

#[test]
fn what_a_transcript_leaves_out_is_not_blamed_on_the_conversation() {
    let mut script = Script::old();
    bill(script.prompt("Hi there").reply("Hello"), 0, 19_990);
    let loaded = Loaded::new(&script.take());
    let session = &loaded.snapshot.sessions[0];
    let history = session.history(Place::of(0, session.turns[0].root()));
    let sources = Vec::from_iter(history.sources(0, &*loaded.bodies));
    assert_eq!(sources, [(Source::Unrecorded, 19_998), (Source::Conversation, 2)]);
}

#[test]
fn a_short_body_is_not_blamed_for_a_history_that_the_server_keeps() {
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9_000,
        "gen_ai.input.messages": r#"[{"role": "user", "content": "And now?"}]"#,
    });
    let loaded = Loaded::new(&traces(&[span(1, 1, 0, "chat", 1000..2000, attributes)]).to_string());
    loaded.check("W", "not recorded            ≈9.0k 100%");
}

/// Returns how many requests had a total.
fn check_sums(session: &Session, bodies: &Bodies) -> usize {
    let Some(turn) = session.turns.front() else { return 0 };
    let history = session.history(Place::of(0, turn.root()));
    let mut counted = 0;
    for position in 0..history.request_count() {
        let Some(composition) = history.composition(position, usize::MAX, bodies) else { continue };
        let measured = history.place(position).within(session).context_size();
        assert_eq!(Some(composition.sources.values().sum()), measured);
        let items: u64 = composition.largest.iter().map(|item| item.tokens).sum();
        let unrecorded = composition.sources.get(&Source::Unrecorded).unwrap_or(&0);
        assert_eq!(Some(items + unrecorded), measured);
        assert_eq!(history.sources(position, bodies), composition.sources);
        counted += 1;
    }
    counted
}

#[test]
fn the_parts_add_up_in_every_recording() {
    let mut counted = 0;
    for view in fixtures::views() {
        let (batch, bodies) = fixtures::observe_paths(&view.inputs);
        for session in &snapshot_of(batch, much_later()).sessions {
            counted += check_sums(session, &bodies);
        }
    }
    assert!(counted > 500, "{counted}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 64,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_parts_add_up_to_the_measured_total(
        has_shapes: bool,
        steps in prop::collection::vec((0..5u8, 0..9_000usize, 0..2_000_000u64), 1..12),
    ) {
        let mut script = Script::old();
        script.prompt("Go");
        for &(kind, size, tokens) in &steps {
            match kind {
                0 => compact(&mut script),
                1 => {
 script.prompt(&"é".repeat(size + 1));
 }
                _ => {}
            }
            if has_shapes {
                send(&mut script, &"s".repeat(size % 7), &["Read"]);
            }
            let call = script.asking(["Read", "Bash"][size % 2], json!({"path": "a"}));
            bill(&mut script, tokens >> (size % 22), 0);
            script.result(&call, "x".repeat(size));
        }
        let loaded = Loaded::new(&script.take());
        prop_assert_eq!(check_sums(&loaded.snapshot.sessions[0], &loaded.bodies), steps.len());
    }
}
