//! What it changed.

use std::sync::Arc;

use serde_json::json;
use spanwatch_model::State;
use spanwatch_ui::Command;

use super::Loaded;
use crate::screens::Stage;
use crate::script::Script;

/// An edit with the agent's record of it: a hunk that starts at `line`.
fn edit(script: &mut Script, file: &str, line: u64, hunk: &[&str]) {
    let input =
        json!({"file_path": format!("/work/api/{file}"), "old_string": "x", "new_string": "y"});
    let patch = json!([{"oldStart": line, "newStart": line, "lines": hunk}]);
    script.used("Edit", input, "Done").amend("/toolUseResult", json!({"structuredPatch": patch}));
}

fn two_turns() -> Script {
    let mut script = Script::old();
    script.prompt("Fix the rounding");
    edit(
        &mut script,
        "tax.py",
        11,
        &[" def tax(net):", "-    return int(net)", "+    return ceil(net)"],
    );
    for (old, new) in [("a = 1", "a = 2"), ("b = 1", "b = 2")] {
        let input = json!({"file_path": "/work/api/cart.py", "old_string": old, "new_string": new});
        script.used("Edit", input, "Done");
    }
    let refused = script.asking("Write", json!({"file_path": "/work/api/no.py", "content": "x"}));
    script.result(&refused, "No").amend("/message/content/0/is_error", true.into());
    script.reply("Done").prompt("Round to the nearest");
    edit(&mut script, "tax.py", 12, &["-    return ceil(net)", "+    return round(net)"]);
    script.reply("Done");
    script
}

#[test]
fn a_file_has_its_net_diff_or_else_its_edits_in_order() {
    let loaded = Loaded::new(&two_turns().take());
    insta::assert_snapshot!("changes", loaded.stage().press("F").screen(120, 14));
    loaded.check("Fj", "The edits in order.");
    loaded.check("F[", "changes in turn 2");
    loaded.check("F[", "12 -     return ceil(net)");
    loaded.check("Fl", "↳ Edit in turn 2");
}

#[test]
fn each_agents_own_diff_gives_a_net_diff_of_the_right_file() {
    for agent in ["opencode/basic", "pi/basic", "gemini-cli/basic", "copilot-cli/basic"] {
        let mut stage = Stage::of(&[&format!("{agent}/home")]);
        let screen = stage.press("F/calc.py\n").screen(120, 20);
        assert!(
            screen.contains("net diff") && screen.contains("2 +     return a + b"),
            "{agent}\n{screen}"
        );
        assert!(screen.contains("│ calc.py "), "{agent}\n{screen}");
    }
}

#[test]
fn the_editor_opens_at_the_first_change() {
    let loaded = Loaded::new(&two_turns().take());
    let commands = loaded.stage().press("Fv").app.take_commands();
    assert_eq!(
        commands.last(),
        Some(&Command::EditFile { path: "/work/api/tax.py".into(), line: 12 })
    );
}

#[test]
fn two_live_sessions_on_one_file_are_a_finding() {
    let mut other = Script { session: "other".into(), ..Script::old() };
    edit(other.pause(100).prompt("Add a region"), "tax.py", 1, &["-a", "+b"]);
    let mut loaded = Loaded::new(&(two_turns().take() + &other.take()));
    loaded.now =
        loaded.snapshot.sessions.iter().filter_map(|session| session.last()).max().unwrap();
    let warning = "is editing tax.py too.";
    let mut live = |index: usize| {
        Arc::make_mut(&mut loaded.snapshot.sessions[index]).state = State::Idle;
        ["s", "F"].map(|key| loaded.stage().press(key).screen(120, 40).contains(warning))
    };
    assert_eq!(live(0), [false, false]);
    assert_eq!(live(1), [true, true]);
}
