//! The ways in which real data has misled tools like this one, each with a small input and the
//! right answer.

use std::process::Stdio;

use serde_json::{Value, json};
use spanwatch_model::{BodyStore, Field, Kind, Session, Status};

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::screens::{Stage, snapshot_of};
use crate::script::{Script, append, span, summary_of, traces};

const AT: i64 = 1_750_000_000_000;

fn steps(summary: &Value, list: &str, field: &str) -> Value {
    summary["sessions"][0][list]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step[field].clone())
        .collect()
}

/// Reads bytes in this process, as a file that stays on disk while `check` runs.
fn examine(bytes: impl AsRef<[u8]>, check: impl FnOnce(&Session, &dyn BodyStore, &mut Stage)) {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("input.jsonl");
    append(&path, bytes);
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    let snapshot = snapshot_of(batch, fixtures::much_later());
    check(
        &snapshot.sessions[0],
        &*bodies,
        &mut Stage::new(snapshot.clone(), bodies.clone(), fixtures::much_later()),
    );
}

#[test]
fn a_reply_counts_once_with_its_largest_usage_and_needs_no_request_id() {
    let mut script = Script::old();
    script.prompt("go");
    for (text, tokens) in [("one", 9), ("two", 159), ("three", 9)] {
        script.block("same", json!({"type": "text", "text": text}), tokens);
    }
    examine(script.take(), |session, _, _| {
        let tokens = session.totals.tokens;
        assert_eq!(
            (session.totals.llm_requests, tokens.input, tokens.output),
            (1, Some(10), Some(159))
        );
        let pieces = session.turns[0].node(1).get().content(Field::Reply).unwrap().1;
        assert_eq!(
            pieces.iter().map(|piece| &*piece.preview()).collect::<Vec<_>>(),
            ["one", "two", "three"]
        );
    });
}

#[test]
fn copied_history_counts_once_with_no_pointer_back() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let shared = script.prompt("shared").call("c", "ls").result("c", "ok").reply("done").take();
    append(&script.path_in(&sandbox), &shared);
    let copy = shared.replace(&script.session, "fork");
    script.session = "fork".into();
    append(
        &script.path_in(&sandbox),
        [copy.clone(), copy, script.prompt("own").reply("done").take()].concat(),
    );
    let summary = sandbox.summary(&[sandbox.home().to_owned()]);
    assert_eq!(
        (&summary["totals"]["llm_requests"], &summary["totals"]["tool_calls"]),
        (&json!(3), &json!(1))
    );
    let mut prompts: Vec<String> = summary["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|s| s["user_prompts"].as_array().unwrap())
        .map(Value::to_string)
        .collect();
    prompts.sort();
    assert_eq!(prompts, [r#""own""#, r#""shared""#]);
}

#[test]
fn metrics_give_totals_only_when_nothing_else_does() {
    let metric = |temporality: u8, points: &[(i64, u64)]| {
        let attributes = json!([{"key": "session.id", "value": {"stringValue": crate::script::SESSION}}, {"key": "type", "value": {"stringValue": "output"}}]);
        let point = |(at, value): &(i64, u64)| json!({"startTimeUnixNano": "1", "timeUnixNano": format!("{}000000", AT + at), "asInt": value.to_string(), "attributes": attributes});
        let sum = json!({"aggregationTemporality": temporality, "dataPoints": points.iter().map(point).collect::<Value>()});
        json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "claude_code.token.usage", "sum": sum}]}]}]})
            .to_string()
            + "\n"
    };
    let output = |summary: Value| summary["totals"]["tokens"]["output"].clone();
    assert_eq!(output(summary_of(metric(1, &[(1, 30), (2, 40), (2, 40)]))), 70);
    assert_eq!(output(summary_of(metric(2, &[(1, 30), (2, 40)]))), 40);
    assert_eq!(summary_of(metric(2, &[(1, 30)]))["totals"]["llm_requests"], Value::Null);

    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    append(&sandbox.home().join("metrics.jsonl"), metric(1, &[(1, 30)]));
    append(&script.path_in(&sandbox), script.prompt("go").reply("done").take());
    assert_eq!(output(sandbox.summary(&[sandbox.home().to_owned()])), 5);
}

#[test]
fn a_synthetic_message_is_no_request_and_keeps_the_model_and_context() {
    let mut script = Script::old();
    script
        .prompt("go")
        .reply("real")
        .reply("No response requested.")
        .amend("/message/model", json!("<synthetic>"));
    examine(script.take(), |session, _, _| {
        assert_eq!(
            (session.totals.llm_requests, session.latest_request().unwrap().name()),
            (1, "claude-haiku-4-5")
        );
    });
}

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
fn file_order_beats_a_clock_that_jumps_and_no_time_is_1970() {
    let mut script = Script::old();
    script.prompt("first").reply("one").prompt("second").call("c", "ls");
    script.clock -= 3_600_000;
    script.result("c", "ok").reply("two").reply("undated").amend("/timestamp", Value::Null);
    examine(script.take(), |session, _, _| {
        assert_eq!(
            session.turns.iter().map(|turn| turn.totals().llm_requests).collect::<Vec<_>>(),
            [1, 3]
        );
        assert!(
            session
                .nodes()
                .all(|node| node.end() >= Some(node.start())
                    && node.start().millis() > AT - 4_000_000)
        );
    });
}

