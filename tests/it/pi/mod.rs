//! pi's files and wiring. `recordings.rs` checks its figures, and `answering` its extension.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::run::script;
use crate::sandbox::Sandbox;
use crate::{fixtures, outline};

const START: u64 = 1_800_000_000_000;
const PI: &str = "./node_modules/@earendil-works/pi-coding-agent/pi";

fn only_file(folder: &str) -> PathBuf {
    fixtures::files_under(&fixtures::path(folder)).remove(0)
}

fn summary(version: u64, entries: &[Value]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.summary(&[session(&sandbox, version, entries)])
}

/// Writes a session with these entries, a second apart.
fn session(sandbox: &Sandbox, version: u64, entries: &[Value]) -> PathBuf {
    let at =
        |second: u64| jiff::Timestamp::from_millisecond((START + 1000 * second) as i64).unwrap();
    let header = json!({"type": "session", "version": version, "id": "s", "timestamp": at(0).to_string(), "cwd": "/"});
    let mut text = format!("{header}\n");
    for (second, entry) in (1..).zip(entries) {
        let mut entry = entry.clone();
        if entry["role"].is_string() {
            entry["timestamp"] = json!(START + 1000 * second);
            entry = json!({"type": "message", "message": entry});
        }
        entry["id"] = json!(second.to_string());
        entry["parentId"] = json!((second - 1).to_string());
        entry["timestamp"] = json!(at(second).to_string());
        text += &format!("{entry}\n");
    }
    sandbox.write("session.jsonl", &text)
}

fn call_and_result(command: &str, text: &str) -> [Value; 2] {
    let call = json!({"type": "toolCall", "id": "call_0", "name": "bash", "arguments": {"command": command}});
    [
        json!({"role": "assistant", "content": [call], "stopReason": "toolUse", "durationMs": 500}),
        json!({
            "role": "toolResult",
            "toolCallId": "call_0",
            "toolName": "bash",
            "content": [{"type": "text", "text": text}],
            "isError": true,
            "durationMs": 200,
        }),
    ]
}

#[test]
fn trees_have_the_expected_shape() {
    for name in ["subagents", "interrupt-kill", "failures"] {
        let home = fixtures::path(&format!("pi/{name}/home"));
        insta::assert_snapshot!(name, outline::of(fixtures::observe_paths(&[home]).0));
    }
    let both =
        ["home", "stream.jsonl.gz"].map(|input| fixtures::path(&format!("pi/basic/{input}")));
    insta::assert_snapshot!("file-and-stream", outline::of(fixtures::observe_paths(&both).0));
}

#[test]
fn pi_and_openclaw_are_told_apart_by_the_folder_or_else_the_name() {
    let pis = only_file("pi/basic/home");
    let openclaws = only_file("openclaw/old-2026.6-jsonl/home");
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    for (file, place, agent) in [
        (&pis, format!(".pi/agent/sessions/--shop--/{}", name(&pis)), "pi"),
        (&pis, name(&pis), "pi"),
        (&openclaws, name(&openclaws), "openclaw"),
        (&openclaws, ".openclaw/agents/main/sessions/renamed.jsonl".into(), "openclaw"),
    ] {
        let sandbox = Sandbox::new();
        let path = sandbox.write(&place, &std::fs::read_to_string(file).unwrap());
        let named = if place.starts_with('.') { Vec::new() } else { vec![path] };
        assert_eq!(sandbox.summary(&named)["sessions"][0]["agent"], agent, "{place}");
    }
}

#[test]
fn a_search_without_a_match_is_no_failure_and_a_reused_id_is_another_call() {
    let mut entries = vec![json!({"role": "user", "content": "look"})];
    entries.extend(call_and_result("rg TODO", "(no output)\n\nCommand exited with code 1"));
    entries.extend(call_and_result("make", "(no output)\n\nCommand exited with code 1"));
    let calls = &summary(3, &entries)["sessions"][0]["tool_calls"];
    assert_eq!([&calls[0]["status"], &calls[1]["status"]], ["completed", "failed"]);
}

/// The tree of a session's file together with its hooks, which come at the given seconds.
fn tree_with_hooks(entries: &[Value], hooks: &[(u64, Value)]) -> String {
    let sandbox = Sandbox::new();
    let mut text = String::new();
    for (index, (second, payload)) in hooks.iter().enumerate() {
        let at = START + 1000 * second;
        let id = index.to_string();
        text += &format!(
            "{}\n",
            json!({"id": id, "at_unix_ms": at, "agent": "pi", "payload": payload})
        );
    }
    let paths = [session(&sandbox, 3, entries), sandbox.write("hooks.jsonl", &text)];
    outline::of(fixtures::observe_paths(&paths).0)
}

