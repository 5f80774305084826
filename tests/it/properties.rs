//! Any order, duplication or chunking of the input gives the same sessions, and so does deriving
//! them bit by bit.

pub mod account;
mod before_readers;
mod long_runs;
mod long_turns;
mod recording;
pub mod shelving;

use std::io::{Cursor, Read};

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use spanwatch_ingest::api::Age;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::{Batch, Time};

use self::account::assert_same;
use crate::fixtures::{self, much_later};

const ROUNDS: u8 = 4;

fn rounds() -> impl Iterator<Item = TestRng> {
    (0..ROUNDS).map(|seed| TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
}

pub fn below(limit: usize, rng: &mut TestRng) -> usize {
    rng.next_u32() as usize % limit
}

fn shuffle<T>(items: &mut [T], rng: &mut TestRng) {
    items.sort_by_cached_key(|_| rng.next_u32());
}

fn shuffled_with_repeats(batch: &Batch, rng: &mut TestRng) -> Batch {
    let mut all = batch.clone();
    for observation in batch {
        if below(3, rng) == 0 {
            all.push(observation.clone());
        }
    }
    shuffle(&mut all, rng);
    all
}

#[test]
fn order_and_repetition_make_no_difference() {
    for view in fixtures::views() {
        let (batch, _) = fixtures::observe_paths(&view.inputs);
        let expected = account::of(batch.clone());
        for mut rng in rounds() {
            let actual = account::of(shuffled_with_repeats(&batch, &mut rng));
            assert_same(&expected, &actual, &view.name);
        }
    }
}

#[test]
fn incremental_derivation_equals_full_derivation() {
    for view in fixtures::views() {
        let (mut batch, _) = fixtures::observe_paths(&view.inputs);
        for (round, mut rng) in rounds().take(2).enumerate() {
            if round > 0 {
                batch = shuffled_with_repeats(&batch, &mut rng);
            }
            check_step_by_step(&batch, &view.name, &mut rng);
        }
    }
}

/// Every step is checked, so a turn that should have been derived again and was not is caught when
/// it happens.
fn check_step_by_step(batch: &Batch, name: &str, rng: &mut TestRng) {
    let mut step_by_step = account::priced_world();
    let mut added = 0;
    while added < batch.len() {
        let upto = (added + 1 + below(batch.len() / 6 + 1, rng)).min(batch.len());
        step_by_step.add(batch[added..upto].to_vec(), None);
        added = upto;
        let mut at_once = account::priced_world();
        at_once.add(batch[..added].to_vec(), None);

        // Sessions are open until late in the input, and over from then on.
        let now = if added * 4 > batch.len() * 3 { much_later() } else { Time::MIN };
        let expected = account::of_world(&mut at_once, now);
        let actual = account::of_world(&mut step_by_step, now);
        assert_same(&expected, &actual, &format!("{name} after {added}"));
    }
}

struct Trickle {
    bytes: Cursor<Vec<u8>>,
    largest: usize,
    rng: TestRng,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        // The first read is long enough to show a compressed file's signature.
        let size =
            if self.bytes.position() == 0 { 8 } else { 1 + below(self.largest, &mut self.rng) };
        let size = size.min(buffer.len());
        self.bytes.read(&mut buffer[..size])
    }
}

#[test]
fn chunking_makes_no_difference() {
    let names = [
        "claude-code/agent-sdk/stream.jsonl",
        "claude-code/http-json/otlp.spanwatch.gz",
        "claude-code/interactive-permission/home/.claude/projects/-home-dev-project/\
         4646373b-d389-49f2-a190-0a611bec2cf3.jsonl",
    ];
    for path in names.map(fixtures::path) {
        let expected = account::of(fixtures::observe_paths(std::slice::from_ref(&path)).0);
        for (largest, rng) in [3, 64, 700, 9000].into_iter().zip(rounds()) {
            let input = Trickle { bytes: Cursor::new(std::fs::read(&path).unwrap()), largest, rng };
            let (batch, _) = fixtures::observe(|inlet| {
                read_stream(input, "test", Some(0), Age::History, inlet).unwrap()
            });
            let context = format!("{} in chunks of up to {largest}", path.display());
            assert_same(&expected, &account::of(batch), &context);
        }
    }
}
