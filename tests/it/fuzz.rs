//! Damaged inputs, and random keys at random sizes. Seeded and quick; `FUZZ_ROUNDS` makes it a long
//! run.

use std::io::Read;
use std::path::PathBuf;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use spanwatch_model::{Session, Time};

use crate::fixtures;
use crate::fixtures::much_later;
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
    let mut paths = vec![fixtures::path("")];
    let mut samples = Vec::new();
    while let Some(path) = paths.pop() {
        paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
        let mut bytes = Vec::new();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("gz") => flate2::read::MultiGzDecoder::new(std::fs::File::open(&path).unwrap())
                .read_to_end(&mut bytes),
            Some("jsonl" | "sse") => std::fs::File::open(&path).unwrap().read_to_end(&mut bytes),
            _ => continue,
        }
        .unwrap();
        samples.extend((!bytes.is_empty()).then_some((path, bytes)));
    }
    samples.sort();
    samples
}

fn damage_bytes(bytes: &mut Vec<u8>, rng: &mut TestRng) {
    for _ in 0..1 + bytes.len() / 2000 {
        let (at, from) = (below(bytes.len(), rng), below(bytes.len(), rng));
        match below(20, rng) {
            0 => drop(bytes.splice(at..at, bytes[from..(from + 200).min(bytes.len())].to_vec())),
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
    match value {
        _ if below(40, rng) == 0 => *value = odd[below(odd.len(), rng)].clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| damage_value(item, rng)),
        Value::Object(members) => members.values_mut().for_each(|member| damage_value(member, rng)),
        _ => {}
    }
}

fn damage_records(bytes: &[u8], rng: &mut TestRng) -> Vec<u8> {
    let damage = |line: &str| {
        let mut record: Value = serde_json::from_str(line.trim_start_matches("data:")).ok()?;
        damage_value(&mut record, rng);
        Some(format!("{record}\n"))
    };
    String::from_utf8_lossy(bytes).lines().filter_map(damage).collect::<String>().into()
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
            let read = |inlet: &_| {
                drop(spanwatch_ingest::transport::stream::read_stream(
                    std::io::Cursor::new(bytes),
                    "test",
                    Some(0),
                    false,
                    inlet,
                ))
            };
            let (batch, bodies) = fixtures::observe(read);
            let snapshot = snapshot_of(batch, much_later());
            snapshot.sessions.iter().for_each(|session| {
                assert_sound(session, &format!("{} with seed {seed}", path.display()))
            });
            assert!(
                !Stage::new(snapshot, bodies, much_later())
                    .screen(120, 20)
                    .contains(|c: char| c.is_control() && c != '\n')
            );
        }
    }
}

#[test]
fn every_key_is_safe_in_every_state_and_size() {
    use KeyCode::*;
    let keys: Vec<KeyCode> = (' '..='~')
        .map(Char)
        .chain([Up, Down, Left, Right, PageUp, PageDown, Tab, BackTab, Backspace, Char('请')])
        .chain([Enter, Esc].repeat(8))
        .collect();
    let clicks = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::Drag(MouseButton::Left),
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
    ];
    let views = fixtures::views();
    for (_, mut rng) in rounds() {
        for view in (0..4).map(|_| &views[below(views.len(), &mut rng)]).collect::<Vec<_>>() {
            let (batch, bodies) = fixtures::observe_paths(&view.inputs);
            let mut stage = Stage::new(snapshot_of(Vec::new(), Time::MIN), bodies, much_later());
            for step in 0..100 {
                if step % 20 == 5 {
                    stage.app.update(
                        snapshot_of(batch[..batch.len() * (step + 15) / 100].to_vec(), Time::MIN),
                        stage.now,
                    );
                }
                let (width, height) = if below(3, &mut rng) == 0 { (12, 8) } else { (170, 40) };
                let [width, height, column, row] =
                    [width, height, width, height].map(|limit| below(limit, &mut rng) as u16);
                assert_eq!(
                    stage.screen(width + 1, height + 1).lines().count(),
                    usize::from(height) + 1
                );
                let mouse = MouseEvent {
                    kind: clicks[below(4, &mut rng)],
                    column,
                    row,
                    modifiers: KeyModifiers::NONE,
                };
                let event = if below(6, &mut rng) == 0 {
                    Event::Mouse(mouse)
                } else {
                    Event::Key(keys[below(keys.len(), &mut rng)].into())
                };
                stage.now = stage.now + std::time::Duration::from_millis(300);
                stage.app.handle(event, stage.now);
            }
        }
    }
}
