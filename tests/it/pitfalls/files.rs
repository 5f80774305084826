//! Files that are huge, damaged, hostile or from a newer version, and what commands print of them.

use std::process::Stdio;

use serde_json::{Value, json};
use spanwatch_model::{BodyStore, Field};

use super::{AT, examine, steps};
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::screens::snapshot_of;
use crate::script::{Script, append, summary_of};

#[test]
fn a_huge_line_stays_on_disk_and_its_end_can_be_reached() {
    let output: String = (0..200_000).map(|line| format!("output line {line}\n")).collect();
    let image =
        json!([{"type": "image", "source": {"type": "base64", "data": "A".repeat(2_800_000)}}]);
    examine(
        Script::old()
            .prompt("go")
            .call("image", "shot")
            .result("image", image)
            .call("c", "cat")
            .result("c", output)
            .take(),
        |session, _, stage| {
            let previews: Vec<_> =
                session.nodes().filter_map(|node| node.get().preview(Field::Output)).collect();
            assert_eq!(previews[0], "[image 2.1 MB]");
            assert!(previews[1].len() < 100);
            assert!(stage.press("\nG").screen(100, 30).contains("output line 199999"));
        },
    );
}

#[test]
fn half_an_emoji_and_invalid_bytes_cost_one_character() {
    let text = Script::old()
        .prompt("HALF and BAD")
        .call("c", "ls")
        .result("c", "HALF".repeat(40))
        .take()
        .replace("HALF", r"\ud83d");
    let (before, after) = text.split_once("BAD").unwrap();
    let summary = summary_of([before.as_bytes(), b"caf\xe9", after.as_bytes()].concat());
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(["\u{fffd} and caf\u{fffd}"]));
    assert_eq!(
        (steps(&summary, "tool_calls", "status"), &summary["skipped"]),
        (json!(["completed"]), &json!([]))
    );
}

#[test]
fn junk_and_unknown_records_are_counted_and_cost_only_themselves() {
    let mut script = Script::old();
    let first = script.prompt("go").take();
    let rest = script.line("hologram", json!({})).line("hologram", json!({})).reply("done").take();
    let deep =
        format!(r#"{{"type":"user","extra":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let summary = summary_of(format!("{first}{{\"cut\n42\n{deep}\n{rest}{{\"type\":\"assis"));
    let skipped: Vec<String> = summary["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .map(|s| format!("{} {}", s["count"], s["reason"].as_str().unwrap()))
        .collect();
    assert_eq!(
        skipped,
        [
            "1 a line is not a JSON object",
            "1 a record is not valid JSON",
            "1 the last record is cut off",
            "2 unknown record type `hologram`"
        ]
    );
    assert_eq!(
        (&summary["totals"]["llm_requests"], &summary["skipped"][1]["first_at_byte"]),
        (&json!(1), &json!(first.len()))
    );
}

#[test]
fn a_field_of_the_wrong_type_costs_only_itself() {
    let mut script = Script::old();
    script
        .prompt("go")
        .amend("/cwd", json!(7))
        .reply("a")
        .amend("/message/usage", Value::Null)
        .reply("b")
        .amend("/message/usage/input_tokens", Value::Null);
    script.block(
        "m",
        json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": ["ls", 1]}}),
        1,
    );
    script
        .result("c", json!([{"type": "text", "text": "ok"}, 5]))
        .amend("/toolUseResult", json!([1]));
    let summary = summary_of(script.take());
    assert_eq!(
        (&summary["totals"]["llm_requests"], &summary["totals"]["tokens"]["output"]),
        (&json!(3), &json!(6))
    );
    assert_eq!(
        (steps(&summary, "tool_calls", "status"), &summary["skipped"]),
        (json!(["completed"]), &json!([]))
    );
}

#[test]
fn an_oversized_result_is_read_from_its_own_folder_and_nowhere_else() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let path = script.path_in(&sandbox);
    let folder = path.with_extension("").join("tool-results");
    std::fs::create_dir_all(&folder).unwrap();
    append(&folder.join("big.txt"), "the whole output");
    append(&sandbox.home().join("secret.txt"), "a secret");
    std::os::unix::fs::symlink(sandbox.home().join("secret.txt"), folder.join("link.txt")).unwrap();
    script.prompt("go");
    for (id, stated) in [
        ("a", "/elsewhere/big.txt".into()),
        ("b", sandbox.home().join("secret.txt")),
        ("c", "../../../../../secret.txt".into()),
        ("d", folder.join("link.txt")),
    ] {
        script
            .call(id, "cat")
            .result(id, "<persisted-output>\npreview")
            .amend("/toolUseResult", json!({"persistedOutputPath": stated}));
    }
    script.append_to(&path);
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    let snapshot = snapshot_of(batch, fixtures::much_later());
    let outputs = snapshot.sessions[0].nodes().filter_map(|node| node.get().content(Field::Output));
    let texts: Vec<String> = outputs
        .map(|(_, pieces)| bodies.text(&pieces[0]).unwrap_or_else(|reason| reason.to_string()))
        .collect();
    assert_eq!((texts.len(), texts[0].as_str()), (4, "the whole output"));
    assert!(texts.iter().all(|text| !text.contains("a secret")), "{texts:?}");
}

#[test]
fn a_body_whose_file_was_rewritten_is_refused_and_not_misread() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let (path, text) = (script.path_in(&sandbox), script.prompt(&"first ".repeat(40)).take());
    append(&path, &text);
    let (batch, bodies) = fixtures::observe_paths(std::slice::from_ref(&path));
    std::fs::write(&path, text.replace("first", "other")).unwrap();
    let snapshot = snapshot_of(batch, fixtures::much_later());
    let prompt = &snapshot.sessions[0].turns[0].root().get().content(Field::Prompt).unwrap().1[0];
    assert!(bodies.text(prompt).unwrap_err().to_string().contains("rewritten"));
}

