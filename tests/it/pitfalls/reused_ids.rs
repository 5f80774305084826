//! Claude Code and Codex behind a server that gives several calls one id.

use serde_json::{Value, json};
use spanwatch_model::{Field, Kind, Session};

use super::{AT, examine, steps};
use crate::codex::Watch;
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::screens::snapshot_of;
use crate::script::{Script, append, summary_of};

/// Each call as `input -> result`, in the order of the tree.
fn calls(session: &Session) -> Vec<String> {
    let mut calls = Vec::new();
    for call in session.nodes().filter(|node| node.kind() == Kind::Tool) {
        let text = |field| call.get().preview(field).unwrap_or_default();
        calls.push(format!("{} -> {}", text(Field::Input), text(Field::Output)));
    }
    calls
}

fn tool_use(name: &str, command: &str) -> Value {
    json!({"type": "tool_use", "id": "call_0", "name": name, "input": {"command": command}})
}

/// A reply of its own that asks for `call_0`.
fn ask<'a>(script: &'a mut Script, command: &str) -> &'a mut Script {
    script.block(&format!("msg-{}", script.clock), tool_use("Bash", command), 5)
}

/// A Codex rollout with a turn for each command and its output.
fn rollout(turns: &[(&str, &str)]) -> String {
    let mut lines = vec![("session_meta", json!({"id": "thread"}))];
    for (number, (command, output)) in turns.iter().enumerate() {
        let arguments = json!({"cmd": command}).to_string();
        let call = json!({
            "type": "function_call",
            "call_id": "call_0",
            "name": "exec_command",
            "arguments": arguments,
        });
        let result = json!({"type": "function_call_output", "call_id": "call_0", "output": output});
        lines.extend([
            ("event_msg", json!({"type": "task_started", "turn_id": format!("turn-{number}")})),
            ("event_msg", json!({"type": "user_message", "message": "go"})),
            ("response_item", call),
            ("response_item", result),
            ("event_msg", json!({"type": "task_complete"})),
        ]);
    }
    let mut text = String::new();
    for (second, (kind, payload)) in (0..).zip(lines) {
        let line = json!({"timestamp": AT + second * 1000, "type": kind, "payload": payload});
        text += &format!("{line}\n");
    }
    text
}

#[test]
fn each_turn_of_a_transcript_has_its_own_call_however_often_it_is_read() {
    let mut script = Script::old();
    for (command, has_failed) in [("ls", false), ("make", true), ("ls", false)] {
        ask(script.prompt("go"), command)
            .result("call_0", format!("of {command}"))
            .amend("/message/content/0/is_error", json!(has_failed))
            .reply("done");
    }
    let once = script.take();
    for transcript in [once.repeat(2), once] {
        assert_eq!(
            steps(&summary_of(&transcript), "tool_calls", "status"),
            json!(["completed", "failed", "completed"])
        );
        examine(transcript, |session, _, _| {
            assert_eq!(calls(session), ["ls -> of ls", "make -> of make", "ls -> of ls"]);
        });
    }
}

#[test]
fn hooks_keep_calls_with_one_id_apart_and_join_each_with_the_transcripts() {
    for id in ["call_0", "toolu_01AbCdEf"] {
        let mut script = Script::old();
        let mut hooks = Vec::new();
        script.prompt("go");
        for (command, output) in [("ls", "a"), ("make", "b"), ("ls", "c")] {
            let input = json!({"command": command});
            let block = json!({"type": "tool_use", "id": id, "name": "Bash", "input": input});
            script.block(&format!("msg-{output}"), block, 5);
            for (event, millis) in [("PreToolUse", 100), ("PostToolUse", 900)] {
                let payload = json!({
                    "hook_event_name": event, "session_id": script.session, "tool_use_id": id,
                    "tool_name": "Bash", "tool_input": input, "tool_response": output,
                });
                let record = json!({"at_unix_ms": script.clock + millis, "payload": payload});
                hooks.push(format!("{record}\n"));
            }
            script.result(id, output);
        }

        let sandbox = Sandbox::new();
        let transcript = script.save_in(&sandbox);
        let all = sandbox.write("all.jsonl", &hooks.concat());
        let late = sandbox.write("late.jsonl", &hooks[2..].concat());
        let mut views = vec![vec![all.clone()], vec![transcript.clone(), all]];
        // Only a counter is expected to have been used before the first hook that was heard.
        if id == "call_0" {
            views.push(vec![transcript, late]);
        }
        for paths in views {
            let snapshot = snapshot_of(fixtures::observe_paths(&paths).0, fixtures::much_later());
            assert_eq!(
                calls(&snapshot.sessions[0]),
                ["ls -> a", "make -> b", "ls -> c"],
                "{paths:?}"
            );
        }
    }
}

