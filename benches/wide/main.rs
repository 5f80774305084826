//! Times the real program through each interface, on a usual input and on one ten times as large.
//!
//! `cargo bench --bench wide [-- WORD]` runs the cases whose name has WORD, or with `soak` the
//! twenty-minute soak. It prints a table, and not divan's statistics, because each case also has a
//! size and a peak memory that must not grow faster than that size. Linux only.

// The tests' helpers are shared, and a failed set-up should simply stop the run.
#![allow(dead_code, clippy::unwrap_used)]

mod files;
mod history;
mod journal;
mod measure;
mod network;
mod producers;
#[path = "../../tests/it/sandbox.rs"]
mod sandbox;
#[path = "../../tests/it/script.rs"]
mod script;
mod soak;
mod stores;
#[path = "../../tests/it/terminal.rs"]
mod terminal;
mod updates;
mod viewer;
#[path = "../../tests/it/wire.rs"]
mod wire;

use measure::Figures;
use updates::Caller;

const REPEATS: usize = 3;

/// A name in which `N` stands for the size, the larger size, and how to measure a size.
type Case = (&'static str, usize, fn(usize) -> Figures);

const CASES: &[Case] = &[
    ("protobuf, N spans", 200_000, network::protobuf),
    ("gzip, N spans", 200_000, network::gzip),
    ("gRPC, N spans", 200_000, network::grpc),
    ("logs, N events", 200_000, network::logs),
    ("Codex's noise, N spans", 1_000_000, network::codex_noise),
    ("repeated history, N requests", 1_000, network::repeated_history),
    ("subagents, N deep", 50, network::nested_subagents),
    ("one trace, N requests, root last", 100_000, network::one_trace),
    ("one turn, N calls", 10_000, viewer::long_turn),
    ("a new call, in one turn of N", 50_000, |calls| updates::new_call(calls, Caller::MainAgent)),
    ("a new call, in one subagent of N", 50_000, |calls| {
        updates::new_call(calls, Caller::Subagent)
    }),
    ("N live sessions", 200, viewer::live_sessions),
    ("newest of N sessions", 25_000, history::newest),
    ("board, N sessions", 25_000, history::board),
    ("usage, N sessions", 25_000, |count| history::command(count, &["usage"])),
    ("usage again, N sessions", 25_000, |count| history::command_again(count, &["usage"])),
    ("search again, N sessions", 25_000, |count| {
        history::command_again(count, &["search", "artefact25\\."])
    }),
    ("permissions again, N sessions", 25_000, |count| {
        history::command_again(count, &["permissions"])
    }),
    ("restart, journal of N spans", 200_000, journal::restart),
    ("forget, journal of N spans", 200_000, journal::forget),
    ("request view, N nodes", 100_000, viewer::request),
    ("context view, N nodes", 100_000, viewer::context),
    ("seek, N nodes", 100_000, viewer::seek),
    ("search to the first hit, N nodes", 100_000, viewer::first_hit),
    ("search to the end, N nodes", 100_000, viewer::search),
    ("summary, transcript of N calls", 100_000, files::transcript),
    ("summary, rollout of N calls", 100_000, files::rollout),
    ("summary, pi's N calls", 20_000, stores::pi),
    ("summary, Gemini CLI's N calls", 20_000, stores::gemini_cli),
    ("summary, Copilot CLI's N calls", 20_000, stores::copilot_cli),
    ("summary, OpenCode's N sessions", 5_000, stores::opencode),
    ("summary, SQLite of N messages", 100_000, files::database),
    ("doctor, N nodes", 100_000, |nodes| files::command(nodes, &["doctor"])),
    ("events, N nodes", 100_000, |nodes| files::command(nodes, &["events", "--json"])),
    ("export markdown, N nodes", 100_000, |nodes| files::command(nodes, &["export"])),
    ("export html, N nodes", 100_000, |nodes| {
        files::command(nodes, &["export", "--format", "html"])
    }),
    ("export otlp, N nodes", 100_000, |nodes| {
        files::command(nodes, &["export", "--format", "otlp"])
    }),
    ("diff, N nodes", 100_000, files::diff),
];

fn main() {
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    if word == "soak" {
        return soak::run();
    }
    println!("| case | N | input MB | ms | peak MB |\n| --- | --: | --: | --: | --: |");
    for &(name, size, measure) in CASES.iter().filter(|(name, ..)| name.contains(&word)) {
        let [small, large] = [size / 10, size].map(|size| {
            let mut runs: Vec<Figures> = (0..REPEATS).map(|_| measure(size)).collect();
            runs.sort_by_key(|run| run.time);
            runs.swap_remove(REPEATS / 2)
        });
        let both =
            |figure: fn(&Figures) -> f64| format!("{:.0} → {:.0}", figure(&small), figure(&large));
        let (input, peak) = (both(|run| run.input as f64 / 1e6), both(|run| run.peak as f64 / 1e6));
        println!(
            "| {name} | {} → {size} | {input} | {} | {peak} |",
            size / 10,
            both(|run| run.time.as_secs_f64() * 1e3)
        );
    }
}
