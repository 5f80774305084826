//! Log events that one process numbers on from one session into the next.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{LISTEN, is_on_disk, kill, known, stdout};
use crate::sandbox::Sandbox;
use crate::script::Script;
use crate::terminal::Terminal;
use crate::wire::{JSON, PROTOBUF, field, post, protobuf};

const FIRST: &str = "quince-session";
const SECOND: &str = "medlar-session";

type Event = (&'static str, i64);

/// The session changes once between two requests, and once within one.
const SPLITS: [[&[Event]; 2]; 2] = [
    [&[(FIRST, 0), (FIRST, 1)], &[(SECOND, 2), (SECOND, 3)]],
    [&[(FIRST, 0)], &[(FIRST, 1), (SECOND, 2), (SECOND, 3)]],
];

#[test]
fn forgetting_a_session_makes_no_hole_in_the_next() {
    for requests in SPLITS {
        for content_type in [JSON, PROTOBUF] {
            let sandbox = Sandbox::new();
            kill(receive(&sandbox, content_type, &requests));
            stdout(sandbox.run(["forget", "--yes", FIRST]));
            assert!(!is_on_disk("quince", &sandbox));
            assert_eq!(known(&sandbox), [SECOND]);
            assert_eq!(lost(&sandbox, SECOND.into()), 0);
        }
    }
}

#[test]
fn a_saved_session_has_only_the_holes_that_it_had() {
    let with_a_hole: [&[Event]; 2] = [&[(FIRST, 0)], &[(SECOND, 1), (SECOND, 4)]];
    for (requests, expected) in [(SPLITS[0], 0), (SPLITS[1], 0), (with_a_hole, 2)] {
        let sandbox = Sandbox::new();
        kill(receive(&sandbox, PROTOBUF, &requests));
        let mut terminal = Terminal::start(&sandbox, [SECOND]);
        terminal.wait_for("words of medlar");
        terminal.press("S");
        terminal.wait_for("Saved.");
        let mut files = crate::fixtures::files_under(sandbox.home());
        files.retain(|file| file.parent() == Some(sandbox.home()) && file.is_file());
        assert_eq!(lost(&sandbox, files[0].clone()), expected);
    }
}

#[test]
fn lost_exports_make_a_lower_bound_unless_a_transcript_has_the_session() {
    let cases: [(&[Event], u64); 5] = [
        (&[(SECOND, 0), (SECOND, 1), (SECOND, 2)], 0),
        (&[(FIRST, 0), (SECOND, 1), (SECOND, 2)], 0),
        (&[(SECOND, 0), (FIRST, 1), (SECOND, 2)], 0),
        (&[(SECOND, 3), (SECOND, 4)], 1),
        (&[(SECOND, 0), (SECOND, 4)], 1),
    ];
    for (events, partial) in cases {
        let sandbox = Sandbox::new();
        let logs = sandbox.write("logs.jsonl", &String::from_utf8(in_json(events)).unwrap());
        let summary = sandbox.summary(std::slice::from_ref(&logs));
        assert_eq!(summary["totals"]["partial_sessions"], partial, "{events:?}");

        let mut script = Script { session: SECOND.into(), ..Script::old() };
        let transcript = script.prompt("go").reply("Done.").save_in(&sandbox);
        assert_eq!(sandbox.summary(&[logs, transcript])["totals"]["partial_sessions"], 0);
    }
}

#[test]
fn only_the_turn_in_which_exports_were_lost_has_a_lower_bound() {
    let mut records = Vec::new();
    for (number, turn, name) in
        [(0, 1, "user_prompt"), (3, 1, "api_request"), (4, 2, "user_prompt"), (5, 2, "api_request")]
    {
        let mut attributes = attributes((SECOND, number)).to_vec();
        attributes.retain(|(key, _)| !["event.name", "prompt.id"].contains(key));
        attributes.extend([
            ("event.name", name.into()),
            ("prompt.id", format!("prompt-{turn}")),
            ("input_tokens", "10".into()),
            ("output_tokens", "5".into()),
            ("cost_usd", turn.to_string()),
        ]);
        records.push(json_record(name, attributes));
    }
    let sandbox = Sandbox::new();
    sandbox.write("logs.jsonl", &json_request(records));
    let screen = Terminal::start(&sandbox, ["logs.jsonl"]).wait_for("≥$3.00");
    assert!(screen.contains("≥$1.00") && screen.contains(" $2.00"), "{screen}");
}

fn receive(sandbox: &Sandbox, content_type: (&str, &str), requests: &[&[Event]]) -> Terminal {
    let terminal = Terminal::start(sandbox, LISTEN);
    let to = ([127, 0, 0, 1], terminal.port()).into();
    for events in requests {
        let body = if content_type == JSON { in_json(events) } else { in_protobuf(events) };
        assert_eq!(post(to, "/v1/logs", &[content_type], &body).status, 200);
    }
    terminal
}

/// How many records `doctor` misses.
fn lost(sandbox: &Sandbox, argument: PathBuf) -> u64 {
    let report = sandbox.json(&["doctor", "--json"], &[argument]);
    assert_eq!(report["sessions"].as_array().unwrap().len(), 1, "{report}");
    let gaps = report["gaps"].as_array().unwrap().iter();
    gaps.filter(|gap| gap["field"] == "records").map(|gap| gap["count"].as_u64().unwrap()).sum()
}

fn attributes((session, number): Event) -> [(&'static str, String); 6] {
    [
        ("event.name", "user_prompt".into()),
        ("event.timestamp", format!("2026-11-05T09:0{number}:00Z")),
        ("event.sequence", number.to_string()),
        ("session.id", session.into()),
        ("prompt.id", format!("prompt-{number}")),
        ("prompt", format!("words of {session}")),
    ]
}

fn in_json(events: &[Event]) -> Vec<u8> {
    let record = |&event| json_record("user_prompt", attributes(event).into());
    json_request(events.iter().map(record).collect()).into_bytes()
}

fn json_record(name: &str, attributes: Vec<(&str, String)>) -> Value {
    let attribute = |(key, value)| json!({"key": key, "value": {"stringValue": value}});
    let attributes: Value = attributes.into_iter().map(attribute).collect();
    json!({"body": {"stringValue": format!("claude_code.{name}")}, "attributes": attributes})
}

fn json_request(records: Vec<Value>) -> String {
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string()
}

fn in_protobuf(events: &[Event]) -> Vec<u8> {
    let attribute = |(key, value): (&str, String)| {
        field(6, &[field(1, key.as_bytes()), field(2, &field(1, value.as_bytes()))].concat())
    };
    let record = |&event| {
        let body = field(5, &field(1, b"claude_code.user_prompt"));
        [body, attributes(event).map(attribute).concat()].concat()
    };
    protobuf(&events.iter().map(record).collect::<Vec<_>>())
}
