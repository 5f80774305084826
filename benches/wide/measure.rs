//! Clocks and memory readings.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::sandbox::Sandbox;
use crate::terminal::Terminal;

const POLL: Duration = Duration::from_micros(500);
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Figures {
    /// In bytes, as is `peak`.
    pub input: usize,
    pub time: Duration,
    pub peak: u64,
}

/// From the start of a command to its exit.
pub fn command(sandbox: &Sandbox, args: &[&str], input: usize) -> Figures {
    let started = Instant::now();
    let mut child =
        sandbox.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak_memory(child.id()).unwrap_or(peak);
        std::thread::sleep(POLL * 4);
    }
    assert!(child.wait().unwrap().success(), "{args:?} failed");
    Figures { input, time: started.elapsed(), peak }
}

/// From `started` until the screen passes the check.
pub fn screen(
    terminal: &Terminal,
    started: Instant,
    input: usize,
    check: impl Fn(&str) -> bool,
) -> Figures {
    while !check(&terminal.screen()) {
        assert!(started.elapsed() < PATIENCE, "gave up at:\n{}", terminal.screen());
        std::thread::sleep(POLL);
    }
    let time = started.elapsed();
    settle(terminal);
    Figures { input, time, peak: peak_memory(terminal.pid()).unwrap() }
}

/// Waits until the viewer has nothing left to load.
pub fn settle(terminal: &Terminal) {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", terminal.pid())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    };
    loop {
        let before = ticks();
        std::thread::sleep(Duration::from_millis(300));
        if ticks() <= before + 3 {
            return;
        }
    }
}

pub fn peak_memory(pid: u32) -> Option<u64> {
    bytes_in_status(pid, "VmHWM:")
}

pub fn resident_memory(pid: u32) -> Option<u64> {
    bytes_in_status(pid, "VmRSS:")
}

fn bytes_in_status(pid: u32, label: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.split_once(label)?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
