//! A bar on stderr for work that turns out to be long. A pipe gets nothing.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use spanwatch_ingest::storage::lock;
use spanwatch_store::Progress;

const PATIENCE: Duration = Duration::from_millis(300);
const CELLS: usize = 25;

/// It is wiped when it is dropped.
pub struct ProgressBar {
    title: &'static str,
    started: Instant,
    shown_percent: Mutex<Option<usize>>,
}

impl ProgressBar {
    pub fn new(title: &'static str) -> ProgressBar {
        ProgressBar { title, started: Instant::now(), shown_percent: Mutex::default() }
    }

    pub fn show(&self, progress: Progress) {
        let percent = progress.percent();
        let mut shown = lock(&self.shown_percent);
        if *shown >= Some(percent)
            || self.started.elapsed() < PATIENCE
            || !io::stderr().is_terminal()
        {
            return;
        }
        *shown = Some(percent);
        let filled = percent * CELLS / 100;
        let bar = "▰".repeat(filled) + &"▱".repeat(CELLS - filled);
        // There is nowhere to report that stderr is closed.
        write!(io::stderr(), "\r{} {bar} {percent}%", self.title).ok();
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if lock(&self.shown_percent).is_some() {
            write!(io::stderr(), "\r\x1b[K").ok();
        }
    }
}
