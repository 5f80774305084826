//! The viewer on files.

use std::time::Instant;

use crate::measure::Figures;
use crate::sandbox::Sandbox;
use crate::script::Script;
use crate::terminal::Terminal;
use crate::{files, measure};

pub const FREE_PORT: [&str; 2] = ["--listen", "127.0.0.1:0"];

/// From the start until the last call is on screen.
pub fn long_turn(calls: usize) -> Figures {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    script.prompt("build every part");
    for call in 1..=calls {
        script
            .call(&format!("c{call}"), &format!("make part{call}."))
            .result(&format!("c{call}"), "ok");
    }
    let text = script.take();
    sandbox.write("input.jsonl", &text);
    let (started, terminal) = (Instant::now(), Terminal::start(&sandbox, ["input.jsonl"]));
    measure::screen(&terminal, started, text.len(), |screen| {
        screen.contains(&format!("part{calls}."))
    })
}

/// From when every session starts to append a call until the one in view shows its own, which is
/// appended last.
pub fn live_sessions(count: usize) -> Figures {
    let sandbox = Sandbox::new();
    let mut scripts: Vec<Script> = (0..count)
        .map(|n| Script { session: format!("session-{n}"), ..Script::recent() })
        .collect();
    for script in &mut scripts {
        let path = script.path_in(&sandbox);
        script.prompt(&format!("task of {}.", script.session)).append_to(&path);
    }
    let mut terminal = Terminal::start(&sandbox, FREE_PORT);
    terminal.wait_for("task of");
    measure::settle(&terminal);
    // Moving the cursor keeps this session in view.
    terminal.press("kG");
    measure::settle(&terminal);
    let screen = terminal.screen();
    scripts.sort_by_key(|script| screen.matches(&format!("task of {}.", script.session)).count());
    let started = Instant::now();
    for (index, script) in scripts.iter_mut().enumerate() {
        let path = script.path_in(&sandbox);
        script.call(&format!("c{index}"), &format!("make part{}.", index + 1)).append_to(&path);
    }
    measure::screen(&terminal, started, 0, |screen| screen.contains(&format!("part{count}.")))
}

/// From the keys that pause and go back two turns until the last turn has left the screen.
pub fn seek(nodes: usize) -> Figures {
    after_keys(nodes, 10, " [[", |screen, turns| !screen.contains(&format!("task {turns}.")))
}

/// From typing a word that ends every output until its first matches are counted.
pub fn first_hit(nodes: usize) -> Figures {
    after_keys(nodes, 250, "/artefact\r", |screen, _| {
        screen.contains(" match") && !screen.contains(" 0 match")
    })
}

/// From typing a word that ends one of the oldest outputs, which are searched last, until its turn
/// is on screen.
pub fn search(nodes: usize) -> Figures {
    after_keys(nodes, 250, "/artefact25\\.\r", |screen, _| screen.contains("task 2."))
}

/// From the key until the last request's messages are listed.
pub fn request(nodes: usize) -> Figures {
    after_keys(nodes, 10, "M", |screen, _| screen.contains("unchanged"))
}

/// From the key until the context is split by source.
pub fn context(nodes: usize) -> Figures {
    after_keys(nodes, 10, "W", |screen, _| screen.contains("Bash results"))
}

fn after_keys(
    nodes: usize,
    output_lines: usize,
    keys: &str,
    check: impl Fn(&str, usize) -> bool,
) -> Figures {
    let (sandbox, (text, turns)) = (Sandbox::new(), files::session(nodes, output_lines));
    sandbox.write("input.jsonl", &text);
    let mut terminal = Terminal::start(&sandbox, ["input.jsonl"]);
    terminal.wait_for(&format!("task {turns}."));
    measure::settle(&terminal);
    let started = Instant::now();
    terminal.press(keys);
    measure::screen(&terminal, started, text.len(), |screen| check(screen, turns))
}
