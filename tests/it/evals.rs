//! Eval results: what a path selects, bad input, the database, and the shape of the trees.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::{fixtures, outline};

pub const TRACED_RUN: &str = "shop_traced/2027-01-02T12-36-38-164Z-m5bq";

pub fn results(recording: &str) -> PathBuf {
    fixtures::path(&format!("niceeval/{recording}/.niceeval"))
}

pub fn copy(from: &Path, to: &Path) -> PathBuf {
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    assert!(
        std::process::Command::new("cp").arg("-R").args([from, to]).status().unwrap().success()
    );
    to.to_owned()
}

/// The connection is the writer's, in WAL mode.
pub fn synthetic_database(sandbox: &Sandbox, prefix: &str) -> (PathBuf, rusqlite::Connection) {
    let folder = sandbox.home().join(".niceeval");
    std::fs::create_dir(&folder).unwrap();
    let writer = rusqlite::Connection::open(folder.join("record.sqlite")).unwrap();
    writer.pragma_update(None, "journal_mode", "wal").unwrap();
    let statements =
        std::fs::read_to_string(fixtures::path("niceeval/synthetic-record.sql")).unwrap();
    writer.execute_batch(&statements.replace("ne19_", prefix)).unwrap();
    (folder, writer)
}

fn sessions(summary: &Value) -> &[Value] {
    summary["sessions"].as_array().unwrap()
}

fn attempt<'a>(summary: &'a Value, eval: &str) -> &'a Value {
    sessions(summary).iter().find(|session| session["eval"]["id"] == eval).unwrap()
}

fn outline_of(path: PathBuf) -> String {
    outline::of(fixtures::observe_paths(&[path]).0)
}

#[test]
fn trees_join_events_to_spans() {
    insta::assert_snapshot!("by-id", outline_of(results("0.12.1-mixed").join(TRACED_RUN)));
    insta::assert_snapshot!("by-name", outline_of(results("0.13.3-mixed")));
}

#[test]
fn a_path_can_name_any_level() {
    // One recording each of niceeval's generations A, C and D.
    let a = results("0.1.2-mixed");
    let c = results("0.12.1-mixed");
    let d = results("0.13.3-mixed");
    let d_run = d.join("record/runs/038b7550-bb68-4378-925f-1bdae5a82c5e");
    let levels = [
        (c.join(".."), 10),
        (c.join("shop_repeat"), 3),
        (c.join(TRACED_RUN), 7),
        (c.join(TRACED_RUN).join("run.json"), 7),
        (c.join(TRACED_RUN).join("hitl"), 3),
        (c.join(TRACED_RUN).join("hitl/parked/a0/events.json"), 1),
        (a.join("2027-01-02T12-36-58-762Z/coding/fix-cart/shop-bot/claude-sonnet-4-5/a0"), 1),
        (d.join("record"), 10),
        (d_run.clone(), 7),
        (d_run.join("attempts/a3c52a55-5418-4e3b-8703-c4451d004f36"), 1),
    ];
    for (path, attempts) in levels {
        let summary = Sandbox::new().summary(std::slice::from_ref(&path));
        let judged =
            sessions(&summary).iter().filter(|session| session["eval"]["verdict"].is_string());
        assert_eq!(
            (judged.count(), sessions(&summary).len()),
            (attempts, attempts),
            "{}",
            path.display()
        );
    }
}

#[test]
fn results_are_known_under_any_name() {
    let sandbox = Sandbox::new();
    for recording in ["0.1.2-mixed", "0.12.1-mixed", "0.13.3-mixed"] {
        let renamed = copy(&results(recording), &sandbox.home().join(recording));
        assert_eq!(sessions(&sandbox.summary(&[renamed])).len(), 10, "{recording}");
    }
    let attempt = results("0.12.1-mixed").join(TRACED_RUN).join("coding/fix-cart/a0");
    // Only the spans have the subagent's own call.
    for (file, calls) in [("events.json", 5), ("trace.json", 6)] {
        let lone = copy(&attempt.join(file), &sandbox.home().join(format!("saved-{file}")));
        assert_eq!(sandbox.summary(&[lone])["totals"]["tool_calls"], calls, "{file}");
    }
}

