//! A figure keeps its standing in every view and export.

use serde_json::{Value, json};
use spanwatch_model::Kind;

use crate::claude_code::Lines;
use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::script::Script;

/// What a command prints for these lines.
fn output(command: &[&str], lines: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("input.jsonl", lines);
    String::from_utf8(sandbox.run(command.iter().chain(&["input.jsonl"])).stdout).unwrap()
}

fn time_line(lines: &str) -> String {
    let report = output(&["export"], lines);
    report.lines().find_map(|line| line.strip_prefix("- Time: ")).unwrap().to_owned()
}

fn slow_call(tool: &str, mode: &str, result_fields: Value) -> String {
    let mut script = Script::old();
    script.prompt("go").amend("/permissionMode", json!(mode)).tool("c", tool, json!({}));
    script.pause(21 * 3600).result("c", "ok");
    for (name, value) in result_fields.as_object().unwrap() {
        script.amend(&format!("/{name}"), value.clone());
    }
    script.reply("Done").take()
}

#[test]
fn a_slow_call_is_the_tools_time_only_if_nobody_can_have_been_asked() {
    let by_rule = json!({"permissionDecision": {"decision": "accept", "source": "config"}});
    let cases = [
        ("Read", "default", json!({}), "21h00m you ≈100%"),
        ("Bash", "default", json!({}), "21h00m tools or you 100%"),
        ("Bash", "bypassPermissions", json!({}), "21h00m tools 100%"),
        ("Bash", "default", by_rule, "21h00m tools 100%"),
    ];
    for (tool, mode, result_fields, expected) in cases {
        assert_eq!(time_line(&slow_call(tool, mode, result_fields)), expected, "{tool} {mode}");
    }
}

#[test]
fn an_unmarked_wait_is_still_one_when_its_export_is_read_back() {
    let exported =
        output(&["export", "--format", "otlp"], &slow_call("Read", "default", json!({})));
    assert_eq!(time_line(&exported), "21h00m you ≈100%");
}

#[test]
fn a_floor_is_one_in_every_output() {
    let mut script = Script::old();
    script.prompt("go").tool("c", "Agent", json!({"prompt": "look"}));
    script.amend("/message/usage/input_tokens", json!(2_000_000));
    let lines =
        script.pause(90).result("c", "ok").amend("/toolUseResult", json!({"agentId": "a1"})).take();
    let exported = output(&["export", "--format", "otlp"], &lines);
    for input in [&lines, &exported] {
        assert!(output(&["summary"], input).contains("≥2,000,000"));
        assert!(output(&["export"], input).contains("- Cost: ≥$2.00"));
        assert!(output(&["export", "--format", "perfetto"], input).contains("USD, at least"));
        assert!(output(&["doctor", "--json"], input).contains(r#""usage""#));
        assert!(time_line(input).ends_with("unaccounted 99%"));
    }
}

#[test]
fn work_that_no_input_counts_makes_the_totals_lower_bounds() {
    for (recording, inputs, uncounted) in [
        ("claude-code/compaction", &["home"][..], 1),
        ("claude-code/compaction", &["home", "otlp.spanwatch.gz"], 0),
        ("gemini-cli/resume-compaction", &["home"], 1),
        ("gemini-cli/resume-compaction", &["home", "otlp.spanwatch.gz"], 0),
        ("codex/exec-subagents", &["stream.jsonl"], 2),
        ("codex/exec-subagents", &["stream.jsonl", "home"], 0),
    ] {
        let path = |input| fixtures::path(&format!("{recording}/{input}"));
        let paths: Vec<_> = inputs.iter().map(path).collect();
        let totals = &Sandbox::new().summary(&paths)["totals"];
        assert_eq!(totals["uncounted"], uncounted, "{recording} from {inputs:?}");
    }
}

#[test]
fn parallel_calls_that_were_written_together_have_estimated_ends() {
    let home = fixtures::path("openclaw/old-2026.6-jsonl/home");
    let session = &crate::genai::spans::live(fixtures::observe_paths(&[home]).0)[0];
    let is_estimated = |id| {
        let call = session
            .nodes()
            .find(|node| node.kind() == Kind::Tool && node.entity().id() == Some(id));
        call.unwrap().provenance().has_estimated_time()
    };
    assert_eq!(["call_read", "call_edit"].map(is_estimated), [true, false]);
}
