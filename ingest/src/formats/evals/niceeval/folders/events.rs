//! `events.json`: what was said and done in an attempt of generation A, B or C, in order and
//! without times.

use crate::api::Sink;
use crate::api::tools::Tools;
use crate::formats::evals::attempt::{AttemptLog, Round, Step, StepKind, Subject, Text};
use crate::formats::evals::niceeval::gaps;
use crate::formats::evals::niceeval::run::outcome;
use crate::wire::json::{Object, Raw};

/// Every attempt begins with the eval's message.
pub fn is_events(head: &str) -> bool {
    let packed: String = head.chars().filter(|c| !c.is_whitespace()).take(64).collect();
    let starts = [
        r#"[{"type":"message","role":"user","text":"#,
        r#"[{"type":"message","role":"assistant","text":"#,
    ];
    starts.iter().any(|start| packed.starts_with(start))
}

pub fn read<'a>(events: Raw<'a>, log: &mut AttemptLog<'a>, out: &mut Sink<'_>) {
    let events: Vec<(Raw<'a>, Object<'a>)> =
        events.items().into_iter().map(|raw| (raw, raw.object())).collect();
    // The eval's own messages say where in the eval they were sent. The others are an adapter's
    // echo or context.
    let marks_own_messages =
        events.iter().any(|(_, event)| event.get("role").is("user") && event.has("loc"));
    for (record, event) in events {
        if event.get("role").is("user") && (event.has("loc") || !marks_own_messages) {
            log.rounds.push(Round { message: text(event.get("text")), record, ..Round::default() });
            continue;
        }
        match step(&event, out.tools()) {
            Some((kind, value)) => log.push(Step { kind, text: text(value), record }),
            None => out.unknown("event", &event.get("type").text()),
        }
    }
}

/// What an event is, and its text.
fn step<'a>(event: &Object<'a>, tools: Tools) -> Option<(StepKind<'a>, Raw<'a>)> {
    let id = event.get("operationId").or(event.get("callId")).text();
    let call = |id, call: &Object<'a>, starts_subagent: bool| {
        let class = tools.class(&call.get("tool").text());
        (
            StepKind::Call { id, name: call.get("name").text(), class, starts_subagent },
            call.get("input"),
        )
    };
    Some(match &*event.get("type").text() {
        "message" if event.get("role").is("user") => {
            (StepKind::Other("added message".into()), event.get("text"))
        }
        "message" => (StepKind::Reply, event.get("text")),
        "thinking" => (StepKind::Thinking, event.get("text")),
        kind @ ("action.called" | "subagent.called") => call(id, event, kind == "subagent.called"),
        "operation.started" => {
            let operation = event.get("operation").object();
            call(id, &operation, operation.get("kind").is("subagent"))
        }
        "action.result" | "subagent.completed" | "operation.finished" => {
            (StepKind::Result { id, outcome: outcome(event.get("status")) }, event.get("output"))
        }
        "input.requested" => {
            let request = event.get("request").object();
            let about = request.get("action").str().map_or(Subject::Nothing, Subject::Tool);
            let options = request.get("options").items();
            let labels: Vec<_> = options
                .iter()
                .map(|option| option.get("label").or(option.get("id")).text())
                .collect();
            let options = if labels.is_empty() { None } else { Some(labels.join(", ")) };
            (StepKind::Ask { about, options }, request.get("prompt").or(request.get("input")))
        }
        "compaction" => (StepKind::Compaction, event.get("reason")),
        "error" => (StepKind::Error, event.get("message")),
        "skill.loaded" => {
            (StepKind::Other(format!("skill {}", event.get("skill").text()).into()), Raw::default())
        }
        "context.injected" => (StepKind::Other("injected context".into()), event.get("text")),
        _ => return None,
    })
}

/// A string is cut wherever in the value it is, and ends with a marker.
fn text(value: Raw<'_>) -> Option<Text<'_>> {
    const SHORTEST_CUT: usize = 256 << 10;
    let json = value.json()?;
    let is_cut = json.len() >= SHORTEST_CUT - 4 && json.contains("\\n[niceeval] truncated ");
    Some(Text { value, gap: is_cut.then_some(&gaps::CUT_AT_256_KIB) })
}