/// The shape of Codex's traces: layers of spans with their parents missing, and ids that its events
/// do not use.
#[test]
fn calls_that_share_no_id_with_their_spans_appear_once() {
    let sandbox = Sandbox::new();
    let span = |id: &str, kind: &str, name: &str, start: u64, end: u64| {
        let attributes =
            if name == "exec" { json!({"call_id": "call_x"}) } else { json!({"model": "m"}) };
        json!({
            "spanId": id,
            "parentSpanId": "lost",
            "kind": kind,
            "name": name,
            "attributes": attributes,
            "startMs": 1_798_880_000_000 + start,
            "endMs": 1_798_880_000_000 + end,
        })
    };
    let trace = json!([
        span("1", "model", "run_sampling_request", 0, 900),
        span("2", "model", "stream_responses_api", 10, 300),
        span("3", "tool", "handle_tool_call", 400, 900),
        span("4", "tool", "exec", 400, 900),
        span("5", "model", "run_sampling_request", 901, 1500),
    ]);
    let events = r#"[{"type":"message","role":"user","text":"Go"},
        {"type":"action.called","callId":"item_3","name":"command_execution",
            "input":{"command":"ls"}},
        {"type":"action.result","callId":"item_3","status":"completed"},
        {"type":"message","role":"assistant","text":"Done"}]"#;
    std::fs::write(sandbox.home().join("trace.json"), trace.to_string()).unwrap();
    std::fs::write(sandbox.home().join("events.json"), events).unwrap();
    let outline = outline_of(sandbox.home().join("events.json"));
    let expected = [
        "Turn completed 0..1500 Go",
        "Request completed 0..900 m",
        "Tool completed 400..900 command_execution ls",
        "Request completed 901..1500 m Done",
    ];
    assert_eq!(outline.lines().skip(1).map(str::trim).collect::<Vec<_>>(), expected);
}

/// Codex's code mode: scripts around the calls, and a poll that its events leave out.
#[test]
fn a_span_or_call_that_joins_nothing_costs_only_itself() {
    let sandbox = Sandbox::new();
    let spans = [
        ("exec", 100, 400),
        ("exec_command", 110, 200),
        ("exec_command", 210, 390),
        ("exec", 500, 700),
        ("apply_patch", 510, 690),
        ("exec", 800, 900),
        ("write_stdin", 810, 890),
    ];
    let trace = spans.map(|(name, start, end): (&str, u64, u64)| {
        json!({
            "spanId": start.to_string(), "parentSpanId": "lost", "kind": "tool", "name": name,
            "attributes": {"call_id": format!("call_{start}")},
            "startMs": 1_798_880_000_000 + start, "endMs": 1_798_880_000_000 + end,
        })
    });
    let mut events = vec![json!({"type": "message", "role": "user", "text": "Go"})];
    for name in ["command_execution", "command_execution", "web_search", "file_change"] {
        events.push(json!({"type": "action.called", "callId": "c", "name": name}));
        events.push(json!({"type": "action.result", "callId": "c", "status": "completed"}));
    }
    sandbox.write("trace.json", &json!(trace).to_string());
    sandbox.write("events.json", &json!(events).to_string());
    let outline = outline_of(sandbox.home().join("trace.json"));
    let calls: Vec<&str> = outline.lines().filter(|line| line.contains("Tool")).collect();
    for (call, expected) in calls.iter().zip([" 10..100 ", " 110..290 ", "untimed", " 410..590 "]) {
        assert!(call.contains(expected), "{outline}");
    }
    assert_eq!(calls.len(), 4, "{outline}");
}

#[test]
fn an_answer_that_no_result_follows_is_no_approval() {
    let sandbox = Sandbox::new();
    let events = r#"[{"type":"message","role":"user","text":"Go"},
        {"type":"action.called","callId":"c","name":"refund"},
        {"type":"input.requested","request":{"action":"refund"}},
        {"type":"message","role":"user","text":"option-2"},
        {"type":"message","role":"assistant","text":"Done"}]"#;
    let summary = sandbox.summary(&[sandbox.write("events.json", events)]);
    assert_eq!(summary["sessions"][0]["human_prompts"][0]["outcome"], "answered");
}

