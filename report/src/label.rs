//! The words for a node, an event or a session, the same on screen and in plain text. All of them
//! are cleaned.

use spanwatch_model::{
    Author, Event, EventKind, Field, Kind, NodeRef, Note, PromptKind, Session, Status, Time,
    UnmarkedWait, WaitReason,
};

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
        Kind::Turn | Kind::Prompt => {
            Label::of_field("", node, Field::Prompt).unwrap_or_else(|| match name {
                "" if node.is_open() => Label::remarking("", "turn in progress"),
                "" => Label::remarking("", "turn whose start was not seen"),
                name => Label::quoting("", name),
            })
        }
        Kind::Request => request(node),
        Kind::Tool => call(node, session),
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
        Kind::Other => {
            let fields = [Field::Error, Field::Input, Field::Output, Field::Reply, Field::Thinking];
            let said = fields.into_iter().find_map(|field| node.preview(field));
            Label::quoting(name, node.entity().note(Note::Context).or(said).unwrap_or_default())
        }
    }
}

fn call(node: NodeRef<'_>, session: &Session) -> Label {
    let name = match node.name() {
        "" => "tool",
        name => name.strip_prefix("mcp__").unwrap_or(name),
    };
    let mut label = Label::of_field(name, node, Field::Input).unwrap_or(Label::quoting(name, ""));
    if let Some(cwd) = session.about.cwd.get()
        && cwd.len() > 1
        && let Some(relative) = label.text.strip_prefix(&format!("{cwd}/"))
    {
        label.text = relative.to_owned();
    }
    label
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

fn wait_outcome(wait: NodeRef<'_>) -> String {
    match (wait.human_prompt(), wait.status()) {
        (Some(_), Status::Waiting) => String::new(),
        (Some(_), _) => wait.answer().to_owned(),
        (None, Status::Rejected) => "not asked: refused by a rule".to_owned(),
        (None, _) => "not asked".to_owned(),
    }
}

/// What a human prompt is about. It never names a call that is not known to be the one.
pub fn prompt(wait: NodeRef<'_>, session: &Session) -> Label {
    let own = wait.preview(Field::Prompt).or(wait.preview(Field::Input));
    let kind = match wait.human_prompt() {
        Some(PromptKind::Question) => "question",
        Some(PromptKind::SignIn) => "sign in",
        Some(PromptKind::Dialog) => {
            return Label::remarking("dialog", "a notice or a menu in the agent's terminal");
        }
        _ => "permission",
    };
    match (wait.call(), own) {
        (Some(call), None) => node(call, session),
        (Some(call), Some(_)) if kind == "permission" && call.preview(Field::Input).is_some() => {
            node(call, session)
        }
        (_, Some(own)) => Label::quoting(kind, own),
        (None, None) => {
            let name = if wait.name().is_empty() { kind } else { wait.name() };
            let remark = if wait.is_open() {
                "the agent has not written down what it is asking; see its terminal"
            } else {
                "the agent did not write down what it asked"
            };
            Label::remarking(name, remark)
        }
    }
}

pub fn event(node: NodeRef<'_>, event: Event, session: &Session) -> Label {
    let own = self::node(node, session);
    let speaker = match node.kind() {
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
            Label { is_remark: asked.is_remark, ..Label::quoting("asks", &asked.plain()) }
        }
        EventKind::Answered if node.status() == Status::Unfinished => {
            Label::remarking("nobody", "answered")
        }
        EventKind::Answered => Label::quoting("you", &answer(node, event.at)),
        EventKind::Ended => ending(speaker, node),
    }
}

/// `approved after 3.2s`.
pub fn answer(wait: NodeRef<'_>, now: Time) -> String {
    let waited = wait.duration(now);
    if waited.is_known() {
        format!("{} after {}", wait.answer(), figures::took(waited))
    } else {
        wait.answer().to_owned()
    }
}

/// What to say beside the duration of a call that may have spent it waiting for a person.
pub fn unmarked_wait(call: NodeRef<'_>, now: Time) -> Option<&'static str> {
    Some(match call.unmarked_wait(now)? {
        UnmarkedWait::Possible => "may include a wait for you",
        UnmarkedWait::Probable => "probably waiting for you",
    })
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

/// A session's folder, or else what tells it from others.
pub fn session(session: &Session) -> String {
    let folder = session
        .about
        .cwd
        .get()
        .and_then(|cwd| cwd.trim_end_matches('/').rsplit(['/', '\\']).next());
    let name = folder.filter(|folder| !folder.is_empty()).or(session.about.agent.get());
    text::line(name.unwrap_or(text::start_within(&session.id(), 8)))
}