#[test]
fn a_call_that_a_gateway_sent_twice_has_both_results() {
    let mut script = Script::old();
    script
        .prompt("go")
        .call("t1", "echo")
        .call("t1", "echo")
        .result("t1", "first run")
        .result("t1", "second run");
    examine(script.take(), |session, _, _| {
        assert_eq!(calls(session), ["echo -> first run", "echo -> second run"]);
    });
}

#[test]
fn a_start_that_is_written_before_its_call_goes_to_that_call() {
    let started = json!({"toolUseId": "call_0", "name": "Bash", "input": {"command": "make"}});
    let mut script = Script::old();
    ask(script.prompt("go"), "ls").result("call_0", "x").line("call-started", started);
    ask(&mut script, "make").result("call_0", "y");
    examine(script.take(), |session, _, _| {
        assert_eq!(calls(session), ["ls -> x", "make -> y"]);
        let execution = session.nodes().find(|node| node.kind() == Kind::Execution).unwrap();
        assert_eq!(execution.call().unwrap().get().preview(Field::Input), Some("make"));
    });
}

#[test]
fn a_subagents_file_does_not_take_its_parents_call() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    let path = script.path_in(&sandbox);
    let folder = path.with_extension("").join("subagents");
    std::fs::create_dir_all(&folder).unwrap();

    ask(script.prompt("first"), "ls").result("call_0", "x").reply("done");
    script.prompt("second").block("spawn", tool_use("Agent", "delegate"), 5).append_to(&path);
    ask(script.prompt("task"), "make").result("call_0", "y");
    for line in &mut script.lines {
        line["agentId"] = json!("a1");
    }
    script.append_to(&folder.join("agent-a1.jsonl"));
    let meta = json!({"agentType": "helper", "toolUseId": "call_0"});
    append(&folder.join("agent-a1.meta.json"), meta.to_string());
    script.result("call_0", "z").amend("/toolUseResult", json!({"agentId": "a1"})).append_to(&path);

    let snapshot = snapshot_of(fixtures::observe_paths(&[path]).0, fixtures::much_later());
    assert_eq!(calls(&snapshot.sessions[0]), ["ls -> x", "delegate -> z", "make -> y"]);
}

#[test]
fn a_subagent_in_the_sdks_stream_does_not_take_its_parents_call() {
    let reply = |id: &str, block: Value| json!({"id": id, "content": [block]});
    let result = |text: &str| {
        json!({
            "content": [{"type": "tool_result", "tool_use_id": "call_0", "content": text}],
        })
    };
    let mut stream = String::new();
    for (kind, parent, message) in [
        ("assistant", None, reply("m1", tool_use("Bash", "ls"))),
        ("user", None, result("x")),
        ("assistant", None, reply("m2", tool_use("Agent", "delegate"))),
        ("assistant", Some("call_0"), reply("m3", tool_use("Bash", "make"))),
        ("user", Some("call_0"), result("y")),
        ("user", None, result("z")),
    ] {
        let line = json!({
            "type": kind,
            "session_id": "s",
            "parent_tool_use_id": parent,
            "message": message,
        });
        stream += &format!("{line}\n");
    }
    examine(stream, |session, _, _| {
        assert_eq!(calls(session), ["ls -> x", "delegate -> z", "make -> y"]);
        assert_eq!(session.totals.subagents, 1);
    });
}

#[test]
fn each_turn_of_a_rollout_has_its_own_call_however_often_it_is_read() {
    let once = rollout(&[("ls", "x"), ("make", "y"), ("ls", "z")]);
    for text in [once.repeat(2), once] {
        examine(text, |session, _, _| {
            assert_eq!(calls(session), ["ls -> x", "make -> y", "ls -> z"]);
        });
    }
}

#[test]
fn a_large_file_that_is_read_from_its_end_has_the_same_calls() {
    let output = "x".repeat(20_000);
    let mut script = Script::old();
    for _ in 0..40 {
        ask(script.prompt("go"), "ls").result("call_0", output.as_str()).reply("done");
    }
    for text in [script.take(), rollout(&[("ls", output.as_str()); 40])] {
        let sandbox = Sandbox::new();
        let path = sandbox.write("large.jsonl", &text);
        assert_eq!(sandbox.summary(std::slice::from_ref(&path))["totals"]["tool_calls"], 40);
        Watch::start(vec![path.clone()], None).until_it_matches(&path);
    }
}
