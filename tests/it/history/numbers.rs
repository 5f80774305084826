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
    let attribute = |(key, value)| json!({"key": key, "value": {"stringValue": value}});
    let record = |&event| {
        let body = json!({"stringValue": "claude_code.user_prompt"});
        json!({"body": body, "attributes": attributes(event).map(attribute)})
    };
    let records: Vec<Value> = events.iter().map(record).collect();
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string().into_bytes()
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
