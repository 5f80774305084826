//! `forget`.

use serde_json::{Value, json};
use spanwatch_store::History;

use super::{
    LISTEN, chat, is_on_disk, kill, known, options, receive_and_kill, segments, stderr, stdout,
};
use crate::fixtures::much_later;
use crate::sandbox::{BINARY, Sandbox};
use crate::script::{Script, append, traces};
use crate::terminal::Terminal;
use crate::wire::{JSON, PROTOBUF, field, post, protobuf};

const NAMES: [&str; 3] = ["quince-1", "quince-12", "medlar-3"];

fn spans() -> Vec<Value> {
    (1..).zip(NAMES).map(|(trace, name)| chat(trace, name, &format!("words of {name}."))).collect()
}

/// The same span in protobuf.
fn encoded(span: &Value) -> Vec<u8> {
    let text = |key: &str| span[key].as_str().unwrap();
    let id = |key| u128::from_str_radix(text(key), 16).unwrap().to_be_bytes();
    let time = |number: u8, key| {
        [&[number << 3 | 1][..], &text(key).parse::<u64>().unwrap().to_le_bytes()].concat()
    };
    let mut fields = vec![field(1, &id("traceId")), field(2, &id("spanId")[8..])];
    fields.push(field(5, text("name").as_bytes()));
    fields.extend([time(7, "startTimeUnixNano"), time(8, "endTimeUnixNano")]);
    for attribute in span["attributes"].as_array().unwrap() {
        let value = match attribute["value"]["stringValue"].as_str() {
            Some(text) => field(1, text.as_bytes()),
            None => vec![3 << 3, attribute["value"]["intValue"].as_u64().unwrap() as u8],
        };
        let key = field(1, attribute["key"].as_str().unwrap().as_bytes());
        fields.push(field(9, &[key, field(2, &value)].concat()));
    }
    fields.concat()
}

/// The same span as a trace of Jaeger's.
fn in_jaeger(span: &Value) -> Value {
    let mut tags = Vec::new();
    for attribute in span["attributes"].as_array().unwrap() {
        let value = attribute["value"].as_object().unwrap().values().next();
        tags.push(json!({"key": attribute["key"], "value": value}));
    }
    let nanos: u64 = span["startTimeUnixNano"].as_str().unwrap().parse().unwrap();
    let saved = json!({
        "traceID": span["traceId"], "spanID": span["spanId"], "operationName": span["name"],
        "startTime": nanos / 1000, "duration": 500_000, "tags": tags,
        "process": {"serviceName": "shop"},
    });
    json!({"traceID": span["traceId"], "spans": [saved]})
}

#[test]
fn one_session_goes_from_a_request_that_holds_others_which_stay_whole() {
    let in_protobuf = protobuf(&spans().iter().map(encoded).collect::<Vec<_>>());
    let in_json = traces(&spans()).to_string().into_bytes();
    for (content_type, body) in [(PROTOBUF, in_protobuf), (JSON, in_json)] {
        for first in 0..NAMES.len() {
            let sandbox = Sandbox::new();
            let terminal = Terminal::start(&sandbox, LISTEN);
            let to = ([127, 0, 0, 1], terminal.port()).into();
            assert_eq!(post(to, "/v1/traces", &[content_type], &body).status, 200);
            kill(terminal);
            check_two_go(&sandbox, first, content_type.1);
        }
    }
}

