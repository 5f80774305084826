//! What a node's row says, in the tree and among the events alike: what it did, and what came of it.

use std::ops::Add;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::tool_input::LineCounts;
use spanwatch_model::{
    Author, Field, Kind, NodeRef, Note, Session, Status, Time, ToolClass, UnmarkedWait, WaitReason,
};
use spanwatch_report::label::{self, Gist, Label};
use spanwatch_report::{figures, text};

use crate::{Context, Theme, paint, styles};

/// One that would be cut to fewer cells than this is left out.
const SHORTEST_RESULT: usize = 24;
/// An error or an answer is worth a shorter piece.
const SHORTEST_TELLING: usize = 10;
const LONGEST_NAME: usize = 10;
const MOST_COUNTED: usize = 100;
const SEPARATOR: &str = " · ";

/// A row's parts, from left to right. When room is short, the subject and the result give way.
pub struct Words {
    pub lead: Vec<Span<'static>>,
    name: Span<'static>,
    /// What stands in for the name when the row is full.
    short_name: Option<&'static str>,
    pub marks: Vec<Span<'static>>,
    pub subject: Span<'static>,
    cut: Cut,
    notes: Vec<Span<'static>>,
    result: Option<Outcome>,
}

/// Which end of a subject is lost.
#[derive(Clone, Copy)]
enum Cut {
    End,
    /// The end of a path says most.
    Start,
}

enum Outcome {
    Result(String),
    /// A subagent's.
    Answer(String),
    Error(String),
}

impl Words {
    /// A label and no more.
    pub fn of_label(label: &Label, node: NodeRef<'_>, theme: &Theme) -> Words {
        let mut name = Span::default();
        if !label.name.is_empty() {
            let is_categorised = node.entity().note(Note::Category).is_some();
            let style = match node.kind() {
                Kind::Turn | Kind::Prompt => theme.muted,
                Kind::Other if is_categorised => theme.step,
                _ => styles::name_style(node, theme),
            };
            name = Span::styled(format!("{} ", label.name), style);
        }
        let [gap, mut subject] = styles::text_spans(label, node, theme);
        if matches!(node.author(), Some(Author::Person | Author::Agent)) {
            subject.content = label::prose(&subject.content).into();
        }
        let has_task = node.kind() == Kind::Subagent && !label.text.is_empty();
        let short_name = (has_task && name.width() > LONGEST_NAME).then_some("Agent ");
        Words {
            lead: Vec::new(),
            name,
            short_name,
            marks: vec![gap],
            subject,
            cut: Cut::End,
            notes: Vec::new(),
            result: None,
        }
    }

    pub fn of(
        node: NodeRef<'_>,
        gist: Option<&Gist>,
        session: &Session,
        cx: &Context<'_>,
    ) -> Words {
        let mut words = Words::of_whole(node, gist, session, cx);
        if node.is_later_leg() {
            words.lead.push(Span::styled("continued: ", cx.theme.muted));
        } else if node.is_leg() {
            words.note("first part".to_owned(), cx.theme.muted, cx.theme);
        }
        if node.is_leg() {
            words.add_totals(node, cx.theme);
        }
        words
    }

    /// A leg speaks for its whole subagent here, so its own figures are left out.
    pub fn of_whole(
        node: NodeRef<'_>,
        gist: Option<&Gist>,
        session: &Session,
        cx: &Context<'_>,
    ) -> Words {
        // Whoever is asked about a call must see all of its command, and not what is said of it.
        let is_asked_about = node.kind() == Kind::Tool && node.status() == Status::Waiting;
        let mut label = if is_asked_about {
            label::verbatim(node, session)
        } else {
            label::node(node, session)
        };
        if node.kind() == Kind::Tool {
            label.name = label::short_name(node);
        } else if node.kind() == Kind::Request && !node.is_problem() {
            label.text = several_calls(node).unwrap_or_else(|| label::prose(&label.text));
        } else if only_passes_input_on(node) {
            label = Label { text: String::new(), is_cut: false, ..label };
        }
        let mut words = Words::of_label(&label, node, cx.theme);
        // Most things go well, so only the rest has a mark.
        if node.status() != Status::Completed {
            let (glyph, style) = cx.theme.status(node.status());
            words.lead.insert(0, Span::styled(format!("{glyph} "), style));
        }
        if let Some(gist) =
            gist.filter(|_| !is_asked_about || node.class() != Some(ToolClass::Shell))
        {
            words.add_gist(gist, node, cx.theme);
        }
        match node.kind() {
            Kind::Tool => words.add_call(node, cx),
            Kind::Subagent if !node.is_leg() => words.add_totals(node, cx.theme),
            _ => {}
        }
        words
    }

