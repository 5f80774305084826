//! What one more call costs in a run that is already long.

use std::time::Instant;

use serde_json::json;

use crate::measure::{self, Figures};
use crate::sandbox::Sandbox;
use crate::script::{Script, append};
use crate::terminal::Terminal;
use crate::viewer::FREE_PORT;

const UPDATES: usize = 9;

/// Who makes the calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    MainAgent,
    Subagent,
}

/// The median time from appending a call until it is on screen.
pub fn new_call(calls: usize, caller: Caller) -> Figures {
    let (sandbox, mut script) = (Sandbox::new(), Script::recent());
    script.pause(-2 * calls as i64).prompt("build every part");
    if caller == Caller::Subagent {
        script.asking("Task", json!({"prompt": "build them"}));
    }
    let path = script.save_in(&sandbox);
    if caller == Caller::Subagent {
        script.prompt("build them");
    }
    for call in 1..=calls {
        script.ran(&format!("make part{call}."), "ok");
    }
    let text = lines_of(caller, &mut script);
    append(&path, &text);
    let terminal = Terminal::start(&sandbox, FREE_PORT);
    terminal.wait_for(&format!("part{calls}."));
    measure::settle(&terminal);

    let mut runs = Vec::new();
    for call in calls + 1..=calls + UPDATES {
        let command = format!("make part{call}.");
        let lines = lines_of(caller, script.ran(&command, "ok"));
        let started = Instant::now();
        append(&path, lines);
        runs.push(measure::screen(&terminal, started, text.len(), |it| it.contains(&command)));
    }
    let peak = runs[UPDATES - 1].peak;
    runs.sort_by_key(|run| run.time);
    Figures { peak, ..runs.swap_remove(UPDATES / 2) }
}

fn lines_of(caller: Caller, script: &mut Script) -> String {
    if caller == Caller::Subagent {
        for line in &mut script.lines {
            line["isSidechain"] = json!(true);
            line["agentId"] = json!("worker");
        }
    }
    script.take()
}
