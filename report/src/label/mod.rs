//! The words for a node, an event or a session, the same on screen and in plain text. All of them
//! are cleaned.

mod call;
mod command;
mod event;
mod gist;
pub mod output;
mod prompt;

use spanwatch_model::{Field, Kind, NodeRef, Note, Session, WaitReason};

pub use self::call::{series, short_name, verbatim};
pub use self::event::event;
pub use self::gist::{Gist, last_reply};
use self::prompt::wait_outcome;
pub use self::prompt::{answer, prompt, unmarked_wait};
use crate::{figures, text};

/// Who or what, and the few words that tell it from its neighbours.
pub struct Label {
    pub name: String,
    pub text: String,
    /// The text describes something, as opposed to quoting it.
    pub is_remark: bool,
}

impl Label {
    fn quoting(name: &str, text: &str) -> Label {
        Label { name: text::line(name), text: text::line(text), is_remark: false }
    }

    fn remarking(name: &str, text: &str) -> Label {
        Label { is_remark: true, ..Label::quoting(name, text) }
    }

    /// A field's first words, or that it is withheld.
    fn of_field(name: &str, node: NodeRef<'_>, field: Field) -> Option<Label> {
        if let Some(preview) = node.preview(field) {
            return Some(match field {
                Field::Output | Field::Error => Label::quoting(name, &without_rules(preview)),
                _ => Label::quoting(name, preview),
            });
        }
        let (_, pieces) = node.content(field)?;
        let withheld = pieces.iter().find(|piece| piece.is_withheld())?;
        let mut remark = format!("{} withheld", field_name(field));
        if let Some(size) = withheld.size() {
            remark += &format!(", {}", figures::bytes(size.get().into()));
        }
        Some(Label::remarking(name, &remark))
    }

    pub fn plain(&self) -> String {
        format!("{} {}", self.name, self.text).trim().to_owned()
    }
}

/// Test runners open with lines such as `=====`, which would fill a row.
fn without_rules(text: &str) -> String {
    let is_rule =
        |word: &str| word.len() > 7 && word.chars().all(|letter| "=-_*#─━".contains(letter));
    text.split_whitespace().filter(|word| !is_rule(word)).collect::<Vec<_>>().join(" ")
}

pub fn field_name(field: Field) -> &'static str {
    match field {
        Field::Input => "input",
        Field::Output => "output",
        other => other.name(),
    }
}

pub fn node(node: NodeRef<'_>, session: &Session) -> Label {
    let name = node.name();
    match node.kind() {
        Kind::Turn if node.provenance().is_continued => {
            Label::quoting("", node.continued_prompt().unwrap_or(name))
        }
        Kind::Turn | Kind::Prompt => {
            Label::of_field("", node, Field::Prompt).unwrap_or_else(|| match name {
                "" if node.is_open() => Label::remarking("", "turn in progress"),
                "" => Label::remarking("", "turn whose start was not seen"),
                name => Label::quoting("", name),
            })
        }
        Kind::Request => request(node),
        Kind::Tool => call::short(node, session),
        Kind::Wait if node.wait_reason() == Some(WaitReason::Breakpoint) => {
            Label::remarking("breakpoint", &wait_outcome(node))
        }
        Kind::Wait => Label::remarking("blocked on user", &wait_outcome(node)),
        Kind::Execution => Label::quoting("execution", ""),
        Kind::Subagent => {
            let task =
                node.entity().note(Note::Task).or(node.preview(Field::Prompt)).unwrap_or_default();
            Label::quoting(if name.is_empty() { "subagent" } else { name }, task)
        }
        Kind::Other if name.is_empty() => Label::remarking("", "span that has not arrived"),
        Kind::Other => step(node),
    }
}

/// An application's span goes by its category, if it has one.
fn step(node: NodeRef<'_>) -> Label {
    if let Some(category) = node.entity().note(Note::Category) {
        let subject = node.entity().note(Note::Task).or(node.preview(Field::Input));
        let subject = subject.unwrap_or(node.name());
        return Label::quoting(category, &subject.replace("https://", "").replace("http://", ""));
    }
    let fields = [Field::Error, Field::Input, Field::Output, Field::Reply, Field::Thinking];
    let said = fields.into_iter().find_map(|field| node.preview(field));
    Label::quoting(node.name(), node.entity().note(Note::Context).or(said).unwrap_or_default())
}

/// A line of Markdown without the marks that only style it.
pub fn prose(markdown: &str) -> String {
    let line = text::line(markdown).replace("**", "").replace('`', "");
    let words = line.split(' ').filter(|word| !matches!(*word, "#" | "##" | "###" | "####"));
    words.collect::<Vec<_>>().join(" ")
}

fn request(node: NodeRef<'_>) -> Label {
    if node.is_side_call() {
        let purpose = node.entity().note(Note::Purpose).unwrap_or(node.name());
        return Label::remarking("llm", &format!("side call: {purpose}"));
    }
    for field in [Field::Error, Field::Reply] {
        if let Some(label) = Label::of_field("llm", node, field) {
            return label;
        }
    }
    Label::remarking("llm", node.preview(Field::Thinking).unwrap_or(node.name()))
}

/// A session's title, or else what tells it from others.
pub fn session(session: &Session) -> String {
    titled(session.title().unwrap_or_default(), session)
}

/// As [`session`], with this in place of its own title.
pub fn titled(title: &str, session: &Session) -> String {
    const LONGEST: usize = 48;
    let names = [
        text::line(title),
        folder(session.about.cwd.get().unwrap_or_default()),
        text::line(session.about.agent.get().unwrap_or_default()),
    ];
    match names.into_iter().find(|name| !name.is_empty()) {
        Some(name) => text::fit(&name, LONGEST).into_owned(),
        None => text::line(text::start_within(&session.id(), 8)),
    }
}

/// The last part of a path.
pub fn folder(path: &str) -> String {
    text::line(path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or_default())
}