#[test]
fn printed_text_is_inert_and_a_closed_pipe_is_no_error() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let path = script.path_in(&sandbox);
    for turn in 0..3000 {
        script.prompt("\x1b]0;owned\x07\u{9b}2J\u{202e}text").call(&turn.to_string(), "\x1b[2J");
    }
    script.append_to(&path);
    for command in [&["summary", "--steps"][..], &["summary", "--steps", "--json"], &["events"]] {
        let printed =
            String::from_utf8(sandbox.command(command).arg(&path).output().unwrap().stdout)
                .unwrap();
        assert!(
            printed.contains("text") && !printed.contains(['\x1b', '\u{9b}', '\u{202e}']),
            "{command:?}"
        );
    }
    let mut child = sandbox
        .command(["summary", "--steps"])
        .arg(&path)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn fail_on_exits_with_1_only_for_a_gap_that_is_open() {
    let sandbox = Sandbox::new();
    let [otlp, home] = ["otlp.spanwatch.gz", "home"]
        .map(|input| fixtures::path(&format!("claude-code/interrupt/{input}")));
    let status = |fields: &str, paths: &[&std::path::Path]| {
        sandbox.command(["doctor", "--fail-on", fields]).args(paths).output().unwrap().status.code()
    };
    assert_eq!(
        [
            status("usage,prompt", &[&otlp]),
            status("usage", &[&otlp]),
            status("prompt", &[&otlp, &home])
        ],
        [Some(1), Some(0), Some(0)]
    );
}

#[test]
fn a_new_system_subtype_or_event_is_counted_and_a_known_one_is_not() {
    let check = |lines: String, expected: &str| {
        let summary = summary_of(lines);
        let skipped = summary["skipped"].as_array().unwrap();
        let reasons: Vec<&Value> = skipped.iter().map(|skipped| &skipped["reason"]).collect();
        assert_eq!(reasons, [expected]);
    };
    let mut script = Script::old();
    script.prompt("go");
    for subtype in ["stop_hook_summary", "hologram"] {
        script.line("system", json!({"subtype": subtype}));
    }
    check(script.take(), "unknown system subtype `hologram`");

    let mut stream = String::new();
    for subtype in ["init", "hook_started", "hologram"] {
        let line = json!({"type": "system", "subtype": subtype, "session_id": "s"});
        stream += &format!("{line}\n");
    }
    check(stream, "unknown system subtype `hologram`");

    let mut rollout = String::new();
    for kind in ["task_started", "agent_message", "hologram"] {
        let line = json!({"type": "event_msg", "timestamp": AT, "payload": {"type": kind}});
        rollout += &format!("{line}\n");
    }
    check(rollout, "unknown event `hologram`");
}
