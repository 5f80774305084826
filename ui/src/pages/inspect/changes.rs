//! The files that a session or a turn changed, each with its net diff or else its edits in order.

use std::path::Path;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::Place;
use spanwatch_model::tool_input::LineCounts;
use spanwatch_report::changes::{self, Edit, File, Inputs, NetDiff, Step};
use spanwatch_report::{figures, text};

use super::{FilePosition, Listing, Query, Row, View};
use crate::document::Document;
use crate::keymap::Action;
use crate::{Host, Theme};

const FIGURES_WIDTH: usize = 21;

pub struct ChangesView;

pub enum Subject {
    Net(NetDiff),
    /// Each after its heading.
    Edits(Vec<(String, Edit)>),
}

impl View for ChangesView {
    type Subject = Subject;

    const ACTION: Action = Action::Changes;
    const ROWS: &'static str = "files";
    const STEP: &'static str = "turn";
    const HINTS: &'static [(Action, &'static str)] =
        &[(Action::Editor, "open in $EDITOR"), (Action::Right, "each edit")];

    fn list(query: &Query, host: &dyn Host) -> Listing<Subject> {
        let session = &query.session;
        let inputs =
            Inputs { bodies: host.bodies(), parse: &|class, text| host.tool_input(class, text) };
        let turn = query.has_stepped.then_some(query.place.turn);
        let files = changes::files(session, &inputs, |call| turn.is_none_or(|it| it == call.turn));
        let mut listing = Listing::new(match turn {
            Some(turn) => format!("changes in turn {}", session.turn_number(turn)),
            None => "changes in the session".into(),
        });
        link_turns(&mut listing, query);

        let edits: usize = files.iter().map(|file| file.edits.len()).sum();
        let sentence = format!(
            "{} of {}. What a command changed is not recorded.",
            figures::plural(edits as u64, "edit"),
            figures::plural(files.iter().filter(|it| !it.path.is_empty()).count() as u64, "file"),
        );
        listing.say(&sentence, Style::new(), query);
        for shared in changes::shared_files(session, &query.snapshot.sessions, query.now, &inputs) {
            listing.say(&format!("⚠ {}", shared.sentence(session)), query.theme.waiting, query);
        }
        for file in files.iter().filter(|file| is_found(file, query)) {
            listing.rows.push(file_row(file, query));
            if query.is_unfolded {
                listing.rows.extend(file.edits.iter().map(|edit| edit_row(file, edit, query)));
            }
        }
        listing
    }

    fn describe(subject: &Subject, _: &dyn Host, document: &mut Document) {
        match subject {
            Subject::Net(net) => describe_net(net, document),
            Subject::Edits(edits) => describe_edits(edits, document),
        }
    }
}

/// The steps go through the turns that have edits. From the whole session, back is the selected
/// turn or the nearest before it, and forward is the first.
fn link_turns(listing: &mut Listing<Subject>, query: &Query) {
    let turns = &query.session.turns;
    let here = query.place.turn;
    let (mut earlier, mut later) = if query.has_stepped {
        (0..here, here + 1..turns.len())
    } else {
        (0..here + 1, 0..turns.len())
    };
    let has_edits = |turn: &usize| turns[*turn].on_loan().nodes().any(changes::is_edit);
    let bookmark = |turn: usize| query.bookmark(Place::of(turn, turns[turn].root()));
    listing.previous = earlier.rfind(has_edits).map(bookmark);
    listing.next = later.find(has_edits).map(bookmark);
}

fn is_found(file: &File, query: &Query) -> bool {
    let Some(pattern) = &query.pattern else { return true };
    let has_match = |step: &Step| match step {
        Step::Write(text) | Step::Patch(text) => pattern.is_match(text),
        Step::Replace(change) => pattern.is_match(&change.old) || pattern.is_match(&change.new),
    };
    pattern.is_match(&file.path) || file.edits.iter().flat_map(|edit| &edit.steps).any(has_match)
}

fn file_row(file: &File, query: &Query) -> Row<Subject> {
    let room = query.row_width.saturating_sub(FIGURES_WIDTH);
    let label = match &*file.path {
        "" => Span::styled("◌ input withheld", query.theme.gap),
        path => text::fit_end(&changes::name(path, &query.session), room).into(),
    };
    let latest = file.edits.last();
    let (counts, line, subject) = match NetDiff::of(&file.edits) {
        Some(net) => (Some(net.counts), net.first_line(), Subject::Net(net)),
        None => (
            file.edits.iter().map(Edit::line_counts).sum(),
            latest.and_then(Edit::first_line),
            Subject::Edits(file.edits.iter().map(|edit| headed(edit, query)).collect()),
        ),
    };
    let mut figures = line_counts(counts, &query.theme);
    let edits = figures::plural(file.edits.len() as u64, "edit");
    figures.push_span(Span::styled(format!("{edits:>10}"), query.theme.muted));
    let row = Row::new(label, figures, subject).leading_to(latest.map(|edit| edit.call));
    Row { file: position(file, line), ..row }
}

fn edit_row(file: &File, edit: &Edit, query: &Query) -> Row<Subject> {
    let headed = headed(edit, query);
    let label = Span::styled(format!("  ↳ {}", headed.0), query.theme.muted);
    let mut figures = line_counts(edit.line_counts(), &query.theme);
    figures.push_span(" ".repeat(10));
    let row = Row::new(label, figures, Subject::Edits(vec![headed])).leading_to(Some(edit.call));
    Row { file: position(file, edit.first_line()), ..row }
}

fn headed(edit: &Edit, query: &Query) -> (String, Edit) {
    let tool = text::line(edit.call.within(&query.session).name());
    (format!("{tool} in turn {}", query.session.turn_number(edit.call.turn)), edit.clone())
}

/// None for a relative path, which would open a file of some other folder.
fn position(file: &File, line: Option<u64>) -> Option<FilePosition> {
    let is_absolute = Path::new(&file.path).is_absolute();
    is_absolute.then(|| FilePosition { path: file.path.clone(), line: line.unwrap_or(1) })
}

fn line_counts(counts: Option<LineCounts>, theme: &Theme) -> Line<'static> {
    let Some(LineCounts { added, removed }) = counts else { return Line::default() };
    let removed = if removed == 0 { String::new() } else { format!("−{removed}") };
    Line::from(vec![
        Span::styled(format!("+{added}"), theme.added),
        Span::styled(format!("{removed:>5}"), theme.removed),
    ])
}

fn describe_net(net: &NetDiff, document: &mut Document) {
    let note = if net.lines.is_empty() {
        "The edits undo each other."
    } else if net.starts_with_write {
        "Written whole. What the file held before, if anything, is not recorded."
    } else {
        ""
    };
    document.heading("net diff", note);
    for shown in &net.lines {
        document.diff_line(Some(shown.number), shown.line.clone());
    }
}

fn describe_edits(edits: &[(String, Edit)], document: &mut Document) {
    if edits.len() > 1 {
        let sentence = "The edits in order. They give no net diff: one has no line numbers, or \
                        something else changed the file between them.";
        document.plain(sentence, document.theme.muted);
    }
    for (heading, edit) in edits {
        document.heading(heading, "");
        if edit.steps.is_empty() {
            document.plain("◌ What it changed is not recorded.", document.theme.gap);
        }
        for step in &edit.steps {
            match step {
                Step::Write(text) => document.difference("", text),
                Step::Replace(change) => document.difference(&change.old, &change.new),
                Step::Patch(hunks) => document.numbered_patch(hunks),
            }
        }
    }
}
