//! Any order, duplication or chunking of the input gives the same tree, and so does deriving it bit
//! by bit.

use std::io::Read;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use spanwatch_model::{Batch, World};

use crate::fixtures::much_later;
use crate::{fixtures, outline};

const ROUNDS: u8 = 4;

fn rounds() -> impl Iterator<Item = TestRng> {
    (0..ROUNDS).map(|seed| TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
}

pub fn below(limit: usize, rng: &mut TestRng) -> usize {
    rng.next_u32() as usize % limit
}

fn shuffled_with_repeats(batch: &Batch, rng: &mut TestRng) -> Batch {
    let repeats: Batch = batch.iter().filter(|_| below(3, rng) == 0).cloned().collect();
    let mut all = [batch.clone(), repeats].concat();
    all.sort_by_cached_key(|_| rng.next_u32());
    all
}

#[test]
fn order_and_repetition_make_no_difference() {
    for view in fixtures::views() {
        let (batch, _) = fixtures::observe_paths(&view.inputs);
        let expected = outline::of(batch.clone());
        for mut rng in rounds() {
            assert_eq!(
                outline::of(shuffled_with_repeats(&batch, &mut rng)),
                expected,
                "{}",
                view.name
            );
        }
    }
}

/// Every prefix is checked, so a turn that should have been derived again and was not is caught
/// when it happens.
#[test]
fn incremental_derivation_equals_full_derivation() {
    for view in fixtures::views() {
        let (batch, _) = fixtures::observe_paths(&view.inputs);
        for (round, mut rng) in rounds().take(2).enumerate() {
            let batch =
                if round == 0 { batch.clone() } else { shuffled_with_repeats(&batch, &mut rng) };
            let (mut world, mut added) = (World::default(), 0);
            while added < batch.len() {
                let upto = (added + 1 + below(batch.len() / 6 + 1, &mut rng)).min(batch.len());
                world.add(batch[added..upto].to_vec(), None);
                added = upto;
                // Sessions are open until late in the input, and over from then on.
                let now = if added * 4 > batch.len() * 3 {
                    much_later()
                } else {
                    spanwatch_model::Time::MIN
                };
                let mut whole = World::default();
                whole.add(batch[..added].to_vec(), None);
                let [step_by_step, at_once] = [&mut world, &mut whole]
                    .map(|world| outline::of_sessions(&world.sessions(now)));
                assert_eq!(step_by_step, at_once, "{} after {added}", view.name);
            }
        }
    }
}

struct Trickle {
    bytes: std::io::Cursor<Vec<u8>>,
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
        "claude-code/interactive-permission/home/.claude/projects/-home-dev-project/4646373b-d389-49f2-a190-0a611bec2cf3.jsonl",
    ];
    for path in names.map(fixtures::path) {
        let expected = outline::of(fixtures::observe_paths(std::slice::from_ref(&path)).0);
        for (largest, rng) in [3, 64, 700, 9000].into_iter().zip(rounds()) {
            let input = Trickle {
                bytes: std::io::Cursor::new(std::fs::read(&path).unwrap()),
                largest,
                rng,
            };
            let (batch, _) = fixtures::observe(|inlet| {
                spanwatch_ingest::transport::stream::read_stream(
                    input,
                    "test",
                    Some(0),
                    false,
                    inlet,
                )
                .unwrap()
            });
            assert_eq!(
                outline::of(batch),
                expected,
                "{} in chunks of up to {largest}",
                path.display()
            );
        }
    }
}
