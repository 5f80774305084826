//! What the model was sent, and why it missed the cache.

use serde_json::{Value, json};
use spanwatch_model::query::{Search, Searched};
use spanwatch_model::{BodyStore, Kind, Snapshot};
use spanwatch_ui::Command;

use super::{Loaded, bill, compact, long_day, send};
use crate::fixtures::{self, much_later};
use crate::screens::{Stage, snapshot_of};
use crate::script::{Script, span, traces};

fn matches(snapshot: &Snapshot, bodies: &dyn BodyStore, pattern: &str) -> Vec<Kind> {
    let session = &snapshot.sessions[0];
    let search = Search::new(pattern).unwrap();
    let found = search.run(session, 0, bodies, &mut Searched::default(), || true, |_| {});
    found.nodes.iter().map(|node| node.find(session).unwrap().within(session).kind()).collect()
}

fn copied(stage: &mut Stage) -> Value {
    match &stage.press("My").app.take_commands()[..] {
        [.., Command::Copy(text)] => serde_json::from_str(text).unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_transcripts_request_is_rebuilt_and_what_it_repeats_is_folded() {
    let day = Loaded::new(&long_day().take());
    insta::assert_snapshot!("rebuilt", day.stage().press("M").screen(120, 16));
    day.check("Ml", "instructions CLAUDE.md");
    day.check("M/integer\n", " 1 of 1 ");
    day.check("M[[", "request 1 of 3");

    let request = copied(&mut day.stage());
    assert_eq!(request["basis"], "rebuilt");
    assert_eq!(request["parameters"]["max_tokens"], 1000);
    assert_eq!(request["tools"][1]["name"], "Bash");
    assert_eq!(request["system"], json!(["You fix bugs.\nBe brief."]));
    let messages = request["messages"].as_array().unwrap();
    let types: Vec<&Value> = messages.iter().map(|message| &message["type"]).collect();
    assert_eq!(types, ["user", "instructions", "call", "result", "assistant", "user"]);
}

#[test]
fn instructions_and_a_summary_are_found_once() {
    let mut script = long_day();
    compact(&mut script);
    let day = Loaded::new(&script.take());
    assert_eq!(matches(&day.snapshot, &*day.bodies, "integer cents"), [Kind::Turn]);
    assert_eq!(matches(&day.snapshot, &*day.bodies, "is at fault"), [Kind::Other]);
}

#[test]
fn retrieved_documents_are_shown_as_they_were_sent() {
    let recording = fixtures::path("openinference-langgraph/rag/otlp.spanwatch.gz");
    let (batch, bodies) = fixtures::observe_paths(&[recording]);
    let snapshot = snapshot_of(batch, much_later());
    assert_eq!(matches(&snapshot, &*bodies, "Use this context"), [Kind::Request]);
    let mut stage = Stage::new(snapshot, bodies, much_later());
    insta::assert_snapshot!("recorded", stage.press("M").screen(120, 16));
}

fn chat(messages: &str) -> Loaded {
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "m",
        "gen_ai.request.max_tokens": 9, "gen_ai.input.messages": messages,
        "gen_ai.tool.definitions": r#"[{"type": "function", "name": "lookup"}]"#,
    });
    Loaded::new(&traces(&[span(1, 1, 0, "chat", 1000..2000, attributes)]).to_string())
}

#[test]
fn a_body_that_is_cut_is_shown_as_far_as_it_goes() {
    let cut =
        chat(r#"[{"role":"system","content":"Be brief."},{"role":"user","content":"Hello th"#);
    cut.check("M", "cut or malformed");
    let request = copied(&mut cut.stage());
    assert_eq!(request["parameters"]["max_tokens"], 9);
    assert_eq!(request["tools"][0]["name"], "lookup");
    assert_eq!(request["system"][0], "Be brief.");
    assert_eq!(request["messages"][0]["content"], "Hello th");
}

#[test]
fn a_raw_api_body_joins_its_request_and_makes_no_other() {
    let event = |name: &str, attributes: Value| {
        let mut record = span(0, 0, 0, "", 0..0, attributes);
        let list = record["attributes"].as_array_mut().unwrap();
        for (key, value) in [("event.name", name), ("session.id", "s"), ("prompt.id", "p")] {
            list.push(json!({"key": key, "value": {"stringValue": value}}));
        }
        let body = json!({"stringValue": format!("claude_code.{name}")});
        json!({"timeUnixNano": "1750000000000000000", "body": body, "attributes": list})
    };
    let body = json!({"system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}]});
    let records = [
        event("user_prompt", json!({"prompt": "Hi"})),
        event("api_request_body", json!({"request_body_id": "unanswered", "body": "{}"})),
        event("api_request_body", json!({"request_body_id": "b", "body": body.to_string()})),
        event("api_request", json!({"request_id": "r", "model": "m", "input_tokens": 5})),
        event("api_response_body", json!({"request_body_id": "b", "request_id": "r"})),
    ];
    let service = json!({"key": "service.name", "value": {"stringValue": "claude-code"}});
    let scope = json!({"name": "com.anthropic.claude_code.events"});
    let logs = json!({"resourceLogs": [{
        "resource": {"attributes": [service]},
        "scopeLogs": [{"scope": scope, "logRecords": records}],
    }]});
    let loaded = Loaded::new(&logs.to_string());
    loaded.check("M", "request 1 of 1");
    let request = copied(&mut loaded.stage());
    assert_eq!(
        (&request["basis"], &request["system"][0]),
        (&json!("recorded"), &json!("Be brief."))
    );
}

#[test]
fn a_cache_miss_names_its_cause() {
    let missing = |system: &str, tools: &[&str], model: &str, pause: i64| {
        let mut script = Script::old();
        send(script.prompt("One"), "You fix bugs.\nBe brief.", &["Read"]);
        bill(script.reply("Yes"), 0, 50_000);
        send(script.pause(pause).prompt("Two"), system, tools);
        script.amend("/params/model", model.into());
        bill(script.reply("No").amend("/message/model", model.into()), 0, 50_100);
        Loaded::new(&script.take())
    };
    let (system, model) = ("You fix bugs.\nBe brief.", "claude-haiku-4-5");
    let with_tool = missing(system, &["Read", "deploy"], model, 0);
    with_tool.check("M", "missed the cache: the tool deploy was added");
    with_tool.check("s", "after a change to the system prompt");
    missing("You fix bugs.\nBe kind.", &["Read"], model, 0).check("M", "prompt changed at line 2");
    missing(system, &["Read"], "claude-opus-4-5", 0).check("M", "went to another model");
    missing(system, &["Read"], model, 600).check("M", "probably kept for 5 minutes");
    missing(system, &["Read"], model, 0).check("M", "nothing that is recorded differs");
}

#[test]
fn what_is_not_recorded_is_said_in_place() {
    Loaded::new(&Script::old().prompt("Hi").take()).check("M", "No request of this agent's");
    let old = Loaded::new(&Script::old().prompt("Hi").reply("Hello").take());
    old.check("M", "The system prompt and the tools are not recorded.");
    let codex = copied(&mut Stage::of(&["codex/tui-approvals/home"]));
    assert_eq!(codex["system"].as_array().unwrap().len(), 1);
}