#[test]
fn a_result_may_precede_its_call() {
    let summary = summary_of(Script::old().prompt("go").result("c", "ok").call("c", "ls").take());
    assert_eq!(
        summary["sessions"][0]["tool_calls"],
        json!([{"id": "c", "name": "Bash", "class": "shell", "status": "completed"}])
    );
}

#[test]
fn a_slow_call_is_not_a_prompt_and_ends_with_the_next_turn() {
    let mut script = Script::recent();
    let first = script.prompt("go").call("slow", "sleep 99").take();
    let summary = summary_of(&first);
    assert_eq!(
        (&summary["sessions"][0]["state"], &summary["sessions"][0]["human_prompts"]),
        (&json!("working"), &json!([]))
    );
    assert_eq!(
        steps(&summary_of(first + &script.prompt("never mind").take()), "tool_calls", "status"),
        json!(["unfinished"])
    );
}

#[test]
fn a_call_from_a_transcript_alone_says_that_its_time_may_include_a_wait() {
    examine(
        Script::old().prompt("go").call("c", "make").result("c", "ok").take(),
        |_, _, stage| {
            assert!(stage.press("\n").screen(120, 20).contains("includes any wait"));
        },
    );
}

#[test]
fn a_session_works_while_its_background_subagent_does() {
    let mut script = Script::recent();
    script.prompt("go").block(
        "m",
        json!({"type": "tool_use", "id": "spawn", "name": "Agent", "input": {}}),
        1,
    );
    script
        .result("spawn", "launched")
        .amend("/toolUseResult", json!({"status": "async_launched", "agentId": "a1"}))
        .reply("It is running.");
    script
        .call("inner", "sleep 9")
        .amend("/agentId", json!("a1"))
        .prompt("meanwhile")
        .reply("done");
    let summary = summary_of(script.take());
    assert_eq!(
        (&summary["sessions"][0]["state"], steps(&summary, "tool_calls", "status")),
        (&json!("working"), json!(["completed", "running"]))
    );
}

