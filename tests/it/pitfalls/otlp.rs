//! Telemetry as exporters really send it.

use serde_json::{Value, json};
use spanwatch_model::{Field, Kind, Status};

use super::{AT, examine};
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::{SESSION, Script, append, span, summary_of, traces};

#[test]
fn metrics_give_totals_only_when_nothing_else_does() {
    let metric = |temporality: u8, points: &[(i64, u64)]| {
        let attributes = json!([
            {"key": "session.id", "value": {"stringValue": SESSION}},
            {"key": "type", "value": {"stringValue": "output"}},
        ]);
        let point = |(at, value): &(i64, u64)| {
            json!({
                "startTimeUnixNano": "1",
                "timeUnixNano": format!("{}000000", AT + at),
                "asInt": value.to_string(),
                "attributes": attributes,
            })
        };
        let points: Value = points.iter().map(point).collect();
        let sum = json!({"aggregationTemporality": temporality, "dataPoints": points});
        let metrics = json!([{"name": "claude_code.token.usage", "sum": sum}]);
        format!("{}\n", json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]}))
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
fn otlp_json_is_read_as_exporters_really_write_it() {
    let attributes = json!({
        "session.id": "s",
        "input_tokens": "12",
        "output_tokens": 1e21,
        "success": "true",
        "request_id": "r",
    });
    let mut request = span(1, 2, 1, "claude_code.llm_request", AT..AT + 1, attributes);
    request["spanId"] = json!("AAAAAAAAAAI=");
    request["kind"] = json!("SPAN_KIND_CLIENT");
    request["status"] = json!({"code": "STATUS_CODE_OK"});
    request["startTimeUnixNano"] = json!(1_750_000_000_000_000_123_i64);
    request["links"] = Value::Null;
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
        let attributes = json!({
            "session.id": "s",
            "event.name": "api_request",
            "input_tokens": number + 1,
            "event.sequence": number,
        });
        let mut log = json!({
            "body": {"stringValue": "claude_code.api_request"},
            "attributes": span(1, 1, 0, "", 0..0, attributes)["attributes"],
            "timeUnixNano": "0",
        });
        log.as_object_mut().unwrap().extend(times.as_object().unwrap().clone());
        log
    };
    let observed = log(0, json!({"observedTimeUnixNano": format!("{AT}000000")}));
    let records = json!([observed, observed, log(4, json!({}))]);
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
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
        nested["spanId"] = json!(format!("{id:016x}"));
        nested["parentSpanId"] = json!(format!("{:016x}", id - 1));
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
        assert!(stage.press("/nested\n").screen(100, 20).contains("▾ nested"));
    });
}

#[test]
fn a_turn_that_is_exported_at_exit_in_the_middle_of_a_call_is_unfinished() {
    let mut script = Script::old();
    let start = script.clock;
    script.prompt("build").call("toolu_make", "make");
    let ids = json!({"session.id": SESSION, "user_prompt": "build"});
    let turn = span(1, 1, 0, "claude_code.interaction", start + 1000..start + 9000, ids);
    let sandbox = Sandbox::new();
    let spans = sandbox.write("spans.json", &traces(&[turn]).to_string());
    let paths = [spans, script.save_in(&sandbox)];
    assert_eq!(sandbox.summary(&paths)["sessions"][0]["last_turn"], "unfinished");

    script.result("toolu_make", "").reply("Done.").append_to(&paths[1]);
    assert_eq!(sandbox.summary(&paths)["sessions"][0]["last_turn"], "completed");
}
