//! Eighty minutes of every kind of producer, played in twenty against small caps, to see whether memory
//! and the journal level off.

use std::time::{Duration, Instant};

use crate::measure::{peak_memory, resident_memory, settle};
use crate::producers::{self, Second};
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::viewer::FREE_PORT;

const SPEED: u32 = 4;

pub fn run() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "max_nodes = 50_000\nspool_mb = 20\n");
    producers::prepare(&sandbox);
    let mut terminal = Terminal::start(&sandbox, FREE_PORT);
    let (receiver, started) = (([127, 0, 0, 1], terminal.port()).into(), Instant::now());
    println!("| minute | median MB | peak MB | journal MB |\n| --: | --: | --: | --: |");
    let mut resident = Vec::new();
    for number in 1..=4800 {
        Second { sandbox: &sandbox, receiver, number }.produce();
        std::thread::sleep(
            (Duration::from_secs(number as u64) / SPEED).saturating_sub(started.elapsed()),
        );
        resident.push(resident_memory(terminal.pid()).unwrap() / 1_000_000);
        if number % 480 == 0 {
            resident.sort_unstable();
            let median = resident[resident.len() / 2];
            resident.clear();
            let peak = peak_memory(terminal.pid()).unwrap() / 1_000_000;
            let journal = journal_size(&sandbox) / 1_000_000;
            println!("| {} | {median} | {peak} | {journal} |", number / 60);
        }
    }
    println!("\n{}", terminal.screen());
    // The doctor says why any record was skipped.
    terminal.press("d");
    settle(&terminal);
    terminal.press("G");
    settle(&terminal);
    println!("\n{}", terminal.screen());
}

fn journal_size(sandbox: &Sandbox) -> u64 {
    let folder = sandbox.home().join(".local/state/spanwatch/journal");
    let segments = folder.read_dir().unwrap().flatten();
    segments.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}
