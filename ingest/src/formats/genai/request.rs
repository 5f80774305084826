//! Reads a whole request back when someone looks at it: its parameters, tools and messages.

use rustc_hash::FxHashMap;
use serde_json::{Map, Value};
use spanwatch_model::request::{Basis, Part, PartKind, Request, RequestReader};
use spanwatch_model::{Cause, Content, Field, Location, Remedy};

use super::messages::{self, Message, Speaker};
use super::values::{content, indexed, items, member, parsed, string, text};
use super::{events, parts, producer};
use crate::storage::Bodies;
use crate::wire::otlp::{KeyValue, Record, Scope};
use crate::wire::unfinished_json;

static HIDDEN: Remedy = Remedy::new(Cause::Redacted, "The producer left this text out.", &[]);

const TOOL_KEYS: [&str; 2] = ["gen_ai.tool.definitions", "ai.prompt.tools"];
const INDEXED_TOOL_KEYS: [&str; 2] = ["llm.tools", "llm.request.functions"];
const PARAMETER_KEYS: [&str; 2] =
    ["llm.invocation_parameters", "langfuse.observation.model.parameters"];
const PARAMETER_PREFIX: &str = "gen_ai.request.";
const TOOL_LISTS: [&str; 3] = ["tools", "functions", "config/tools"];

impl RequestReader for Bodies {
    fn parse(&self, text: &str) -> Request {
        if !text.starts_with('{') {
            let parts = vec![Part::of_text(PartKind::System, text)];
            return Request { parts, ..Request::default() };
        }
        let (body, basis) = as_far_as_it_goes(parsed(text.into()));
        let mut said = messages::recognised(&body, Speaker::User);
        // The members that hold a system prompt count only beside messages, which may be elsewhere.
        if said.is_empty() {
            said.extend(messages::system_prompt(&body));
        }
        if body.is_string() {
            said = messages::read(&body, Speaker::User);
        }
        assemble(basis, parameters_in(&body), member(&body, &TOOL_LISTS), &said)
    }

    fn in_record(&self, record: Location) -> Option<Request> {
        match self.otlp(record)? {
            Record::Span(span) => {
                // A scope decides how a span is labelled, but not where its messages are.
                let step = producer::step(&Scope::unknown(), &span)?;
                let mut request = exported(step.system, step.input?, &span.attributes)?;
                if span.dropped_attributes_count > 0 {
                    request.basis = Basis::Cut;
                }
                Some(request)
            }
            Record::Log(log) => {
                let found = events::in_details(&log.attributes);
                exported(found.system, found.input?, &log.attributes)
            }
            Record::Metric(_) => None,
        }
    }
}

fn exported(system: Option<Value>, input: Value, attributes: &[KeyValue]) -> Option<Request> {
    let (input, basis) = as_far_as_it_goes(input);
    let mut said = Vec::new();
    if let Some(system) = &system {
        said = messages::read(system, Speaker::System);
    }
    said.extend(messages::read(&input, Speaker::User));
    // Some producers give the system prompt both apart and among the messages.
    said.dedup_by(|next, first| first.speaker == Speaker::System && next == first);
    if said.is_empty() {
        return None;
    }

    let options = content(attributes, &PARAMETER_KEYS).unwrap_or_default();
    let mut parameters = parameters_in(&input);
    parameters.extend(parameters_in(&options));
    for attribute in attributes {
        if let Some(name) = String::from_utf8_lossy(&attribute.key).strip_prefix(PARAMETER_PREFIX)
            && let Some(value) = attribute.value.as_ref().and_then(|any| any.value.as_ref())
        {
            parameters.insert(name.to_owned(), value.to_json());
        }
    }
    let listed = content(attributes, &TOOL_KEYS)
        .or_else(|| INDEXED_TOOL_KEYS.iter().find_map(|prefix| indexed(attributes, prefix)));
    let tools = listed.as_ref().or(member(&input, &TOOL_LISTS)).or(member(&options, &TOOL_LISTS));
    Some(assemble(basis, parameters, tools, &said))
}

/// JSON that is still text here did not parse.
fn as_far_as_it_goes(value: Value) -> (Value, Basis) {
    match value.as_str() {
        Some(json) if json.starts_with("{\"") || json.starts_with("[{") => {
            (unfinished_json::read(json).unwrap_or(value), Basis::Cut)
        }
        _ => (value, Basis::Recorded),
    }
}

fn parameters_in(body: &Value) -> Map<String, Value> {
    let mut parameters = Map::new();
    for (name, value) in body.as_object().into_iter().flatten() {
        if !messages::holds_messages(name) && !TOOL_LISTS.contains(&name.as_str()) {
            parameters.insert(name.clone(), value.clone());
        }
    }
    parameters
}

fn assemble(
    basis: Basis,
    parameters: Map<String, Value>,
    tools: Option<&Value>,
    said: &[Message],
) -> Request {
    let mut parts: Vec<Part> = items(tools).iter().flat_map(schemas).collect();
    let mut tools_by_call = FxHashMap::default();
    for message in said {
        for block in &message.parts {
            let Some(mut part) = part(message.speaker, block) else { continue };
            if part.kind == PartKind::Call {
                tools_by_call.insert(part.call_id.clone(), part.tool.clone());
            } else if part.kind == PartKind::Result && part.tool.is_empty() {
                part.tool = tools_by_call.get(&part.call_id).cloned().unwrap_or_default();
            }
            parts.push(part);
        }
    }
    let stated = parameters.into_iter().filter(|(_, value)| !value.is_null());
    let parameters = stated.map(|(name, value)| (name, value.to_string())).collect();
    Request { basis, parameters, parts }
}

/// Gemini lists several functions as one tool.
fn schemas(tool: &Value) -> Vec<Part> {
    let tool = parsed(member(tool, &["tool/json_schema"]).unwrap_or(tool).clone());
    if let Some(functions) = member(&tool, &["function_declarations", "functionDeclarations"]) {
        return items(Some(functions)).iter().flat_map(schemas).collect();
    }
    let name = string(&tool, &["function/name", "name", "type"]).unwrap_or_default();
    vec![Part { tool: name.to_owned(), ..Part::of_text(PartKind::Schema, &text(&tool)) }]
}

/// None for an approval, which stays within the framework.
fn part(speaker: Speaker, block: &parts::Part) -> Option<Part> {
    let shown = |kind, words: Option<&str>| match words {
        Some(words) => Part::of_text(kind, words),
        None => Part::new(kind, Content::withheld(Field::Request, &HIDDEN)),
    };
    let of_call = |kind, id: &str, name: &str, value: &Option<Value>| Part {
        tool: name.to_owned(),
        call_id: id.to_owned(),
        ..shown(kind, value.as_ref().map(text).as_deref())
    };
    Some(match block {
        parts::Part::Text(words) => {
            let kind = match speaker {
                Speaker::System => PartKind::System,
                Speaker::User => PartKind::User,
                Speaker::Assistant => PartKind::Assistant,
                Speaker::Tool => PartKind::Result,
            };
            shown(kind, words.as_deref())
        }
        parts::Part::Thinking(thought) => Part::of_text(PartKind::Thinking, thought),
        parts::Part::Call { id, name, arguments } => of_call(PartKind::Call, id, name, arguments),
        parts::Part::Result { id, name, value, .. } => of_call(PartKind::Result, id, name, value),
        parts::Part::ApprovalRequest { .. } | parts::Part::ApprovalResponse { .. } => return None,
    })
}
