//! `search`.

use serde_json::{Value, json};

use super::{chat, receive_and_kill, stdout};
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::Script;

const KEY: &str = "sk-ant-api03-Zx81kQv7Lm2Pw9Rt4Yb6Nc3Hd5Jf0GsAeUiOoXq8Wz7Vy1Tn";

/// A day apart, in this order.
fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut script = Script { session: "builds".into(), ..Script::old() };
    script.prompt("run the tests").call("make", "cd \"C:\\shop\"\nmake café");
    script.result("make", format!("compiling\nerror: no tax rate\nAPI_KEY={KEY}\n"));
    script.save_in(&sandbox);

    script.session = "edits".into();
    let input = json!({"file_path": "src/tax.py", "old_string": "int", "new_string": "round"});
    let edit = json!({"type": "tool_use", "id": "edit", "name": "Edit", "input": input});
    script.pause(86_400).prompt("round the Tax").block("m", edit, 5).result("edit", "ok");
    script.save_in(&sandbox);

    script.session = "asks".into();
    script.pause(86_400).prompt("what is in tax.py?").reply("Nothing.");
    script.save_in(&sandbox);
    sandbox
}

/// `session: text` for each hit.
fn found(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let output = sandbox.command(["search", "--json"]).args(args).output().unwrap();
    let mut hits = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let hit: Value = serde_json::from_str(line).unwrap();
        hits.push(format!(
            "{}: {}",
            hit["session"].as_str().unwrap(),
            hit["text"].as_str().unwrap()
        ));
    }
    assert_eq!(output.status.code(), Some(if hits.is_empty() { 1 } else { 0 }));
    hits
}

#[test]
fn matches_come_newest_first_and_a_capital_makes_case_matter() {
    let sandbox = home();
    let all = [
        "asks: what is in tax.py?",
        "edits: src/tax.py",
        "edits: round the Tax",
        "builds: error: no tax rate",
    ];
    assert_eq!(found(&sandbox, &["tax"]), all);
    assert_eq!(found(&sandbox, &["Tax"]), [all[2]]);
    assert_eq!(
        found(&sandbox, &["tax", "--since", "2025-06-16", "--until", "2025-06-16"]),
        all[1..3]
    );
    assert_eq!(found(&sandbox, &["tax", "bui"]), [all[3]]);
}

#[test]
fn arguments_are_searched_as_the_tool_got_them() {
    let sandbox = home();
    assert_eq!(found(&sandbox, &[r#""C:\\shop""#]), [r#"builds: cd "C:\shop""#]);
    assert_eq!(found(&sandbox, &["^make café$"]), ["builds: make café"]);
    for key in ["old_string", "sessionId"] {
        assert!(found(&sandbox, &[key]).is_empty(), "{key}");
    }
}

#[test]
fn a_file_is_found_in_calls_and_not_in_talk() {
    let sandbox = home();
    for path in ["tax.py", "src", "/work/api/src/tax.py"] {
        assert_eq!(found(&sandbox, &["--file", path]), ["edits: src/tax.py"], "{path}");
    }
    assert_eq!(found(&sandbox, &["--file", "tax.py", "round"]), ["edits: round"]);
    assert_eq!(found(&sandbox, &["--file", "tax.py", ".claude"]), ["edits: src/tax.py"]);
    assert!(found(&sandbox, &["--file", "ax.py"]).is_empty());
}

#[test]
fn secrets_are_masked_even_where_the_match_or_the_title_ends_inside_one() {
    let sandbox = home();
    assert_eq!(found(&sandbox, &["API_KEY"]), ["builds: API_KEY=[masked]"]);
    assert_eq!(found(&sandbox, &["Zx81k"]), ["builds: [masked]"]);
    assert_eq!(found(&sandbox, &["Zx81k", "--no-mask"]), [format!("builds: API_KEY={KEY}")]);

    let mut script = Script { session: "pasted".into(), ..Script::recent() };
    script.prompt(&format!("{} {KEY} medlar", "a".repeat(66))).amend("/cwd", json!("/"));
    script.save_in(&sandbox);
    let listing = stdout(sandbox.run(["search", "medlar"]));
    assert!(!listing.contains("sk-ant"), "{listing}");
}

#[test]
fn the_listing_keeps_the_match_in_view_and_obeys_no_escape_code() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    let long = format!("{}\x1b]0;owned\x07 a medlar {}", "x".repeat(300), "y".repeat(300));
    script.prompt("look").call("c", "ls").result("c", long).save_in(&sandbox);
    let expected = "\
11111111  claude-code · /work/api · look
  2025-06-15 15:06  Bash          …xxxxxxxxxxxxxxxxxx a medlar yyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyy…
";
    assert_eq!(stdout(sandbox.run(["search", "medlar"])), expected);
}

#[test]
fn the_journal_and_compressed_files_are_searched_too() {
    let sandbox = Sandbox::new();
    receive_and_kill(&sandbox, &[chat(1, "one", "a \"quince\""), chat(2, "two", "a medlar")]);
    assert_eq!(found(&sandbox, &["\"quince\""]), ["one: a \"quince\""]);
    let demo = fixtures::path("demo/transcript.jsonl.gz");
    assert!(!found(&sandbox, &["test", demo.to_str().unwrap()]).is_empty());
}