#[test]
fn a_bad_file_costs_only_itself_and_is_named() {
    let sandbox = Sandbox::new();
    let folder = copy(&results("0.12.1-mixed"), &sandbox.home().join(".niceeval"));
    let run = folder.join(TRACED_RUN);
    std::fs::write(run.join("coding/fix-cart/a0/trace.json"), "[{\"spanId\":").unwrap();
    std::fs::write(run.join("hitl/parked/a0/result.json"), "{").unwrap();
    std::fs::remove_file(run.join("errors/turn-failed/a0/events.json")).unwrap();
    let summary = sandbox.summary(&[folder]);

    assert_eq!(sessions(&summary).len(), 10);
    assert_eq!(attempt(&summary, "coding/fix-cart")["totals"]["tool_calls"], 5);
    assert_eq!(attempt(&summary, "hitl/parked")["user_prompts"], json!(["Ship order 77."]));
    assert_eq!(attempt(&summary, "errors/turn-failed")["eval"]["verdict"], "failed");
    let named = summary["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .map(|skipped| skipped["source"].as_str().unwrap());
    let named: Vec<&str> = named.map(|source| source.split_once("-m5bq/").unwrap().1).collect();
    assert_eq!(
        named,
        [
            "coding/fix-cart/a0/trace.json",
            "errors/turn-failed/a0/events.json",
            "hitl/parked/a0/result.json"
        ]
    );
}

#[test]
fn stored_paths_and_links_cannot_lead_outside() {
    let sandbox = Sandbox::new();
    let outside = sandbox.home().join("outside");
    std::fs::create_dir(&outside).unwrap();
    std::fs::write(
        outside.join("events.json"),
        r#"[{"type":"message","role":"user","text":"private"}]"#,
    )
    .unwrap();
    let folder = copy(&results("0.12.1-mixed"), &sandbox.home().join(".niceeval"));
    let run = folder.join(TRACED_RUN);
    for (eval, base) in [("hitl/parked", Path::new("../outside")), ("hitl/delete-denied", &outside)]
    {
        let result = json!({"id": eval, "verdict": "passed", "artifactBase": base});
        std::fs::write(run.join(eval).join("a0/result.json"), result.to_string()).unwrap();
    }
    std::os::unix::fs::symlink(
        outside.join("events.json"),
        run.join("payments-live/a0/events.json"),
    )
    .unwrap();
    std::os::unix::fs::symlink(&outside, run.join("linked")).unwrap();

    let summary = sandbox.summary(&[folder]).to_string();
    assert!(!summary.contains("\"private\""), "{summary}");
    assert_eq!(summary.matches("leads outside the results folder").count(), 3, "{summary}");
}

#[test]
fn the_table_gives_verdicts_and_reasons() {
    let output = Sandbox::new().run([Path::new("summary"), &results("0.12.1-mixed")]);
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap());
}

#[test]
fn a_synthetic_database_is_read_with_any_prefix_and_left_alone() {
    for prefix in ["ne19_", ""] {
        let sandbox = Sandbox::new();
        let (folder, writer) = synthetic_database(&sandbox, prefix);
        drop(writer);
        let before = std::fs::read(folder.join("record.sqlite")).unwrap();
        let summary = sandbox.summary(std::slice::from_ref(&folder));
        assert_eq!((sessions(&summary).len(), &summary["skipped"]), (2, &json!([])));
        assert_eq!(attempt(&summary, "greet")["eval"]["verdict"], "passed");
        let stock = attempt(&summary, "stock");
        assert_eq!(
            (&stock["eval"]["verdict"], &stock["totals"]["cost_usd"]),
            (&json!("failed"), &json!(0.25))
        );
        assert_eq!(stock["eval"]["assertions"][0]["received"], "None in 库");
        assert_eq!(
            stock["eval"]["file_changes"],
            json!([{"path": "stock.txt", "change": "added"}])
        );
        insta::allow_duplicates!(insta::assert_snapshot!("database", outline_of(folder.clone())));

        let doctor = sandbox.json(&["doctor", "--json"], std::slice::from_ref(&folder));
        let with_cause = |cause: &str| {
            doctor["gaps"].as_array().unwrap().iter().filter(|gap| gap["cause"] == cause).count()
        };
        assert_eq!((with_cause("never_ended"), with_cause("truncated")), (1, 1));
        assert_eq!(folder.read_dir().unwrap().count(), 1);
        assert!(std::fs::read(folder.join("record.sqlite")).unwrap() == before);

        let exported = copy(&folder.join("record.sqlite"), &sandbox.home().join("last-night"));
        assert_eq!(sessions(&sandbox.summary(&[exported])).len(), 2);
    }
}

#[test]
fn a_database_that_cannot_be_read_names_its_format() {
    let sandbox = Sandbox::new();
    let (folder, writer) = synthetic_database(&sandbox, "ne19_");
    let changes =
        "UPDATE ne19_record_metadata SET format = 'niceeval.record.9'; DROP TABLE ne19_attempts";
    writer.execute_batch(changes).unwrap();
    let skipped = sandbox.summary(&[folder])["skipped"].to_string();
    assert!(
        skipped.contains("niceeval.record.9") && skipped.contains("ne19_attempts"),
        "{skipped}"
    );
}
