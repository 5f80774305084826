//! What there is to show of a call or another step, in whichever format.

use spanwatch_model::tool_input::{
    Argument, ArgumentValue, LineCounts, List, Operation, PatchLine, Progress, Replacement,
    ToolInput,
};
use spanwatch_model::{Field, Kind, NodeRef, Note, Session, Status, Time, Totals};

use super::conversation::{is_in_conversation, is_report};
use super::texts::{CONTENT, Passage, Texts};
use crate::difference::{self, DiffLine};
use crate::{figures, finding, label, text};

const HEADLINE_CELLS: usize = 160;

pub(super) struct Step<'a> {
    node: NodeRef<'a>,
    texts: &'a Texts<'a>,
    /// For a call.
    input: Option<ToolInput>,
}

/// All text in it is masked and cleaned.
pub(super) enum Part {
    Argument {
        name: String,
        value: String,
    },
    Command(String),
    Diff(Vec<DiffLine>),
    /// The new contents of a file.
    Written(String),
    Field(Field, Passage),
}

impl<'a> Step<'a> {
    pub fn new(node: NodeRef<'a>, texts: &'a Texts<'a>) -> Step<'a> {
        Step { node, texts, input: texts.tool_input(node) }
    }

    /// The few words that tell it from its neighbours. They are cut from the masked text, since a
    /// preview can end inside a secret.
    pub fn headline(&self, session: &Session) -> String {
        let whole = match &self.input {
            Some(input) => self.subject(input, session),
            None => self.opening_words().unwrap_or_default(),
        };
        let start = &whole[..whole.floor_char_boundary(8 * HEADLINE_CELLS)];
        text::fit(&text::line(start), HEADLINE_CELLS).into_owned()
    }

    /// The lines that it added and removed, if its input shows them.
    pub fn line_counts(&self) -> Option<LineCounts> {
        let files = &self.input.as_ref()?.changed_files;
        if files.is_empty() || self.node.status() != Status::Completed {
            return None;
        }
        files.iter().map(difference::line_counts).sum()
    }

    /// Its input and its texts, apart from those that are messages of the conversation.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        if let Some(input) = &self.input {
            add_input(input, &mut parts);
        }
        for field in CONTENT {
            let is_shown_elsewhere = match field {
                Field::Prompt if is_report(self.node) => false,
                // A call that starts a subagent has the task in its input too.
                Field::Prompt => matches!(self.node.kind(), Kind::Tool | Kind::Turn | Kind::Prompt),
                Field::Reply => is_in_conversation(self.node) || self.node.kind() == Kind::Turn,
                Field::Input => self.input.is_some(),
                // Most providers keep it back, so its absence is no news.
                Field::Thinking => self.node.preview(field).is_none(),
                _ => false,
            };
            if !is_shown_elsewhere && let Some(passage) = self.texts.passage(self.node, field) {
                parts.push(Part::Field(field, passage));
            }
        }
        parts
    }

    fn subject(&self, input: &ToolInput, session: &Session) -> String {
        let relative = |path: &str| relative_path(path, session, self.texts);
        if !input.changed_files.is_empty() {
            let paths: Vec<String> =
                input.changed_files.iter().map(|file| relative(&file.path)).collect();
            return paths.join(", ");
        }
        let path = input.path.as_deref().map(relative);
        let words: Vec<String> = input.arguments.iter().filter_map(first_words).collect();
        match (&input.operation, path) {
            (Operation::Shell { command: text, .. } | Operation::Text(text), _) => text.clone(),
            (Operation::Plan(plan), _) => plan.clone(),
            (Operation::Delegate { task }, _) => words.first().unwrap_or(task).clone(),
            (Operation::Read, Some(path)) => path,
            (_, path) => words.into_iter().chain(path).collect::<Vec<_>>().join(" · "),
        }
    }

    fn opening_words(&self) -> Option<String> {
        for note in [Note::Task, Note::Context, Note::Purpose] {
            if let Some(words) = self.texts.line(self.node.entity().note(note)) {
                return Some(words);
            }
        }
        let fields = [Field::Error, Field::Thinking, Field::Prompt, Field::Input, Field::Reply];
        let field = fields.into_iter().find(|&field| self.node.preview(field).is_some())?;
        if is_report(self.node) {
            return self.texts.preview(self.node, field);
        }
        self.texts.field(self.node, field)
    }
}

