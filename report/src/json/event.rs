//! A line of `events --json`.

use serde::Serialize;
use spanwatch_model::{EventKind, Figure, Kind};

use crate::events::{Entry, Masking};
use crate::{figures, label};

#[derive(Serialize)]
pub struct Event {
    time: String,
    session: String,
    event: &'static str,
    kind: &'static str,
    id: Option<String>,
    name: Option<String>,
    subagent: Option<String>,
    status: Option<&'static str>,
    duration_ms: Option<u64>,
    duration_standing: &'static str,
    text: String,
}

impl Event {
    pub fn new(entry: Entry<'_>, masking: Masking<'_>) -> Event {
        let Entry { event, node, session } = entry;
        let status = match event.kind {
            EventKind::Answered => Some(node.answer()),
            EventKind::Ended => Some(node.status().name()),
            _ => None,
        };
        let duration = if status.is_some() { node.duration(event.at) } else { Figure::Unknown };
        // A wait goes by the id of the call that it holds up.
        let identified = if node.kind() == Kind::Wait { node.call().unwrap_or(node) } else { node };
        let name = if node.name().is_empty() { None } else { Some(masking.name(node.name())) };
        Event {
            time: figures::timestamp(event.at),
            session: masking.name(&session.id()),
            event: event_name(event.kind),
            kind: node.kind().name(),
            id: identified.entity().id().map(|id| masking.name(id)),
            name,
            subagent: entry.subagent(masking),
            status,
            duration_ms: duration.value().map(|took| took.as_millis() as u64),
            duration_standing: duration.standing(),
            text: masking.label(&label::event(node, event, session).text, node),
        }
    }
}

fn event_name(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Prompt => "prompt",
        EventKind::Started => "started",
        EventKind::Thinking => "thinking",
        EventKind::Reply => "reply",
        EventKind::Asked => "asked",
        EventKind::Answered => "answered",
        EventKind::Ended => "ended",
    }
}
