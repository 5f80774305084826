//! The words for a node, an event or a session, the same on screen and in plain text. All of them
//! are cleaned.

mod call;
mod command;
mod event;
mod gist;
pub mod output;
mod prompt;

use std::sync::LazyLock;

use regex::Regex;
use spanwatch_model::{Author, Content, Field, Kind, NodeRef, Note, Session, Status, WaitReason};

pub use self::call::{running, series, short_name, verbatim};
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
    /// The text is only the start of what it quotes.
    pub is_cut: bool,
}

impl Label {
    fn quoting(name: &str, text: &str) -> Label {
        Label { name: text::line(name), text: text::line(text), is_remark: false, is_cut: false }
    }

    fn remarking(name: &str, text: &str) -> Label {
        Label { is_remark: true, ..Label::quoting(name, text) }
    }

    fn of_piece(name: &str, piece: &Content) -> Label {
        let label = match piece.field() {
            Field::Output | Field::Error => Label::quoting(name, &without_rules(piece.preview())),
            _ => Label::quoting(name, piece.preview()),
        };
        Label { is_cut: piece.is_preview_cut(), ..label }
    }

    /// A field's first words, or that it is withheld.
    fn of_field(name: &str, node: NodeRef<'_>, field: Field) -> Option<Label> {
        if let Some(piece) = node.previewed(field) {
            return Some(Label::of_piece(name, piece));
        }
        let (_, pieces) = node.content(field)?;
        let withheld = pieces.iter().find(|piece| piece.is_withheld())?;
        let what = if node.author() == Some(Author::Agent) { "message" } else { field_name(field) };
        let mut remark = format!("{what} withheld");
        if let Some(size) = withheld.size() {
            remark += &format!(", {}", figures::bytes(size.get().into()));
        }
        Some(Label::remarking(name, &remark))
    }

    /// The text, ending in `…` if it is cut.
    pub fn marked_text(&self) -> String {
        if self.is_cut { format!("{}…", self.text) } else { self.text.clone() }
    }

    pub fn plain(&self) -> String {
        format!("{} {}", self.name, self.marked_text()).trim().to_owned()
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
        Kind::Subagent => subagent(node),
        Kind::Other if name.is_empty() => Label::remarking("", "span that has not arrived"),
        Kind::Other => step(node),
    }
}

/// One whose own records are missing has the task that its call gave it.
fn subagent(node: NodeRef<'_>) -> Label {
    let name = if node.name().is_empty() { "subagent" } else { node.name() };
    if let Some(task) = node.entity().note(Note::Task) {
        return Label::quoting(name, task);
    }
    if let Some(task) = node.continued_prompt() {
        return Label::quoting(name, task);
    }
    let given = || node.call()?.get().previewed(Field::Input);
    match node.get().previewed(Field::Prompt).or_else(given) {
        Some(task) => Label::of_piece(name, task),
        None => Label::quoting(name, ""),
    }
}

/// An application's span goes by its category, if it has one.
fn step(node: NodeRef<'_>) -> Label {
    if let Some(category) = node.entity().note(Note::Category) {
        let mut label = match (node.entity().note(Note::Task), node.previewed(Field::Input)) {
            (Some(subject), _) => Label::quoting(category, subject),
            (None, Some(input)) => Label::of_piece(category, input),
            (None, None) => Label::quoting(category, without_category(node.name(), category)),
        };
        label.text = label.text.replace("https://", "").replace("http://", "");
        return label;
    }
    if let Some(context) = node.entity().note(Note::Context) {
        return Label::quoting(node.name(), context);
    }
    let fields = [Field::Error, Field::Input, Field::Output, Field::Reply, Field::Thinking];
    match fields.into_iter().find_map(|field| node.get().previewed(field)) {
        Some(said) => Label::of_piece(node.name(), said),
        None => Label::quoting(node.name(), ""),
    }
}

/// Beside `embed`, the name `embeddings bge-small` needs only its second word.
fn without_category<'a>(name: &'a str, category: &str) -> &'a str {
    match name.split_once([' ', '.']) {
        Some((first, rest)) if first.starts_with(category) => rest,
        _ => name,
    }
}

/// A line of Markdown without the marks that only style it, and the targets of its links. It may
/// have been cut inside a link.
pub fn prose(markdown: &str) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\B\[([^\[\]]+)\]\([^\s)…]*(?:\)|(…)?$)").expect("the pattern is valid")
    });
    let line = text::line(markdown).replace("**", "").replace('`', "");
    let line = LINK.replace_all(&line, "$1$2");
    let words = line.split(' ').filter(|word| !matches!(*word, "" | "#" | "##" | "###" | "####"));
    words.collect::<Vec<_>>().join(" ")
}

/// The first words of a reply or an error, ending in `…` if there are more.
pub fn opening(piece: &Content) -> String {
    let label = Label::of_piece("", piece);
    Label { text: prose(&label.text), ..label }.marked_text()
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
    if node.status() == Status::Failed {
        return Label::remarking("llm", "failed, with no reason recorded");
    }
    match node.previewed(Field::Thinking) {
        Some(thought) => Label { is_remark: true, ..Label::of_piece("llm", thought) },
        None => Label::remarking("llm", node.name()),
    }
}

/// A session's title, or else what tells it from others.
pub fn session(session: &Session) -> String {
    titled(session.title().unwrap_or_default(), session)
}

/// As [`session`], with this in place of its own title.
pub fn titled(title: &str, session: &Session) -> String {
    const LONGEST: usize = 48;
    let names = [
        prose(title),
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
