//! The words for a call that need no reading from the disk.

use spanwatch_model::insight::{Series, SeriesKind};
use spanwatch_model::{Field, Kind, NodeRef, Session, ToolClass, Turn};

use super::{Label, command};
use crate::text;

/// More would not fit a row.
const MOST_NAMED: usize = 12;
const LONGEST_NAME: usize = 8;
const MOST_NODES_SEARCHED: usize = 200;
/// A reader puts this before the command that a call only asks after.
const POLL: &str = "poll ";

/// With all of its command, for someone who has to know exactly what runs.
pub fn verbatim(call: NodeRef<'_>, session: &Session) -> Label {
    let mut label = quoted(call);
    if let Some(folder) = folder(session)
        && let Some(relative) = label.text.strip_prefix(&folder)
    {
        label.text = relative.to_owned();
    }
    label
}

pub(super) fn short(call: NodeRef<'_>, session: &Session) -> Label {
    let mut label = quoted(call);
    if let Some(preview) = call.preview(Field::Input) {
        label.text = shortened(preview, call.class(), session);
    }
    label
}

/// A call on one line, by the name that its row has.
pub fn running(call: NodeRef<'_>, session: &Session) -> String {
    Label { name: short_name(call), ..short(call, session) }.plain()
}

/// A command, a path or any other headline, without what all of a session's have in common.
pub(super) fn shortened(headline: &str, class: Option<ToolClass>, session: &Session) -> String {
    let line = match class {
        Some(ToolClass::Shell) | None => match headline.strip_prefix(POLL) {
            Some(polled) => text::line(&format!("{POLL}{}", command::essence(polled))),
            None => text::line(command::essence(headline)),
        },
        _ => text::line(headline),
    };
    let Some(folder) = folder(session) else { return line };
    if line == folder.trim_end_matches('/') { ".".to_owned() } else { line.replace(&folder, "") }
}

/// A tool's name, or the word for its class if the name would take up much of a row.
pub fn short_name(call: NodeRef<'_>) -> String {
    let name = quoted(call).name;
    let word = match call.class() {
        _ if name.len() <= LONGEST_NAME => return name,
        Some(ToolClass::Shell) => "Shell",
        Some(ToolClass::FileRead) => "Read",
        Some(ToolClass::FileEdit) => "Edit",
        Some(ToolClass::FileWrite) => "Write",
        Some(ToolClass::Subagent) => "Agent",
        Some(ToolClass::Question) => "Ask",
        Some(ToolClass::Todo) => "Task",
        // The server's name comes first.
        Some(ToolClass::Mcp) => name.rsplit("__").find(|part| !part.is_empty()).unwrap_or(&name),
        _ => &name,
    };
    word.to_owned()
}

/// `Read ×3`, and what they were about.
pub fn series(series: &Series, turn: &Turn, session: &Session) -> Label {
    let first = short(turn.node(series.first_call), session);
    let name = format!("{} ×{}", short_name(turn.node(series.first_call)), series.calls);
    if let Some(other) = series.other_poll {
        return alternating([series.first_call, other].map(|it| turn.node(it)), series, session);
    }
    if series.kind == SeriesKind::Polls {
        return Label { name, ..first };
    }
    let nodes = series.nodes.clone().take(MOST_NODES_SEARCHED).map(|index| turn.node(index));
    let mut subjects: Vec<&str> = Vec::new();
    for call in nodes.filter(|node| node.kind() == Kind::Tool) {
        let Some(mut subject) = call.get().preview(Field::Input) else { continue };
        if series.kind == SeriesKind::Reads {
            subject = subject.rsplit(['/', '\\']).next().unwrap_or(subject);
        }
        if subjects.len() < MOST_NAMED && !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }
    if subjects.is_empty() {
        return Label { name, ..first };
    }
    Label::quoting(&name, &subjects.join(", "))
}

/// `wait, list ×6`, with what each of the two polls is about.
fn alternating(polls: [NodeRef<'_>; 2], series: &Series, session: &Session) -> Label {
    let joined = |parts: [String; 2]| {
        let mut parts = Vec::from(parts);
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        parts.join(", ")
    };
    let name = format!("{} ×{}", joined(polls.map(short_name)), series.calls);
    Label::quoting(&name, &joined(polls.map(|poll| short(poll, session).marked_text())))
}

fn quoted(call: NodeRef<'_>) -> Label {
    let name = match call.name() {
        "" => "tool",
        name => name.strip_prefix("mcp__").unwrap_or(name),
    };
    Label::of_field(name, call, Field::Input).unwrap_or(Label::quoting(name, ""))
}

/// The session's folder, with a slash at its end.
fn folder(session: &Session) -> Option<String> {
    let cwd = session.about.cwd.get()?.trim_end_matches('/');
    if cwd.is_empty() { None } else { Some(format!("{cwd}/")) }
}
