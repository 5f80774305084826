//! AutoGen's runtime. It has no model spans, but traces each message between agents, and those hold
//! the conversation.

use serde_json::Value;
use spanwatch_model::{
    Channel, Dialect, Fact, Field, Hint, Key, Kind, Note, Observation, Outcome, Role, Time, Usage,
};

use crate::api::Sink;
use crate::formats::genai::calls::{self, MESSAGES};
use crate::formats::genai::dialect::dialect;
use crate::formats::genai::hidden::{Hidden, NOT_IN_SPAN};
use crate::formats::genai::pauses::Sighting;
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::trace::{open_trace, root_start};
use crate::formats::genai::usage;
use crate::formats::genai::values::{content, items, parsed, string, text};
use crate::formats::plain;
use crate::wire::json::parse_time;
use crate::wire::otlp::{Attributes, Scope, Span};

static RUNTIME: Dialect = dialect("AutoGen runtime", Channel::Spans);

/// Returns whether the span is the runtime's.
pub fn read(scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
    if !(scope.name.starts_with("autogen") && span.attributes.has("messaging.operation")) {
        return false;
    }
    let trace = span.trace();
    let hidden = Hidden::both(&NOT_IN_SPAN);
    let mut step = Step::new(&RUNTIME, Operation::Bookkeeping, hidden, span);
    step.name = format!("autogen {}", span.attributes.text("messaging.operation"));
    step.emit(scope, span, out);

    // Every message starts a trace. Its destination is `type.(team)`, and the team is what they
    // have in common.
    let destination = span.attributes.text("messaging.destination");
    let Some((team, _)) = destination.rsplit_once(".(").and_then(|(_, rest)| rest.split_once(')'))
    else {
        return true;
    };
    let team = scope.process.and(team);
    out.observe(trace, Observation::SameSession(team));
    open_trace(scope, trace, root_start(span), out);
    out.mention(
        trace,
        Fact::new(Kind::Turn, &RUNTIME, trace)
            .under(team.as_role(Role::Record))
            .hint(Hint::Implied),
    );

    let payload = content(&span.attributes, &["message"]).unwrap_or_default();
    let mut found = Vec::new();
    collect(&payload, &mut found);
    for message in found {
        let at = string(message, &["created_at"]).and_then(parse_time).or(span.start());
        for fact in facts(message, at, hidden, out) {
            out.fact(trace, fact.under(trace).note(Note::Library, plain::library(scope)));
        }
    }
    true
}

/// The chat messages anywhere in a payload. Each is repeated for every receiver, and known again by
/// its id.
fn collect<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    match value {
        Value::Object(members)
            if members.contains_key("source") && members.contains_key("content") =>
        {
            found.push(value)
        }
        Value::Object(members) => {
            for member in members.values() {
                collect(member, found);
            }
        }
        Value::Array(list) => {
            for item in list {
                collect(item, found);
            }
        }
        _ => {}
    }
}

fn facts(message: &Value, at: Option<Time>, hidden: Hidden, out: &mut Sink<'_>) -> Vec<Fact> {
    let id = string(message, &["id"]).map_or_else(|| message.to_string(), str::to_owned);
    let key = Key::new(Role::Request, &id);
    let said = &message["content"];
    let mut facts = Vec::new();
    if message["source"] == "user" {
        let prompt = Fact::new(Kind::Prompt, &RUNTIME, key.as_role(Role::Record));
        facts.push(prompt.starting(at).with([out.text(Field::Prompt, &text(said))]));
    } else if let Some(tokens) = usage::from_json(&message["models_usage"]) {
        let request = Fact::new(Kind::Request, &RUNTIME, key).until(at).ended(Outcome::Completed);
        let reply = said.as_str().map(|reply| out.text(Field::Reply, reply));
        facts.push(
            request
                .used(Usage::from(tokens))
                .with(reply)
                .note("agent", string(message, &["source"])),
        );
    } else if message["type"] == "ThoughtEvent"
        && let Some(thought) = said.as_str()
    {
        let node = Fact::new(Kind::Other, &RUNTIME, key.as_role(Role::Record))
            .named("thought")
            .starting(at)
            .until(at);
        facts.push(node.with([out.text(Field::Output, thought)]));
    }
    for part in items(Some(said)) {
        let Some((id, name)) = string(part, &["call_id", "id"]).zip(string(part, &["name"])) else {
            continue;
        };
        let sighting = Sighting { key: key.as_role(Role::Record).and(id), id, at };
        let call = out.tools().named(sighting.call(&MESSAGES), name);
        facts.push(match part.get("arguments") {
            Some(arguments) => {
                let input = calls::input(Some(&parsed(arguments.clone())), hidden, out);
                call.under(key).starting(at).start_estimated().with([input])
            }
            None => {
                let outcome =
                    if part["is_error"] == true { Outcome::Failed } else { Outcome::Completed };
                let output = calls::output(part.get("content"), &[], hidden, out);
                call.until(at).ended(outcome).end_estimated().with([output])
            }
        });
    }
    facts
}