/// A masked path, from the session's folder if it lies there.
pub(super) fn relative_path(path: &str, session: &Session, texts: &Texts<'_>) -> String {
    let folder = texts.line(session.about.cwd.get()).unwrap_or_default();
    match path.strip_prefix(&folder).and_then(|rest| rest.strip_prefix('/')) {
        Some(rest) if !folder.is_empty() => text::line(rest),
        _ => text::line(path),
    }
}

/// How it went, how long it took and what it cost.
pub(super) fn measures(node: NodeRef<'_>, now: Time) -> Vec<String> {
    let spent = match node.kind() {
        Kind::Turn | Kind::Subagent => node.totals(),
        _ => node.spent(),
    };
    measures_with(node, spent, now)
}

fn measures_with(node: NodeRef<'_>, spent: Totals, now: Time) -> Vec<String> {
    let mut measures = vec![node.status().name().to_owned()];
    if node.is_copy() {
        measures.push("copied from another session".to_owned());
    }
    let took = node.duration(now);
    if took.is_known() {
        measures.push(figures::took(took));
    }
    measures.extend(label::unmarked_wait(node, now).map(str::to_owned));
    if spent.tokens.total().is_some() {
        measures.push(format!("{} tokens", figures::all_tokens(&spent)));
        measures.push(figures::cost(&spent));
    }
    if node.gap(Field::Input).is_some() && node.preview(Field::Input).is_some() {
        measures.push("input cut short by the agent".to_owned());
    }
    measures
}

/// The same for the turn at a position, with where its time went.
pub(super) fn turn_measures(session: &Session, position: usize, now: Time) -> Vec<String> {
    let turn = &session.turns[position];
    let mut measures = measures_with(turn.root(), session.turn_totals(turn), now);
    if session.is_abandoned(position) {
        measures.insert(1, "abandoned".to_owned());
    }
    let shares = finding::shares(&turn.time_split(now));
    if !shares.is_empty() {
        measures.push(shares);
    }
    measures
}

fn first_words(argument: &Argument) -> Option<String> {
    match (&argument.list, &argument.value) {
        (Some(List::Questions { questions, .. }), _) => Some(questions.first()?.text.clone()),
        (Some(List::Tasks { tasks, .. }), _) => Some(figures::plural(tasks.len() as u64, "task")),
        (_, ArgumentValue::Text(text)) => Some(text.clone()),
        (_, ArgumentValue::Json { .. }) => None,
    }
}

fn add_input(input: &ToolInput, parts: &mut Vec<Part>) {
    if let Some(path) = &input.path {
        parts.push(named("path", path));
    }
    match &input.operation {
        Operation::Shell { command, .. } => parts.push(Part::Command(text::block(command))),
        Operation::Edit(edit) => parts.push(replaced(edit)),
        Operation::Patch(patch) => parts.push(Part::Diff(difference::of_patch(patch))),
        Operation::Write { content } => parts.push(Part::Written(text::block(content))),
        Operation::Delegate { task } => parts.push(named("task", task)),
        Operation::Plan(plan) => parts.push(named("plan", plan)),
        Operation::Text(text) => parts.push(named("input", text)),
        // The path and the other arguments say it all.
        Operation::Read
        | Operation::Search
        | Operation::Tasks
        | Operation::Question
        | Operation::Other => {}
    }
    for Argument { name, value, list, .. } in &input.arguments {
        match (list, value) {
            (Some(List::Edits { edits, .. }), _) => parts.extend(edits.iter().map(replaced)),
            (Some(List::Tasks { tasks, .. }), _) if input.operation == Operation::Tasks => {
                let lines: Vec<String> = tasks
                    .iter()
                    .map(|task| format!("{} {}", mark(task.progress), task.text))
                    .collect();
                parts.push(named(name, &lines.join("\n")));
            }
            (_, ArgumentValue::Text(text)) => parts.push(named(name, text)),
            (_, ArgumentValue::Json { indented, .. }) => parts.push(named(name, indented)),
        }
    }
}

fn replaced(edit: &Replacement) -> Part {
    let lines = difference::between(&edit.old, &edit.new);
    if lines.is_empty() {
        // Two secrets look alike once they are masked.
        let unchanged = text::block(&edit.new);
        return Part::Diff(
            unchanged.lines().map(|line| DiffLine::plain(PatchLine::Context, line)).collect(),
        );
    }
    Part::Diff(lines)
}

fn named(name: &str, value: &str) -> Part {
    Part::Argument { name: text::line(name), value: text::block(value) }
}

fn mark(progress: Progress) -> &'static str {
    match progress {
        Progress::Done => "☑",
        Progress::Started => "▶",
        Progress::Pending => "☐",
    }
}
