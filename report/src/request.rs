//! The words for a request and its parts, and its JSON.

use serde_json::{Map, Value, json};
use spanwatch_model::insight::{Miss, MissCause, Place, Source};
use spanwatch_model::request::{Basis, Departure, Part, PartKind, Request};
use spanwatch_model::{BodyError, BodyStore, Field, Session};

use crate::{figures, text};

/// No row is wider.
const LONGEST_HEADLINE: usize = 240;

/// How far the view of a request can be trusted.
pub fn basis(request: &Request) -> String {
    let lacks = |kind| request.of_kind(kind).next().is_none();
    let missing = match (lacks(PartKind::System), lacks(PartKind::Schema)) {
        (true, true) => " The system prompt and the tools are not recorded.",
        (true, false) => " The system prompt is not recorded.",
        (false, true) => " The tools are not recorded.",
        (false, false) => "",
    };
    match request.basis {
        Basis::Recorded => "As the producer recorded it.".into(),
        Basis::Cut => {
            "The recorded body is cut or malformed, and is shown as far as it goes.".into()
        }
        Basis::Rebuilt => {
            format!("Rebuilt from the history, so it may differ from what was sent.{missing}")
        }
    }
}

/// `departure` is where the request first differs from the one before.
pub fn cache_miss(miss: Miss, departure: Option<&Departure>) -> String {
    let why = match (miss.cause, departure) {
        (MissCause::OtherModel, _) => "the request before went to another model".into(),
        (MissCause::Expired { pause, lifetime }, _) => format!(
            "{} had passed, and the cache is probably kept for {} minutes",
            figures::duration(pause),
            lifetime.as_secs() / 60
        ),
        (_, Some(departure)) => self::departure(departure),
        (MissCause::OtherSetup, None) => "the system prompt or the tools changed".into(),
        (MissCause::Unknown, None) => {
            "no pause or change of model explains it, and nothing that is recorded differs".into()
        }
    };
    format!("{} tokens missed the cache: {why}.", figures::count(miss.tokens))
}

pub fn departure(departure: &Departure) -> String {
    let words = match departure {
        Departure::ToolAdded(name) => format!("the tool {name} was added"),
        Departure::ToolRemoved(name) => format!("the tool {name} was removed"),
        Departure::ToolChanged(name) => format!("the schema of {name} changed"),
        Departure::ToolsReordered => "the tools are in another order".into(),
        Departure::SystemPrompt { line } => format!("the system prompt changed at line {line}"),
        Departure::Message { number } => format!("message {number} changed or was dropped"),
        Departure::Parameter(name) => format!("the parameter {name} changed"),
    };
    text::line(&words)
}

/// One line about a part. A result goes by its call, as in `Read logs/prod.log`.
pub fn headline(part: &Part, origin: Option<Place>, session: &Session) -> String {
    let call = origin.filter(|_| matches!(part.kind, PartKind::Call | PartKind::Result));
    let argument = call.and_then(|call| call.within(session).get().preview(Field::Input));
    let mut start = argument.unwrap_or(part.content.preview()).trim_start();
    if let Some(folder) = session.about.cwd.get()
        && let Some(relative) = start.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/'))
    {
        start = relative;
    }
    if part.kind == PartKind::Schema {
        start = "";
    } else if part.content.is_withheld() && argument.is_none() {
        start = "◌ withheld";
    }
    let start = &start[..start.floor_char_boundary(LONGEST_HEADLINE)];
    text::line(format!("{} {start}", part.tool).trim())
}

/// As far as the model was sent it.
pub fn text_of(part: &Part, bodies: &dyn BodyStore) -> Result<String, BodyError> {
    let mut whole = bodies.text(&part.content)?;
    if part.is_saved_apart() {
        whole.truncate(whole.floor_char_boundary(part.size() as usize));
    }
    Ok(whole)
}

pub fn source(source: &Source) -> String {
    match source {
        Source::Unrecorded => "not recorded".into(),
        Source::System => "system prompt".into(),
        Source::Schemas => "tool schemas".into(),
        Source::Instructions => "instructions".into(),
        Source::Conversation => "conversation".into(),
        Source::Results(tool) => text::line(format!("{tool} results").trim_start()),
    }
}

/// In one shape for every provider. Text that is withheld or cannot be read is null.
pub fn json(request: &Request, bodies: &dyn BodyStore) -> String {
    let as_json = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let parameters: Map<String, Value> =
        request.parameters.iter().map(|(name, value)| (name.clone(), as_json(value))).collect();
    let mut tools = Vec::new();
    let mut system = Vec::new();
    let mut messages = Vec::new();
    let first_message = request.first_message();
    for (index, part) in request.parts.iter().enumerate() {
        let text = if part.content.is_withheld() { None } else { text_of(part, bodies).ok() };
        if part.kind == PartKind::Schema {
            tools.push(text.as_deref().map(as_json));
        } else if index < first_message {
            system.push(text);
        } else {
            let mut message = json!({"role": role(part.kind), "type": part.kind.name()});
            if matches!(part.kind, PartKind::Call | PartKind::Result) {
                message["tool"] = part.tool.as_str().into();
                message["call_id"] = part.call_id.as_str().into();
            }
            message["content"] = text.into();
            messages.push(message);
        }
    }
    let basis = match request.basis {
        Basis::Recorded => "recorded",
        Basis::Cut => "cut",
        Basis::Rebuilt => "rebuilt",
    };
    let whole = json!({
        "basis": basis,
        "parameters": parameters,
        "tools": tools,
        "system": system,
        "messages": messages,
    });
    text::inert_json(&format!("{whole:#}")).into_owned()
}

fn role(kind: PartKind) -> &'static str {
    match kind {
        PartKind::Schema | PartKind::System => "system",
        PartKind::Instructions | PartKind::Reminder | PartKind::Summary | PartKind::User => "user",
        PartKind::Thinking | PartKind::Assistant | PartKind::Call => "assistant",
        PartKind::Result => "tool",
    }
}
