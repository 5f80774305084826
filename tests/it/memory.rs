//! Sessions shrink to their totals, and nothing is lost or counted twice by it.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::script::{Script, append, post_traces, span, traces};
use crate::terminal::Terminal;

fn set_cap(sandbox: &Sandbox, nodes: usize) {
    let folder = sandbox.home().join(".config/spanwatch");
    std::fs::create_dir_all(&folder).unwrap();
    append(&folder.join("config.toml"), format!("max_nodes = {nodes}\n"));
}

/// Returns the first session's lines.
fn write_sessions(sandbox: &Sandbox, count: usize, calls: usize) -> String {
    let mut script = Script::old();
    let mut first = None;
    for number in 0..count {
        script.session = format!("session-{number:03}");
        script.prompt(&format!("task {number:03}"));
        for call in 0..calls {
            script
                .call(&format!("{number}-{call}"), &format!("step {call} of {number:03}"))
                .result(&format!("{number}-{call}"), "ok");
        }
        let text = script.take();
        append(&script.path_in(sandbox), &text);
        first.get_or_insert(text);
    }
    first.unwrap()
}

#[test]
fn totals_are_exact_when_a_session_returns_after_it_was_shrunk() {
    let sandbox = Sandbox::new();
    let first = write_sessions(&sandbox, 40, 200);
    // Both are read last: a backup of the first session, and a fork of it.
    let folder = sandbox.home().join(".claude/projects/zz");
    std::fs::create_dir(&folder).unwrap();
    append(&folder.join("backup.jsonl"), &first);
    append(&folder.join("fork.jsonl"), first.replace("session-000", "fork"));

    let paths = [sandbox.home().to_owned()];
    let (lean, mut whole) = (sandbox.json(&["summary", "--json"], &paths), sandbox.summary(&paths));
    for session in whole["sessions"].as_array_mut().unwrap() {
        session.as_object_mut().unwrap().retain(|_, value| !value.is_array());
    }
    assert_eq!((&lean["totals"], &lean["totals"]["tool_calls"]), (&whole["totals"], &json!(8000)));
    for (lean, whole) in
        lean["sessions"].as_array().unwrap().iter().zip(whole["sessions"].as_array().unwrap())
    {
        for (key, value) in whole.as_object().unwrap() {
            assert_eq!(&lean[key], value, "{key}");
        }
    }
}

#[test]
fn a_shrunk_transcript_is_read_again_when_it_is_shown() {
    let sandbox = Sandbox::new();
    set_cap(&sandbox, 10);
    write_sessions(&sandbox, 30, 5);
    let mut terminal = Terminal::start(&sandbox, [".claude"]);
    terminal.wait_for("step 4 of 029");
    for number in ["015", "000"] {
        terminal.press(&format!("o'{number}"));
        terminal.wait_for("1 of 30");
        terminal.press("\r");
        terminal.wait_for(&format!("step 4 of {number}"));
    }
}

#[test]
fn past_the_cap_the_screen_says_that_trees_were_dropped() {
    let sandbox = Sandbox::new();
    set_cap(&sandbox, 10);
    let terminal = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    let (port, at) = (terminal.port(), Script::recent().clock);
    for number in 1..30 {
        let attributes = json!({
            "session.id": format!("s{number}"), "user_prompt": "go", "user_prompt_length": 2,
        });
        assert_eq!(
            post_traces(
                port,
                traces(&[span(number, 1, 0, "claude_code.interaction", at..at + 5000, attributes)])
            ),
            200
        );
    }
    terminal.wait_for("the oldest steps keep only their totals");
}

#[test]
fn an_endless_session_starts_afresh_at_the_cap_and_goes_on() {
    let sandbox = Sandbox::new();
    set_cap(&sandbox, 50);
    let mut terminal = Terminal::start(&sandbox, ["--listen", "127.0.0.1:0"]);
    let port = terminal.port();
    let step = |trace: u8| {
        span(trace, 1, 0, &format!("step {trace}."), i64::from(trace) * 1000..300_000, json!({}))
    };
    post_traces(port, traces(&(1..=30).map(step).collect::<Vec<_>>()));
    terminal.open_plain_spans();
    terminal.wait_for("step 30.");
    post_traces(port, traces(&(31..=60).map(step).collect::<Vec<_>>()));
    terminal.wait_for("Memory is at its cap");
    post_traces(port, traces(&[step(61)]));
    assert!(!terminal.wait_for("step 61.").contains("step 60."));
}