#[test]
fn one_session_goes_from_piped_input_that_holds_others_which_stay_whole() {
    let spans = spans();
    let request = traces(&spans);
    let list: Value = spans.chunks(1).map(traces).collect();
    let inputs = [
        ("a line", format!("{request}\n").into_bytes()),
        ("lines", format!("{}\n{}\n", traces(&spans[..1]), traces(&spans[1..])).into_bytes()),
        ("indented", format!("{request:#}\n").into_bytes()),
        ("a list", format!("{list:#}\n").into_bytes()),
        ("Jaeger", json!({"data": Vec::from_iter(spans.iter().map(in_jaeger))}).to_string().into()),
        ("protobuf", protobuf(&spans.iter().map(encoded).collect::<Vec<_>>())),
    ];
    for (index, (shape, input)) in inputs.iter().enumerate() {
        let sandbox = Sandbox::new();
        let path = sandbox.home().join("input");
        append(&path, input);
        let pipeline = ["-c", r#"/bin/cat input | "$0" -"#, BINARY];
        let mut terminal = Terminal::start_program(&sandbox, "/bin/sh", pipeline);
        terminal.wait_for("words of medlar-3");
        terminal.press("q");
        assert_eq!(terminal.wait_for_exit(), 0);
        std::fs::remove_file(path).unwrap();
        check_two_go(&sandbox, index, shape);
    }
}

/// Forgets two of the three sessions, one after the other.
fn check_two_go(sandbox: &Sandbox, first: usize, shape: &str) {
    let mut left = sandbox.summary(&[])["sessions"].as_array().unwrap().clone();
    assert_eq!(left.len(), 3, "{shape}");
    for name in NAMES.iter().cycle().skip(first).take(2) {
        stdout(sandbox.run(["forget", "--yes", name]));
        left.retain(|session| session["id"] != *name);
        assert!(!is_on_disk(&format!("{name}."), sandbox), "{name} in {shape}");
        let summary = sandbox.summary(&[]);
        assert_eq!(summary["sessions"], json!(left), "{shape}");
        assert_eq!(summary["skipped"], json!([]), "{shape}");
    }
}

#[test]
fn it_asks_first() {
    let sandbox = Sandbox::new();
    receive_and_kill(&sandbox, &spans());
    let unasked = sandbox.run(["forget", "medlar"]);
    assert!(!unasked.status.success() && stderr(&unasked).contains("Give --yes"));
    for (answer, left) in [("\r", 3), ("y\r", 2)] {
        let mut terminal = Terminal::start(&sandbox, ["forget", "medlar"]);
        assert!(terminal.wait_for("[y/N]").contains("medlar-3"));
        terminal.press(answer);
        assert_eq!((terminal.wait_for_exit(), known(&sandbox).len()), (0, left));
    }
}

#[test]
fn an_agents_own_file_stays_and_is_named() {
    let sandbox = Sandbox::new();
    let mut script = Script::old();
    let text = script.prompt("go").reply("Done.").take();
    std::fs::write(script.path_in(&sandbox), &text).unwrap();
    script.session = "fork".into();
    std::fs::write(script.path_in(&sandbox), text.replace(crate::script::SESSION, "fork")).unwrap();

    let said = stderr(&sandbox.run(["forget", "--yes", "fork"]));
    assert!(said.ends_with("exist:\n  ~/.claude/projects/-work-api/fork.jsonl\n"), "{said}");
    stdout(sandbox.run(["forget", "--yes", "--all"]));
    assert_eq!(known(&sandbox).len(), 2);
}

#[test]
fn a_running_viewer_goes_on_keeping_what_arrives_afterwards() {
    let sandbox = Sandbox::new();
    let terminal = Terminal::start(&sandbox, LISTEN);
    let port = terminal.port();
    let send = |span: &Value| crate::script::post_traces(port, traces(std::slice::from_ref(span)));
    let spans = spans();
    send(&spans[0]);
    stdout(sandbox.run(["forget", "--yes", NAMES[0]]));
    send(&spans[1]);
    assert_eq!(known(&sandbox), [NAMES[1]]);
    stdout(sandbox.run(["forget", "--yes", "--all"]));
    assert!(!is_on_disk("quince", &sandbox));
    send(&spans[2]);
    assert_eq!(known(&sandbox), [NAMES[2]]);
}

#[test]
fn a_record_that_a_kill_cut_off_goes_too_and_the_rest_keep_their_age() {
    let sandbox = Sandbox::new();
    let spans = spans();
    receive_and_kill(&sandbox, &[spans[0].clone(), spans[2].clone(), spans[0].clone()]);
    let file = std::fs::File::options().write(true).open(&segments(&sandbox)[0]).unwrap();
    file.set_len(file.metadata().unwrap().len() - 10).unwrap();
    let yesterday = std::time::SystemTime::now() - std::time::Duration::from_secs(86_400);
    file.set_modified(yesterday).unwrap();
    let written = file.metadata().unwrap().modified().unwrap();

    stdout(sandbox.run(["forget", "--yes", NAMES[0]]));
    assert!(!is_on_disk("quince", &sandbox));
    assert_eq!(known(&sandbox), [NAMES[2]]);
    assert_eq!(file.metadata().unwrap().modified().unwrap(), written);
}

#[test]
fn a_scan_that_was_under_way_does_not_put_it_back_in_the_catalog() {
    for is_scanned_again in [false, true] {
        let sandbox = Sandbox::new();
        receive_and_kill(&sandbox, &spans());
        // The scan reports its progress when it has read the segment, and has written nothing yet.
        let forget = |_| {
            stdout(sandbox.run(["forget", "--yes", NAMES[2]]));
            if is_scanned_again {
                stdout(sandbox.run(["usage"]));
            }
        };
        let survey = History::of_homes(&options(&sandbox)).survey(&[], much_later(), &forget);
        assert_eq!((survey.sessions.len(), survey.intake.notices.len()), (3, 0));
        assert!(!is_on_disk("medlar", &sandbox));
    }
}
