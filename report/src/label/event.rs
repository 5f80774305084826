//! The words for an event, in a stream that is printed.

use spanwatch_model::{Author, Event, EventKind, Field, Kind, NodeRef, Session, Status};

use super::{Label, answer, call, prompt};

pub fn event(node: NodeRef<'_>, event: Event, session: &Session) -> Label {
    let own = match node.kind() {
        Kind::Tool => call::verbatim(node, session),
        _ => super::node(node, session),
    };
    let speaker = match node.kind() {
        Kind::Turn if event.kind == EventKind::Ended => "turn",
        Kind::Turn | Kind::Prompt if node.author() == Some(Author::Agent) => "report",
        Kind::Turn | Kind::Prompt if event.kind == EventKind::Prompt => "you",
        Kind::Turn => "turn",
        _ => &own.name,
    };
    let said = |name, field| Label::of_field(name, node, field).unwrap_or(Label::quoting(name, ""));
    match event.kind {
        EventKind::Prompt | EventKind::Started => Label { name: speaker.to_owned(), ..own },
        EventKind::Thinking => Label { is_remark: true, ..said("thinks", Field::Thinking) },
        EventKind::Reply if node.is_side_call() => own,
        EventKind::Reply => said("llm", Field::Reply),
        EventKind::Asked => {
            let asked = prompt(node, session);
            let text = format!("{} {}", asked.name, asked.text).trim().to_owned();
            Label { name: "asks".to_owned(), text, ..asked }
        }
        EventKind::Answered if node.status() == Status::Unfinished => {
            Label::remarking("nobody", "answered")
        }
        EventKind::Answered => Label::quoting("you", &answer(node, event.at)),
        EventKind::Ended => ending(speaker, node),
    }
}

fn ending(speaker: &str, node: NodeRef<'_>) -> Label {
    let status = node.status();
    let result = match status {
        Status::Rejected => None,
        _ => node.preview(Field::Output).or(node.preview(Field::Error)),
    };
    let label = Label::quoting(speaker, result.unwrap_or(status.name()));
    Label { is_remark: status == Status::Completed, ..label }
}
