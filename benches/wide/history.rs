//! The board and the commands that take in every session of a home.

use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::json;

use crate::measure::{self, Figures};
use crate::sandbox::Sandbox;
use crate::script::Script;
use crate::terminal::Terminal;
use crate::viewer::FREE_PORT;

/// From the start until the newest session is on screen.
pub fn newest(count: usize) -> Figures {
    let (sandbox, input) = home(count);
    let (started, terminal) = (Instant::now(), Terminal::start(&sandbox, FREE_PORT));
    measure::screen(&terminal, started, input, |screen| screen.contains(&format!("task {count}.")))
}

/// From the key that opens the board until it lists sessions that were not in memory.
pub fn board(count: usize) -> Figures {
    let (sandbox, input) = home(count);
    let mut terminal = Terminal::start(&sandbox, FREE_PORT);
    terminal.wait_for(&format!("task {count}."));
    measure::settle(&terminal);
    let started = Instant::now();
    terminal.press("o");
    let earlier = format!("task {}.", count - 2);
    measure::screen(&terminal, started, input, |screen| screen.contains(&earlier))
}

/// With no catalog yet.
pub fn command(count: usize, args: &[&str]) -> Figures {
    let (sandbox, input) = home(count);
    measure::command(&sandbox, args, input)
}

/// With the catalog that a first run left.
pub fn command_again(count: usize, args: &[&str]) -> Figures {
    let (sandbox, input) = home(count);
    // A file that has only just changed is left out of the catalog.
    std::thread::sleep(Duration::from_millis(2100));
    measure::command(&sandbox, args, input);
    measure::command(&sandbox, args, input)
}

/// Sessions of one approved command each, in 100 projects. Also returns their size.
fn home(count: usize) -> (Sandbox, usize) {
    let (sandbox, mut script, mut input) = (Sandbox::new(), Script::old(), 0);
    for number in 1..=count {
        script.session = format!("session-{number}");
        script.prompt(&format!("task {number}."));
        let call = script.asking("Bash", json!({"command": format!("make part{}", number % 50)}));
        script.pause(5).line("call-started", json!({"toolUseId": call, "name": "Bash"}));
        let decision = json!({"decision": "accept", "source": "user_temporary"});
        script.result(&call, format!("built artefact{number}."));
        let text = script.amend("/permissionDecision", decision).reply("done").take();
        let name = format!(".claude/projects/-work-{}/{}.jsonl", number % 100, script.session);
        let written = UNIX_EPOCH + Duration::from_millis(script.clock as u64);
        std::fs::File::open(sandbox.write(&name, &text)).unwrap().set_modified(written).unwrap();
        input += text.len();
    }
    (sandbox, input)
}
