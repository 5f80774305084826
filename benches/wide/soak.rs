//! Ten minutes of new sessions against small caps, to see whether memory and the journal level off.

use std::time::{Duration, Instant};

use crate::measure::peak_memory;
use crate::network::{TRACES, claude_code, session_spans};
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::viewer::FREE_PORT;
use crate::wire::{PROTOBUF, post};

/// Each second brings one session of this size.
const SPANS: usize = 2000;

pub fn run() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/spanwatch/config.toml", "max_nodes = 50_000\nspool_mb = 20\n");
    let terminal = Terminal::start(&sandbox, FREE_PORT);
    let (address, started) = (([127, 0, 0, 1], terminal.port()).into(), Instant::now());
    println!("| minute | spans | peak MB | journal MB |\n| --: | --: | --: | --: |");
    for second in 1..=600 {
        for body in
            claude_code(&session_spans(&second.to_string(), (second - 1) * SPANS, second * SPANS))
        {
            assert_eq!(post(address, TRACES, &[PROTOBUF], &body).status, 200);
        }
        std::thread::sleep(Duration::from_secs(second as u64).saturating_sub(started.elapsed()));
        if second % 60 == 0 {
            let (peak, journal) = (peak_memory(terminal.pid()).unwrap(), journal_size(&sandbox));
            println!(
                "| {} | {} | {} | {} |",
                second / 60,
                second * SPANS,
                peak / 1_000_000,
                journal / 1_000_000
            );
        }
    }
    println!(
        "\nThe screen's last line: {}",
        terminal.screen().lines().last().unwrap_or_default().trim()
    );
}

fn journal_size(sandbox: &Sandbox) -> u64 {
    let folder = sandbox.home().join(".local/state/spanwatch/journal");
    let segments = folder.read_dir().unwrap().flatten();
    segments.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}