#[test]
fn a_running_subagent_is_under_the_call_that_has_its_task() {
    let call = |task| json!({"type": "toolCall", "id": task, "name": "subagent", "arguments": {"task": task}});
    let start = |task: &str| {
        let prompt = format!("Task: {task}");
        json!({"type": "before_agent_start", "session": task, "root": "s", "prompt": prompt})
    };
    let tree = tree_with_hooks(
        &[
            json!({"role": "user", "content": "go"}),
            json!({"role": "assistant", "content": [call("read"), call("test")]}),
        ],
        &[(3, start("test")), (4, start("read"))],
    );
    let lines: Vec<&str> = tree.lines().skip_while(|line| !line.contains("Tool")).collect();
    for pair in lines.chunks(2) {
        assert!(pair[1].contains("Subagent"), "{tree}");
        assert_eq!(pair[0].contains(" read"), pair[1].contains(" read"), "{tree}");
    }
    assert_eq!(lines.len(), 4, "{tree}");
}

#[test]
fn a_call_of_a_script_is_one_call_in_the_file_and_the_hooks() {
    let script =
        json!({"type": "toolCall", "id": "call_code", "name": "codemode", "arguments": {}});
    let input = json!({"command": "ls"});
    let nested = json!({"id": "call_code/1", "name": "bash", "status": "ok", "arguments": input});
    let hook = |event| json!({"type": event, "session": "s", "toolCallId": "call_code/1", "toolName": "bash", "input": input});
    let tree = tree_with_hooks(
        &[
            json!({"role": "user", "content": "go"}),
            json!({"role": "assistant", "content": [script]}),
            json!({"role": "toolResult", "toolCallId": "call_code", "nestedCalls": {"calls": [nested]}}),
        ],
        &[
            (1, json!({"type": "before_agent_start", "session": "s", "prompt": "go"})),
            (2, hook("tool_call")),
            (3, hook("tool_execution_end")),
        ],
    );
    assert_eq!(tree.matches("bash ls").count(), 1, "{tree}");
    assert!(tree.contains("\n        Tool completed 1000..2000 bash ls"), "{tree}");
}

#[test]
fn a_prompt_between_steps_steers_its_turn_unless_it_comes_much_later() {
    let turns = |pause: usize| {
        let mut entries = vec![json!({"role": "user", "content": "build it"})];
        entries.extend(call_and_result("make", "Command exited with code 2"));
        entries.extend(vec![json!({"role": "system"}); pause]);
        entries.push(json!({"role": "user", "content": "use ninja"}));
        let sandbox = Sandbox::new();
        let tree = outline::of(fixtures::observe_paths(&[session(&sandbox, 3, &entries)]).0);
        tree.matches("Turn ").count()
    };
    assert_eq!([turns(0), turns(5)], [1, 2]);
}

#[test]
fn usage_outside_the_conversation_counts() {
    let usage = json!({"input": 10, "output": 2, "cacheRead": 0, "cacheWrite": 0});
    let entries = [
        json!({"role": "user", "content": "hello"}),
        json!({"type": "usage", "kind": "cache_warm", "model": "m", "usage": usage}),
        json!({"type": "branch_summary", "summary": "We tried A.", "usage": usage}),
    ];
    let summary = summary(3, &entries);
    assert_eq!(summary["totals"]["tokens"]["input"], 20);
    assert_eq!(summary["skipped"], json!([]));
}

#[test]
fn a_newer_version_is_named_and_read() {
    let summary = summary(4, &[json!({"role": "user", "content": "hello"})]);
    assert!(summary["skipped"].to_string().contains("version 4 is newer"), "{summary}");
    assert_eq!(summary["sessions"][0]["user_prompts"], json!(["hello"]));
}

#[test]
fn run_brings_the_extension_unless_setup_has_and_undo_leaves_no_trace() {
    let sandbox = Sandbox::new();
    script(&sandbox, PI, r#"printf '%s\n' "$@""#);
    let run = |args: &[&str]| {
        let output = sandbox.run([&["run", "--listen", "127.0.0.1:0", "--", PI], args].concat());
        String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect::<Vec<_>>()
    };
    let args = run(&["-p", "hello"]);
    assert_eq!([&args[0], &args[2], &args[3]], ["-e", "-p", "hello"]);
    assert!(std::fs::read_to_string(&args[1]).unwrap().contains(r#""--agent", "pi""#));
    assert_eq!(run(&["install", "npm:x"]), ["install", "npm:x"]);

    let setup = ["setup", "pi", "--yes", "--listen", "127.0.0.1:0"];
    assert!(sandbox.run(setup).status.success());
    assert!(sandbox.home().join(".pi/agent/extensions/spanwatch.ts").is_file());
    assert_eq!(run(&["-p", "hello"]), ["-p", "hello"]);
    assert_eq!(run(&["--no-extensions"])[0], "-e");

    assert!(sandbox.run([&setup[..], &["--undo"]].concat()).status.success());
    assert!(!sandbox.home().join(".pi").exists());
}
