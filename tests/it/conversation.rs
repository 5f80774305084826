//! The conversation: what it shows, and the way between it and the tree.

use serde_json::json;
use spanwatch_ui::Command;

use crate::fixtures::much_later;
use crate::sandbox::Sandbox;
use crate::screens::Stage;
use crate::script::{Script, traces};

fn two_turns() -> Script {
    let mut script = Script::old();
    script.prompt("Why is the total a cent short?\nIt is `4287`, and should be `4288`.");
    script.used("Read", json!({"file_path": "/work/api/shop/tax.py"}), "1\tpass");
    script.reply("It **rounds** twice:\n\n1. in `tax.py`\n2. in `cart.py`\n\n```py\nround(x)\n```");
    script.pause(540).prompt("Fix it").reply("I will run the tests first.");
    script.ran("cd /work/api && pytest -x", "Exit code 1\nE   assert 4287 == 4288");
    script.amend("/message/content/0/is_error", json!(true));
    script.reply(&"The sum is now rounded once, at the very end. ".repeat(4));
    script
}

fn cursor_row(screen: &str) -> &str {
    screen.lines().find(|line| line.contains('▶')).unwrap_or_else(|| panic!("{screen}"))
}

#[test]
fn prompts_and_replies_are_whole_and_a_call_is_a_line() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(Stage::of_script(&mut two_turns(), &sandbox).press("t").screen(80, 28));
}

#[test]
fn it_opens_at_the_trees_node_and_the_tree_goes_to_where_it_was_closed() {
    let sandbox = Sandbox::new();
    let mut stage = Stage::of_script(&mut two_turns(), &sandbox);
    let tree = stage.press("e").screen(140, 40);
    assert!(cursor_row(&stage.press("t").screen(140, 40)).contains("pytest -x"));
    assert_eq!(stage.press("t").screen(140, 40), tree);

    assert!(cursor_row(&stage.press("tgjjj").screen(140, 40)).contains("tax.py"));
    let screen = stage.press("t").screen(140, 40);
    assert!(screen.contains("✓ Read  completed"), "{screen}");
    assert!(stage.press("tGt").screen(140, 40).contains("following"));
}

#[test]
fn a_subagent_is_one_line_and_closing_returns_to_the_node_inside_it() {
    let mut stage = Stage::of(&["claude-code/subagent-background/home"]);
    let tree = stage.press("/touch audit\n").screen(140, 40);
    assert!(tree.contains("✓ Bash  completed"), "{tree}");
    insta::assert_snapshot!(stage.press("t").screen(100, 24));
    assert_eq!(stage.press("t").screen(140, 40), tree);
}

#[test]
fn a_search_goes_to_the_row_of_each_match_and_the_tree_follows() {
    let sandbox = Sandbox::new();
    let mut stage = Stage::of_script(&mut two_turns(), &sandbox);
    let screen = stage.press("t/4287 ==|cart.py\n").screen(140, 40);
    assert!(cursor_row(&screen).contains("pytest") && screen.contains("2 matches"), "{screen}");
    assert!(cursor_row(&stage.press("n").screen(140, 40)).contains("2. in cart.py"));
    assert!(cursor_row(&stage.press("n").screen(140, 40)).contains("pytest"));
    assert!(!stage.press("\x1b").screen(140, 40).contains("2 matches"));
    assert!(stage.press("\x1b").screen(140, 40).contains("✗ Bash  failed"));
}

#[test]
fn it_follows_what_arrives_unless_it_has_been_scrolled() {
    let sandbox = Sandbox::new();
    let mut script = two_turns();
    let mut stage = Stage::of_script(&mut script, &sandbox);
    let mut say = |stage: &mut Stage, words: &str| {
        script.prompt("More").reply(words);
        let snapshot = Stage::of_script(&mut script, &sandbox).app.snapshot().clone();
        stage.app.update(snapshot, much_later());
        stage.screen(80, 12)
    };
    assert!(say(stage.press("t"), "First news.").contains("First news."));
    let screen = say(stage.press("[["), "Second news.");
    assert!(cursor_row(&screen).contains("#2") && !screen.contains("Second news."), "{screen}");
}

#[test]
fn a_reply_is_copied_as_it_was_written_and_shown_without_its_escape_codes() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    script.prompt("Hello").reply("**Hi** \x1b]0;title\x07there");
    let mut stage = Stage::of_script(&mut script, &sandbox);
    assert!(stage.press("ty").screen(80, 12).contains("Hi there"));
    assert_eq!(stage.app.take_commands(), [Command::Copy("**Hi** there".into())]);
}

#[test]
fn an_answer_that_only_the_root_span_has_follows_its_prompt() {
    let said = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let root = json!({
        "traceId": "0123456789abcdef0123456789abcdef", "spanId": "0123456789abcdef", "name": "run",
        "startTimeUnixNano": "1750000000000000000", "endTimeUnixNano": "1750000001000000000",
        "attributes": [
            said("openinference.span.kind", "AGENT"),
            said("input.value", "How warm is Oslo?"),
            said("output.value", "It is **9** degrees."),
        ],
    });
    let sandbox = Sandbox::new();
    let file = sandbox.write("trace.json", &traces(&[root]).to_string());
    let screen = Stage::of(&[file.to_str().unwrap()]).press("t").screen(60, 12);
    assert!(
        screen.contains("┃ How warm is Oslo?") && screen.contains("It is 9 degrees."),
        "{screen}"
    );
}

#[test]
fn withheld_text_says_why_and_no_size_of_screen_is_too_small() {
    let mut stage = Stage::of(&["claude-code/kill-9/otlp.spanwatch.gz"]);
    assert!(stage.press("t").screen(100, 24).contains("◌ prompt withheld."));
    for size in 1..8 {
        stage.press("k").screen(size, size);
    }
}