#[test]
fn outcomes_come_from_fields_and_never_from_the_output() {
    let mut script = Script::old();
    script.prompt("go").call("fine", "grep error").result("fine", "Error: error error");
    let endings = [
        ("failed", json!({})),
        ("denied", json!({"toolDenialKind": "permission-rule"})),
        (
            "stopped",
            json!({"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}),
        ),
    ];
    for (id, marks) in endings {
        let block = json!({"type": "tool_result", "tool_use_id": id, "content": "all good", "is_error": true});
        script.call(id, "x").line("user", marks).amend("/message", json!({"content": [block]}));
    }
    assert_eq!(
        steps(&summary_of(script.take()), "tool_calls", "status"),
        json!(["completed", "failed", "rejected", "unfinished"])
    );
}

#[test]
fn only_what_a_person_typed_is_a_prompt() {
    let mut script = Script::old();
    script.prompt("real").line(
        "attachment",
        json!({"attachment": {"type": "queued_command", "prompt": "typed mid-turn"}}),
    );
    for text in [
        "<command-name>/cost</command-name>",
        "<local-command-stdout>$1</local-command-stdout>",
        "<bash-input>ls</bash-input>",
        "[Request interrupted by user]",
        "<task-notification></task-notification>",
    ] {
        script.prompt(text);
    }
    script
        .prompt("summary of before")
        .amend("/isCompactSummary", json!(true))
        .prompt("caveat")
        .amend("/isMeta", json!(true));
    assert_eq!(
        summary_of(script.take())["sessions"][0]["user_prompts"],
        json!(["real", "typed mid-turn"])
    );
}

#[test]
fn a_rewound_turn_is_marked_and_still_costs() {
    let mut script = Script::old();
    script.prompt("start").amend("/parentUuid", Value::Null).reply("ok");
    let fork = script.lines[1]["uuid"].clone();
    script
        .prompt("wrong turn")
        .amend("/parentUuid", fork.clone())
        .reply("oops")
        .prompt("further astray")
        .reply("oops");
    script.prompt("second try").amend("/parentUuid", fork).reply("better");
    examine(script.take(), |session, _, stage| {
        let abandoned: Vec<bool> = (0..4).map(|turn| session.is_abandoned(turn)).collect();
        assert_eq!((abandoned, session.totals.llm_requests), (vec![false, true, true, false], 4));
        assert!(stage.screen(100, 20).contains("abandoned: wrong turn"));
    });
}

#[test]
fn empty_is_not_missing_and_withheld_thinking_says_so() {
    let mut script = Script::old();
    script
        .prompt("go")
        .block("m", json!({"type": "thinking", "thinking": "", "signature": "abc"}), 1)
        .call("c", "true")
        .result("c", "");
    examine(script.take(), |session, _, _| {
        let gaps = session.diagnose(fixtures::much_later()).gaps;
        assert_eq!(
            gaps.iter().map(|gap| (gap.field.name(), gap.cause.name())).collect::<Vec<_>>(),
            [("thinking", "not_recorded")]
        );
    });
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
        .map(|(_, pieces)| bodies.text(&pieces[0]).unwrap_or_else(|reason| reason))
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
    assert!(bodies.text(prompt).unwrap_err().contains("rewritten"));
}

#[test]
fn otlp_json_is_read_as_exporters_really_write_it() {
    let attributes = json!({"session.id": "s", "input_tokens": "12", "output_tokens": 1e21, "success": "true", "request_id": "r"});
    let mut request = span(1, 2, 1, "claude_code.llm_request", AT..AT + 1, attributes);
    (request["spanId"], request["kind"], request["status"]) =
        (json!("AAAAAAAAAAI="), json!("SPAN_KIND_CLIENT"), json!({"code": "STATUS_CODE_OK"}));
    (request["startTimeUnixNano"], request["links"]) =
        (json!(1_750_000_000_000_000_123_i64), Value::Null);
    request["attributes"].as_array_mut().unwrap().extend([
        json!({"key": "a", "value": {"arrayValue": {}}}),
        json!({"key": "b", "value": {"doubleValue": "NaN"}}),
        json!({"key": "c", "value": null}),
    ]);
    let line = format!("{}\n", traces(&[request, json!("not a span")]));
    examine(line.repeat(2), |session, _, _| {
        let request = session.nodes().find(|node| node.kind() == Kind::Request).unwrap();
        assert_eq!((session.totals.llm_requests, session.totals.tokens.input), (1, Some(12)));
        assert_eq!(request.start().nanos(), 1_750_000_000_000_000_123);
    });
}

#[test]
fn a_log_with_no_time_takes_another_and_a_repeat_counts_once() {
    let log = |number: u64, times: Value| {
        let attributes = json!({"session.id": "s", "event.name": "api_request", "input_tokens": number + 1, "event.sequence": number});
        let mut log = json!({"body": {"stringValue": "claude_code.api_request"}, "attributes": span(1, 1, 0, "", 0..0, attributes)["attributes"], "timeUnixNano": "0"});
        log.as_object_mut().unwrap().extend(times.as_object().unwrap().clone());
        log
    };
    let observed = log(0, json!({"observedTimeUnixNano": format!("{AT}000000")}));
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [observed, observed, log(4, json!({}))]}]}]});
    examine(logs.to_string(), |session, _, _| {
        assert_eq!((session.totals.llm_requests, session.start().unwrap().millis()), (2, AT));
        let lost = session
            .diagnose(fixtures::much_later())
            .gaps
            .into_iter()
            .find(|gap| gap.field == Field::Records);
        assert_eq!(lost.map(|gap| gap.count), Some(3));
    });
}

#[test]
fn spans_that_name_each_other_as_parents_or_nest_without_end_still_make_a_tree() {
    let mut spans = vec![
        span(1, 1, 2, "a", AT..AT + 1, json!({})),
        span(1, 2, 1, "b", AT..AT + 1, json!({})),
        span(1, 3, 3, "self", AT..AT + 1, json!({})),
    ];
    spans.extend((10..8000).map(|id: u64| {
        let mut nested = span(1, 0, 0, "nested", AT..AT + 1, json!({}));
        (nested["spanId"], nested["parentSpanId"]) =
            (json!(format!("{id:016x}")), json!(format!("{:016x}", id - 1)));
        nested
    }));
    examine(traces(&spans).to_string(), |session, _, stage| {
        assert_eq!(
            session
                .nodes()
                .filter(|node| !node.provenance().is_implied && node.status() == Status::Completed)
                .count(),
            spans.len()
        );
        assert!(stage.press("/nested\n").screen(100, 20).contains("✓ nested"));
    });
}

#[test]
fn printed_text_is_inert_and_a_closed_pipe_is_no_error() {
    let (sandbox, mut script) = (Sandbox::new(), Script::old());
    let path = script.path_in(&sandbox);
    for turn in 0..3000 {
        script.prompt("\x1b]0;owned\x07\u{9b}2J\u{202e}text").call(&turn.to_string(), "\x1b[2J");
    }
    script.append_to(&path);
    for command in [&["summary", "--steps"][..], &["summary", "--steps", "--json"], &["doctor"]] {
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
fn two_replies_that_name_one_start_are_two_requests() {
    let mut script = Script::old();
    script
        .prompt("one")
        .line("api-request", json!({"id": "start"}))
        .reply("first")
        .amend("/requestRef", json!("start"));
    script.prompt("two").reply("second").amend("/requestRef", json!("start"));
    let totals = &summary_of(script.take())["totals"];
    assert_eq!((&totals["llm_requests"], &totals["tokens"]["output"]), (&json!(2), &json!(10)));
}
