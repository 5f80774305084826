//! Traces as other tools save them, and lines that hold more or less than one record.

use serde_json::{Value, json};

use crate::fixtures;
use crate::sandbox::{BINARY, Sandbox};
use crate::script::{Script, append, summary_of};
use crate::wire::gzip;

/// In `fixtures/otlp-bodies`.
const REQUESTS: u64 = 5;
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const ROOT: &str = "00f067aa0ba902b7";
const CHILD: &str = "b7ad6b7169203331";

fn bodies() -> Vec<Vec<u8>> {
    let files = fixtures::files_under(&fixtures::path("otlp-bodies"));
    files.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

fn with_length(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message].concat()
}

fn reasons(summary: &Value) -> Vec<String> {
    let skipped = summary["skipped"].as_array().unwrap();
    skipped.iter().map(|it| format!("{} {}", it["count"], it["reason"].as_str().unwrap())).collect()
}

#[test]
fn binary_otlp_reads_the_same_in_every_layout() {
    let compressed = |body: &Vec<u8>| {
        let level = ruzstd::encoding::CompressionLevel::Fastest;
        with_length(&ruzstd::encoding::compress_to_vec(&body[..], level))
    };
    let folder = Sandbox::new().summary(&[fixtures::path("otlp-bodies")]);
    assert_eq!(folder["sessions"].as_array().unwrap().len(), 1);
    assert_eq!(folder["totals"]["llm_requests"], REQUESTS);
    for file in [
        bodies().concat(),
        bodies().iter().flat_map(|body| with_length(body)).collect(),
        bodies().iter().flat_map(compressed).collect(),
    ] {
        for summary in [summary_of(&file), summary_of(gzip(&file)), summary_of_stdin(&file)] {
            assert_eq!((&summary["totals"], reasons(&summary)), (&folder["totals"], vec![]));
        }
    }
}

fn summary_of_stdin(bytes: &[u8]) -> Value {
    let sandbox = Sandbox::new();
    append(&sandbox.home().join("input"), bytes);
    let pipeline = ["-c", r#"/bin/cat input | "$0" summary --json --steps -"#, BINARY];
    serde_json::from_slice(&sandbox.program("/bin/sh", pipeline).output().unwrap().stdout).unwrap()
}

#[test]
fn a_damaged_or_cut_message_costs_only_itself() {
    let mut file: Vec<u8> = bodies().iter().flat_map(|body| with_length(body)).collect();
    file.extend(with_length(b"\xff\xff\xff"));
    file.extend(&with_length(&bodies()[0])[..20]);
    let summary = summary_of(file);
    assert_eq!(summary["totals"]["llm_requests"], REQUESTS);
    assert_eq!(
        reasons(&summary),
        ["1 an OTLP request cannot be decoded", "1 the last record is cut off"]
    );
}

/// Each dump has a request with 10 output tokens, and under it a call that failed.
#[track_caller]
fn check_dump(text: String) {
    let summary = summary_of(text);
    assert_eq!(summary["sessions"].as_array().unwrap().len(), 1);
    assert_eq!(summary["totals"]["tokens"]["output"], 10);
    let call = &summary["sessions"][0]["tool_calls"][0];
    assert_eq!((&call["name"], &call["status"]), (&json!("refund"), &json!("failed")));
}

fn attributes() -> [Value; 2] {
    [
        json!({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 10}),
        json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}),
    ]
}

fn pairs(attributes: &Value, pair: fn(&str, &Value) -> Value) -> Vec<Value> {
    attributes.as_object().unwrap().iter().map(|(key, value)| pair(key, value)).collect()
}