    pub fn note(&mut self, note: String, style: Style, theme: &Theme) {
        self.notes.extend([Span::styled(SEPARATOR, theme.muted), Span::styled(note, style)]);
    }

    /// What the user or a rule said to a call.
    pub fn add_answers(&mut self, call: NodeRef<'_>, cx: &Context<'_>) {
        let theme = cx.theme;
        if let Some(note) = settled_prompts(call, cx.now) {
            self.note(note, theme.waiting, theme);
        } else if call.status() == Status::Rejected {
            self.note("refused".to_owned(), theme.error, theme);
        }
    }

    pub fn fit(mut self, cells: usize, theme: &Theme) -> Line<'static> {
        if let Some(short) = self.short_name.filter(|_| self.width() > cells) {
            self.name.content = short.into();
        }
        let room = cells.saturating_sub(self.fixed_width());
        // In percent: what the subject keeps of the room, however long the result.
        let (result, style, share, shortest) = match self.result {
            Some(Outcome::Error(error)) => (error, theme.error, 40, SHORTEST_TELLING),
            Some(Outcome::Result(result)) => (result, theme.muted, 70, SHORTEST_RESULT),
            Some(Outcome::Answer(answer)) => (answer, theme.muted, 60, SHORTEST_TELLING),
            None => (String::new(), theme.muted, 100, 0),
        };
        let is_first = self.subject.width() == 0 && self.notes.is_empty();
        let separator = if is_first { "" } else { SEPARATOR };
        let wanted = text::width(&result) + text::width(separator);
        let kept = self.subject.width().min(room * share / 100);
        let mut for_result = wanted.min(room - kept);
        if result.is_empty() || for_result < wanted.min(shortest) {
            for_result = 0;
        }

        let subject = match self.cut {
            Cut::End => text::fit(&self.subject.content, room - for_result).into_owned(),
            Cut::Start => fit_path(&self.subject.content, room - for_result),
        };
        let left = room.saturating_sub(text::width(&subject) + text::width(separator));
        let mut line = Line::from(self.lead);
        line.push_span(self.name);
        line.extend(self.marks);
        line.push_span(Span::styled(subject, self.subject.style));
        line.extend(self.notes);
        if for_result > 0 {
            line.push_span(Span::styled(separator, theme.muted));
            line.push_span(Span::styled(text::fit(&result, left).into_owned(), style));
        }
        paint::fit(line, cells)
    }

    fn width(&self) -> usize {
        let result = match &self.result {
            Some(Outcome::Result(text) | Outcome::Answer(text) | Outcome::Error(text)) => {
                text::width(SEPARATOR) + text::width(text)
            }
            None => 0,
        };
        self.fixed_width() + self.subject.width() + result
    }

    fn fixed_width(&self) -> usize {
        let spans = self.lead.iter().chain([&self.name]).chain(&self.marks).chain(&self.notes);
        spans.map(Span::width).sum()
    }

    fn add_gist(&mut self, gist: &Gist, node: NodeRef<'_>, theme: &Theme) {
        if let Some(subject) = gist.description.as_ref().or(gist.subject.as_ref()) {
            self.subject.content = subject.clone().into();
        }
        if let Some(LineCounts { added, removed }) = gist.lines {
            if added > 0 {
                self.notes.push(Span::styled(format!(" +{added}"), theme.added));
            }
            if removed > 0 {
                self.notes.push(Span::styled(format!(" −{removed}"), theme.removed));
            }
        }
        let Some(result) = gist.result.clone() else { return };
        // A handoff's result only names the agent again.
        if node.kind() == Kind::Other && self.subject.content.ends_with(&format!(" {result}")) {
            return;
        }
        if node.status() != Status::Failed {
            // Such as `Launching skill: review`, beside `review`.
            if result.ends_with(&format!(": {}", self.subject.content)) {
                return;
            }
            self.result = Some(match node.kind() {
                Kind::Subagent => Outcome::Answer(result),
                _ => Outcome::Result(result),
            });
            return;
        }
        // The label of a request or a step is the start of the same error.
        let is_labelled_by_error = matches!(node.kind(), Kind::Request | Kind::Other)
            && node.preview(Field::Error).is_some()
            && node.entity().note(Note::Category).is_none();
        if is_labelled_by_error {
            self.subject = Span::default();
        }
        self.result = Some(Outcome::Error(result));
    }

    fn add_call(&mut self, call: NodeRef<'_>, cx: &Context<'_>) {
        use ToolClass::{FileEdit, FileRead, FileWrite};
        let theme = cx.theme;
        if matches!(call.class(), Some(FileRead | FileEdit | FileWrite)) {
            self.subject.content = cx.settings.shorten(&self.subject.content).into();
            if !self.subject.content.contains(", ") {
                self.cut = Cut::Start;
            }
        }
        if call.entity().note(Note::EditedFrom).is_some() {
            self.note("edited".to_owned(), theme.waiting, theme);
        }
        self.add_answers(call, cx);
        if call.end().and_then(|end| call.unmarked_wait(end)) == Some(UnmarkedWait::Probable) {
            self.note("≈ waited".to_owned(), theme.waiting, theme);
        }
    }

    fn add_totals(&mut self, subagent: NodeRef<'_>, theme: &Theme) {
        let Some(totals) = subagent.subagent_totals() else { return };
        if totals.failed_calls > 0 {
            self.note(format!("✗ {}", totals.failed_calls), theme.error, theme);
        }
        if totals.cost().is_known() {
            self.note(figures::cost(totals), theme.muted, theme);
        }
    }
}

