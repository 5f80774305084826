use serde_json::{Value, json};
use spanwatch_model::Time;
use spanwatch_model::control::Answer;

use super::{Envelope, HookRecord, RecordError};
use crate::api::hooks::{Call, Decision, Event, Hook, HookProtocol};
use crate::api::{Agent, Formats, Lookup, Registry};
use crate::wire::json::Object;

/// An agent that shares no name with the convention.
struct Other;

static REGISTRY: Registry = Registry { agents: &[&Other], standards: &[crate::formats::HOOKS] };

const PAYLOAD: &str =
    r#"{"chat": "c1", "on": "BeforeTool", "name": "shell", "args": {"command": "rm x"}}"#;

impl Agent for Other {
    fn name(&self) -> &'static str {
        "other"
    }

    fn title(&self) -> &'static str {
        "Other"
    }

    fn formats(&self) -> Formats {
        Formats::NONE
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&Other)
    }
}

impl HookProtocol for Other {
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>> {
        let call =
            Call { id: "".into(), tool: payload.get("name").text(), input: payload.get("args") };
        let event = match &*payload.get("on").text() {
            "BeforeTool" => Event::BeforeCall(call),
            _ => Event::Ignored,
        };
        Some(Hook::new(payload.get("chat").str()?, event))
    }

    fn reply(&self, _payload: &Object<'_>, decision: &Decision) -> Option<Value> {
        Some(json!({"go": *decision == Decision::Allow}))
    }
}

fn stopped(agent: Option<&str>) -> String {
    let at = Time::from_millis(1_800_000_000_000).unwrap();
    Envelope { at, id: "1".into(), agent, breakpoint: Some("shell".into()) }.wrap(PAYLOAD)
}

#[test]
fn an_agent_with_names_of_its_own_is_read_stopped_and_answered() {
    let line = stopped(Some("other"));
    assert!(REGISTRY.record_format(&line, &Default::default()).is_some());
    let record = HookRecord::parse(&line, &REGISTRY).unwrap();
    assert_eq!(record.next_call().unwrap().main_argument, "rm x");
    let offer = record.offer().unwrap();
    assert!(offer.is_stop() && !offer.can_edit);
    assert_eq!(record.reply(&Answer::Allow), r#"{"go":true}"#);
    assert_eq!(record.reply(&Answer::Proceed), "");
    assert_eq!(record.reply(&Answer::HandBack), r#"{"go":false}"#, "it has no dialog");
}

#[test]
fn a_payload_goes_only_to_the_agent_that_is_named_or_recognises_it() {
    let error = |agent| HookRecord::parse(&stopped(agent), &REGISTRY).err();
    assert!(matches!(error(None), Some(RecordError::Unrecognised)));
    assert!(matches!(error(Some("nobody")), Some(RecordError::UnknownAgent(_))));
}
