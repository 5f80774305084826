//! The OTLP export against the OpenTelemetry GenAI conventions.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::fixtures;
use crate::sandbox::Sandbox;

const RECORDINGS: [&str; 2] = ["claude-code/subagents-nested/home", "codex/old-0.130-exec/home"];

/// The attributes of each span with this operation.
fn spans(export: &Value, operation: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for resource in export["resourceSpans"].as_array().unwrap() {
        for span in resource["scopeSpans"][0]["spans"].as_array().unwrap() {
            let mut attributes = Map::new();
            for pair in span["attributes"].as_array().unwrap() {
                let value = pair["value"].as_object().unwrap().values().next().unwrap();
                attributes.insert(pair["key"].as_str().unwrap().to_owned(), value.clone());
            }
            if attributes.get("gen_ai.operation.name") == Some(&json!(operation)) {
                found.push(attributes.into());
            }
        }
    }
    found
}

fn messages(spans: &[Value], key: &str) -> Vec<Value> {
    let lists = spans.iter().filter_map(|span| span[key].as_str());
    lists.flat_map(|list| serde_json::from_str::<Vec<Value>>(list).unwrap()).collect()
}

fn parts(messages: &[Value], kind: &str) -> Vec<Value> {
    let all = messages.iter().flat_map(|message| message["parts"].as_array().unwrap());
    all.filter(|part| part["type"] == kind).cloned().collect()
}

fn export(path: PathBuf) -> Value {
    Sandbox::new().json(&["export", "--format", "otlp"], &[path])
}

#[test]
fn requests_and_agents_name_their_provider_and_say_if_it_is_a_guess() {
    for (recording, provider) in RECORDINGS.into_iter().zip(["anthropic", "openai"]) {
        let export = export(fixtures::path(recording));
        let spans = [spans(&export, "chat"), spans(&export, "invoke_agent")].concat();
        assert!(spans.len() > 2);
        for span in spans {
            assert_eq!(span["gen_ai.provider.name"], provider);
            assert_eq!(span["spanwatch.provider_inferred"], true);
        }
    }
}

#[test]
fn each_call_is_asked_for_once_and_answered_once() {
    for recording in RECORDINGS {
        let export = export(fixtures::path(recording));
        let chats = spans(&export, "chat");
        let replies = messages(&chats, "gen_ai.output.messages");
        let asked = parts(&replies, "tool_call");
        let answered = parts(&messages(&chats, "gen_ai.input.messages"), "tool_call_response");
        let calls = spans(&export, "execute_tool");
        assert!(!calls.is_empty());
        assert_eq!([asked.len(), answered.len()], [calls.len(); 2], "{recording}");
        for call in calls {
            let id = &call["gen_ai.tool.call.id"];
            let part = asked.iter().find(|part| part["id"] == *id).unwrap();
            assert_eq!(part["name"], call["gen_ai.tool.name"]);
            assert!(!part["arguments"].is_null());
            let response = &answered.iter().find(|part| part["id"] == *id).unwrap()["response"];
            assert!(
                *response == call["gen_ai.tool.call.result"]
                    || *response == call["spanwatch.error"]
            );
        }
        for reply in replies {
            let has_calls = !parts(std::slice::from_ref(&reply), "tool_call").is_empty();
            assert_eq!(reply["finish_reason"], if has_calls { "tool_call" } else { "stop" });
        }
    }
}

#[test]
fn each_prompt_is_the_input_of_one_request() {
    for recording in RECORDINGS {
        let export = export(fixtures::path(recording));
        let prompts = |operation| {
            parts(&messages(&spans(&export, operation), "gen_ai.input.messages"), "text")
        };
        assert!(!prompts("chat").is_empty());
        assert_eq!(prompts("chat"), prompts("invoke_agent"), "{recording}");
    }
}

#[test]
fn an_export_of_an_export_has_the_same_messages() {
    let sandbox = Sandbox::new();
    let first = export(fixtures::path(RECORDINGS[0]));
    let second = export(sandbox.write("first.json", &first.to_string()));
    for key in ["gen_ai.input.messages", "gen_ai.output.messages"] {
        assert_eq!(messages(&spans(&first, "chat"), key), messages(&spans(&second, "chat"), key));
    }
}