/// `asked 1m35s` for a call's prompts that are over, or else how the first went that got no yes.
fn settled_prompts(call: NodeRef<'_>, now: Time) -> Option<String> {
    // They come before the work that the call does.
    let parts =
        call.children().take_while(|part| matches!(part.kind(), Kind::Wait | Kind::Execution));
    let waits: Vec<NodeRef<'_>> =
        parts.filter(|part| part.human_prompt().is_some() && !part.is_open()).collect();
    let waited = waits.iter().map(|wait| wait.duration(now)).reduce(Add::add)?;
    let word = match waits.iter().find(|wait| wait.status() != Status::Completed) {
        Some(wait) if wait.wait_reason() == Some(WaitReason::Breakpoint) => {
            format!("breakpoint {}", wait.answer())
        }
        Some(wait) => wait.answer().to_owned(),
        None => "asked".to_owned(),
    };
    Some(if waited.is_known() { format!("{word} {}", figures::took(waited)) } else { word })
}

/// Whether it is a framework's step whose input the row above it has already.
fn only_passes_input_on(step: NodeRef<'_>) -> bool {
    let is_plain = step.kind() == Kind::Other && step.entity().note(Note::Category).is_none();
    let Some(parent) = step.parent().filter(|_| is_plain && !step.is_problem()) else {
        return false;
    };
    let given = parent.preview(Field::Prompt).or(parent.preview(Field::Input));
    given.is_some() && given == step.preview(Field::Input)
}

/// `3 calls`, for a request that has no words of its own.
fn several_calls(request: NodeRef<'_>) -> Option<String> {
    if !request.is_silent_request() || request.preview(Field::Thinking).is_some() {
        return None;
    }
    let calls = request.children().take(MOST_COUNTED).filter(|child| child.kind() == Kind::Tool);
    match calls.count() {
        0 | 1 => None,
        MOST_COUNTED => Some(format!("≥{MOST_COUNTED} calls")),
        count => Some(format!("{count} calls")),
    }
}

/// Drops whole folders from the start, and then the end of the file's name.
fn fit_path(path: &str, cells: usize) -> String {
    let fitted = text::fit_end(path, cells);
    match fitted.split_once('/') {
        _ if fitted == path => fitted,
        Some((_, rest)) => format!("…/{rest}"),
        None => text::fit(path.rsplit('/').next().unwrap_or(path), cells).into_owned(),
    }
}