#[test]
fn jaegers_json_is_read() {
    let [request, mut call] = attributes();
    call["error"] = json!(true);
    let span = |id: &str, references: Value, attributes: &Value| {
        json!({
            "traceID": TRACE.trim_start_matches('0'), "spanID": id, "operationName": "step",
            "references": references, "startTime": 1_793_869_200_000_000_u64, "duration": 1000,
            "tags": pairs(attributes, |key, value| json!({"key": key, "value": value})),
            "processID": "p1",
        })
    };
    let parent = json!([{"refType": "CHILD_OF", "spanID": ROOT.trim_start_matches('0')}]);
    let spans = [span(ROOT, json!([]), &request), span(CHILD, parent, &call)];
    let trace =
        json!({"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "s"}}});
    check_dump(trace.to_string());
    check_dump(format!("{:#}", json!({"data": [trace]})));
}

#[test]
fn the_sdks_dumps_are_read() {
    let (start, end) = ("2026-11-05T09:00:00.000000Z", "2026-11-05T09:00:01.000000Z");
    let [request, call] = attributes();
    let spans = [(CHILD, ROOT, &call, true), (ROOT, "0000000000000000", &request, false)];
    let (mut python, mut go, mut javascript) = (String::new(), String::new(), Vec::new());
    for (id, parent, attributes, has_failed) in spans {
        let span = json!({
            "name": "step", "parent_id": format!("0x{parent}"), "attributes": attributes,
            "context": {"trace_id": format!("0x{TRACE}"), "span_id": format!("0x{id}")},
            "start_time": start, "end_time": end,
            "status": {"status_code": if has_failed { "ERROR" } else { "UNSET" }},
        });
        python += &format!("{span:#}\n");
        let span = json!({
            "Name": "step", "SpanContext": {"TraceID": TRACE, "SpanID": id},
            "Parent": {"SpanID": parent}, "StartTime": start, "EndTime": end,
            "Attributes": pairs(attributes, |key, value| json!({"Key": key, "Value": {"Value": value}})),
            "Status": {"Code": if has_failed { "Error" } else { "Unset" }},
        });
        go += &format!("{span}\n");
        javascript.push(json!({
            "name": "step", "traceId": TRACE, "id": id, "parentSpanContext": {"spanId": parent},
            "timestamp": 1_793_869_200_000_000_u64, "duration": 1000.5, "attributes": attributes,
            "status": {"code": if has_failed { 2 } else { 0 }},
        }));
    }
    check_dump(python);
    check_dump(go);
    check_dump(json!(javascript).to_string());
}

#[test]
fn a_whole_record_is_kept_beside_a_torn_one_wherever_that_is_torn() {
    let mut script = Script::old();
    let first = script.prompt("go").call("c", "ls").take();
    let result = script.result("c", "ok").take();
    let torn = script.reply("lost").take();
    let clean = summary_of(format!("{first}{result}"));
    // A cut after a closing brace leaves a whole object inside the torn record.
    let after_braces = torn.trim_end().match_indices('}').map(|(at, _)| at + 1);
    for cut in after_braces.chain([1, 9, 40]).filter(|&cut| cut < torn.trim_end().len()) {
        let (torn, result) = (&torn[..cut], result.trim_end());
        for line in [format!("{torn}{result}\n"), format!("{result}{torn}\n")] {
            let summary = summary_of(format!("{first}{line}"));
            assert_eq!(summary["sessions"], clean["sessions"], "{line}");
            assert_eq!(reasons(&summary), ["1 a record is not valid JSON"]);
        }
    }
}

#[test]
fn records_that_are_joined_in_one_line_are_all_kept() {
    let lines = Script::old().prompt("go").call("c", "ls").result("c", "ok").reply("done").take();
    let clean = summary_of(&lines);
    for joined in
        [lines.replace('\n', ""), lines.replacen('\n', "", 1), lines.replace('\n', "") + "\n"]
    {
        let summary = summary_of(joined);
        assert_eq!((&summary["sessions"], reasons(&summary)), (&clean["sessions"], vec![]));
    }
}

#[test]
fn damage_is_reported_however_many_unknown_types_came_before() {
    let mut script = Script::old();
    script.prompt("go");
    for number in 0..100 {
        script.line(&format!("new{number}"), json!({}));
    }
    let summary = summary_of(script.take() + "{\"cut\n");
    assert!(reasons(&summary).contains(&"1 a record is not valid JSON".to_owned()));
    assert!(reasons(&summary).contains(&"60 unknown records of other kinds".to_owned()));
}

#[test]
fn a_file_that_is_passed_over_in_a_folder_is_listed() {
    let sandbox = Sandbox::new();
    append(&sandbox.home().join("run.jsonl"), Script::old().prompt("go").take());
    for name in ["zipkin.json", "a.txt", "b.txt"] {
        sandbox.write(name, "{\"kind\": 1}\n");
    }
    let summary = sandbox.summary(&[sandbox.home().to_owned()]);
    assert_eq!(reasons(&summary)[0], "2 a file of another kind");
    assert!(summary["skipped"][1]["source"].as_str().unwrap().ends_with("zipkin.json"));
}
