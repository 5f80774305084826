//! Damaged inputs, and random keys at random sizes. Seeded and quick; `FUZZ_ROUNDS` makes it a long
//! run.

use std::io::{Cursor, Read};
use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use spanwatch_ingest::api::Age;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::{Session, Time};

use crate::fixtures::{self, much_later};
use crate::properties::below;
use crate::screens::{Stage, snapshot_of};

pub fn rounds() -> impl Iterator<Item = (u64, TestRng)> {
    let count = std::env::var("FUZZ_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap());
    (0..count).map(|seed: u64| {
        (seed, TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    })
}

/// Every fixture that is a sequence of records, inflated.
fn samples() -> Vec<(PathBuf, Vec<u8>)> {
    let mut samples = Vec::new();
    for path in fixtures::files_under(&fixtures::path("")) {
        let file = std::fs::File::open(&path).unwrap();
        let mut input: Box<dyn Read> = match path.extension().and_then(|it| it.to_str()) {
            Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Some("jsonl" | "sse") => Box::new(file),
            _ => continue,
        };
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes).unwrap();
        if !bytes.is_empty() {
            samples.push((path, bytes));
        }
    }
    samples
}

fn damage_bytes(bytes: &mut Vec<u8>, rng: &mut TestRng) {
    for _ in 0..1 + bytes.len() / 2000 {
        let at = below(bytes.len(), rng);
        let from = below(bytes.len(), rng);
        match below(20, rng) {
            0 => {
                let repeated = bytes[from..(from + 200).min(bytes.len())].to_vec();
                bytes.splice(at..at, repeated);
            }
            1..8 => bytes[at] = bytes[from],
            _ => bytes[at] = rng.next_u32() as u8,
        }
    }
}

/// Replaces values and keeps the syntax, which reaches further into a reader than broken bytes do.
fn damage_value(value: &mut Value, rng: &mut TestRng) {
    let odd = [
        json!(null),
        json!(""),
        json!("é😀"),
        json!(-1),
        json!(u64::MAX),
        json!(i64::MAX),
        json!(1e308),
        json!([]),
        json!([null, 1]),
        json!({}),
        json!(true),
        json!("9999-12-30T00:00:00Z"),
        json!("2262-01-01T00:00:00Z"),
    ];
    if below(40, rng) == 0 {
        *value = odd[below(odd.len(), rng)].clone();
    } else if let Value::Array(items) = value {
        for item in items {
            damage_value(item, rng);
        }
    } else if let Value::Object(members) = value {
        for member in members.values_mut() {
            damage_value(member, rng);
        }
    }
}

fn damage_records(bytes: &[u8], rng: &mut TestRng) -> Vec<u8> {
    let mut damaged = String::new();
    for line in String::from_utf8_lossy(bytes).lines() {
        if let Ok(mut record) = serde_json::from_str(line.trim_start_matches("data:")) {
            damage_value(&mut record, rng);
            damaged += &format!("{record}\n");
        }
    }
    damaged.into()
}

fn assert_sound(session: &Session, context: &str) {
    for node in session.nodes() {
        assert!(node.end().is_none_or(|end| end >= node.start()), "{context}");
        assert_eq!(node.parent().map_or(0, |parent| parent.depth() + 1), node.depth(), "{context}");
    }
}

#[test]
fn damaged_input_still_gives_a_sound_tree_and_a_screen() {
    let samples = samples();
    for (seed, mut rng) in rounds() {
        for (path, clean) in &samples {
            let mut bytes = clean.clone();
            if seed % 2 == 0 && path.extension().is_some_and(|extension| extension != "gz") {
                bytes = damage_records(clean, &mut rng);
            } else {
                damage_bytes(&mut bytes, &mut rng);
            }
            let (batch, bodies) = fixtures::observe(|inlet| {
                // Input that is too damaged to be recognised is refused, which is fine.
                read_stream(Cursor::new(bytes), "test", Some(0), Age::History, inlet).ok();
            });
            let snapshot = snapshot_of(batch, much_later());
            let context = format!("{} with seed {seed}", path.display());
            for session in &snapshot.sessions {
                assert_sound(session, &context);
            }
            let screen = Stage::new(snapshot, bodies, much_later()).screen(120, 20);
            assert!(!screen.contains(|c: char| c.is_control() && c != '\n'), "{context}");
        }
    }
}

#[test]
fn every_key_is_safe_in_every_state_and_size() {
    let views = fixtures::views();
    for (_, mut rng) in rounds() {
        for _ in 0..4 {
            let view = &views[below(views.len(), &mut rng)];
            let (batch, bodies) = fixtures::observe_paths(&view.inputs);
            let mut stage = Stage::new(snapshot_of(Vec::new(), Time::MIN), bodies, much_later());
            for step in 0..100 {
                // The session arrives a fifth at a time, while keys are being pressed.
                if step % 20 == 5 {
                    let so_far = batch[..batch.len() * (step + 15) / 100].to_vec();
                    stage.app.update(snapshot_of(so_far, Time::MIN), stage.now);
                }
                let (columns, rows) = if below(3, &mut rng) == 0 { (12, 8) } else { (170, 40) };
                let width = 1 + below(columns, &mut rng) as u16;
                let height = 1 + below(rows, &mut rng) as u16;
                assert_eq!(stage.screen(width, height).lines().count(), usize::from(height));

                let event = if below(6, &mut rng) == 0 {
                    random_click(columns, rows, &mut rng)
                } else {
                    random_key(&mut rng)
                };
                stage.now = stage.now + Duration::from_millis(300);
                stage.app.handle(event, stage.now);
            }
        }
    }
}

fn random_key(rng: &mut TestRng) -> Event {
    use KeyCode::*;
    let mut keys: Vec<KeyCode> = (' '..='~').map(Char).collect();
    keys.extend([Up, Down, Left, Right, PageUp, PageDown, Tab, BackTab, Backspace, Char('请')]);
    // These two open and close things, so they come more often.
    keys.extend([Enter, Esc].repeat(8));
    Event::Key(keys[below(keys.len(), rng)].into())
}

/// It can land outside the screen, as it does just after a resize.
fn random_click(columns: usize, rows: usize, rng: &mut TestRng) -> Event {
    let kinds = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::Drag(MouseButton::Left),
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
    ];
    Event::Mouse(MouseEvent {
        kind: kinds[below(kinds.len(), rng)],
        column: below(columns, rng) as u16,
        row: below(rows, rng) as u16,
        modifiers: KeyModifiers::NONE,
    })
}
