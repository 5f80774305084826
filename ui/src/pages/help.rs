//! The keys that apply where help was asked for, by subject, from the bindings in force.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use spanwatch_model::control::Hooks;
use spanwatch_report::text;

use super::{Input, Page, Reaction};
use crate::document::DocumentView;
use crate::keymap::{Action, BINDINGS, Binding};
use crate::panes::footer::{self, Hints};
use crate::{Context, Theme, list, paint};

/// Three columns fit a screen of 100.
const NARROWEST_COLUMN: usize = 32;
const WIDEST_COLUMN: usize = 44;
const MOST_COLUMNS: usize = 4;
const WIDEST_KEYS: usize = 10;

/// Keys that share a row, and words for those whose own are too long. Any other key is described
/// by the first clause of its binding's help.
const BRIEF: &[(&[Action], &str)] = {
    use Action::*;
    &[
        (&[Up, Down], "up, down"),
        (&[Left, Right], "fold, unfold"),
        (&[PageUp, PageDown], "by a page"),
        (&[Top, Bottom], "start, end and now"),
        (&[PreviousTurn, NextTurn], "previous, next turn"),
        (&[NextProblem, PreviousProblem], "problem: next, back"),
        (&[Search, NextMatch, PreviousMatch], "search, next, previous"),
        (&[Open], "the board; 1-9 switch"),
        (&[Usage], "cost by day"),
        (&[Filter], "filter the rows"),
        (&[Compare], "compare pass and fail"),
        (&[Waiting], "the longest wait"),
        (&[Allow], "allow, or answer"),
        (&[AllowForSession], "allow for the session"),
        (&[EditInput], "edit, then allow"),
        (&[HandBack], "hand back to the agent"),
        (&[Jump], "go to its tmux pane"),
        (&[Permissions], "rules that end prompts"),
        (&[Breakpoint], "set or remove one"),
        (&[PauseAgent], "stop at the next call"),
        (&[Step], "go on by one call"),
        (&[Continue], "go on"),
        (&[Output], "the command's output"),
        (&[Pager, Editor], "in pager, in editor"),
        (&[Export, Save], "export, save recording"),
        (&[StepBack, StepForward], "one event back, on"),
        (&[Slower, Faster], "slower, faster"),
        (&[NextPane, PreviousPane], "next, previous pane"),
        (&[Narrower, Wider], "the tree's width"),
        (&[Shorter, Taller], "the events' height"),
        (&[ZoomIn, ZoomOut], "zoom the waterfall"),
        (&[FoldTurns], "fold every turn"),
        (&[Bookkeeping], "frameworks' own spans"),
    ]
};

const SYMBOLS: [(&str, &str); 6] = [
    ("● ◆", "running, waits for you"),
    ("✓ ✗", "completed, failed"),
    ("⊘ □", "refused, unfinished"),
    ("◌ ⚠", "content missing, finding"),
    ("≈ ≥", "estimate, at least"),
    ("×8 ?", "repeats, unknown"),
];

#[derive(Default)]
pub struct Help {
    behind: Behind,
    shows_all: bool,
    view: DocumentView,
    lines: Vec<Line<'static>>,
}

/// What was on screen.
#[derive(Default)]
pub enum Behind {
    #[default]
    Welcome,
    Panes {
        has_output: bool,
    },
    Page(Hints),
}

struct Subject {
    title: &'static str,
    /// Keys, and what they do.
    rows: Vec<(String, &'static str)>,
}

impl Page for Help {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        let inner = paint::inside(area);
        self.lines = in_columns(&self.subjects(cx), inner.width.into(), cx.theme);
        self.view.update(&self.lines, inner);
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let note = paint::percent_note(self.view.draw(&self.lines, buffer));
        let title = if self.shows_all { "all keys" } else { "keys that apply here" };
        paint::frame(title, &note, true, cx.theme, area, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        if action == Action::NextPane {
            self.shows_all = !self.shows_all;
        } else if let Some(steps) = list::steps(action, self.view.height()) {
            self.view.scroll(&self.lines, steps);
        } else {
            return Reaction::Ignored;
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let mut hints = Hints::new();
        if self.view.reached().is_some() {
            hints.push((Action::Up, "scroll"));
        }
        hints
            .push((Action::NextPane, if self.shows_all { "those that apply" } else { "all keys" }));
        hints.push((Action::Back, "back"));
        hints
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Help)
    }
}

impl Help {
    pub fn over(behind: Behind) -> Help {
        Help { behind, ..Help::default() }
    }

    fn subjects(&self, cx: &Context<'_>) -> Vec<Subject> {
        let mut subjects = Vec::new();
        if let Behind::Page(hints) = &self.behind
            && !self.shows_all
        {
            let own = hints.iter().filter(|(action, _)| !is_everywhere(*action));
            let rows = own.map(|&(action, words)| (footer::keys(action, cx), words)).collect();
            subjects.push(Subject { title: "This page", rows });
        }
        for bindings in BINDINGS.chunk_by(|a, b| a.group == b.group) {
            let shown = bindings.iter().filter(|it| self.shows_all || self.applies(it.action, cx));
            let rows = shown.filter_map(|binding| row(binding, cx)).collect();
            subjects.push(Subject { title: bindings[0].group, rows });
        }
        if cx.session.is_some() {
            let rows = SYMBOLS.map(|(symbols, meaning)| (symbols.to_owned(), meaning)).into();
            subjects.push(Subject { title: "Symbols", rows });
        }
        subjects.retain(|subject| !subject.rows.is_empty());
        subjects
    }

    fn applies(&self, action: Action, cx: &Context<'_>) -> bool {
        use Action::*;
        let has_hooks = cx.control.hooks != Hooks::Off;
        let is_attempt = cx.session.is_some_and(|session| session.about.eval.is_some());
        match (&self.behind, action) {
            _ if is_everywhere(action) => true,
            (Behind::Page(_), _) => action == Waiting,
            (_, Breakpoint) => has_hooks,
            (Behind::Welcome, _) => matches!(action, Open | Usage | Doctor | Permissions),
            (Behind::Panes { has_output }, Output) => *has_output,
            (_, PauseAgent | Step | Continue) => has_hooks,
            (_, Allow | AllowForSession | Deny | EditInput | HandBack) => {
                has_hooks || !cx.control.offers.is_empty()
            }
            (_, Runs) => !cx.snapshot.intake.listings.is_empty(),
            (_, Compare) => is_attempt,
            _ => true,
        }
    }
}

fn is_everywhere(action: Action) -> bool {
    use Action::*;
    matches!(action, Back | Help | Mouse | Suspend | Quit)
}

/// None for a key that is in another's row, or an action that has no key.
fn row(binding: &Binding, cx: &Context<'_>) -> Option<(String, &'static str)> {
    let keymap = &cx.settings.keymap;
    let (keys, words) = match BRIEF.iter().find(|(actions, _)| actions.contains(&binding.action)) {
        Some((actions, _)) if actions[0] != binding.action => return None,
        Some((actions, words)) => (actions.iter().map(|it| keymap.key(*it)).collect(), *words),
        None => {
            let clause = binding.help.split([':', ';', ',', '(']).next().unwrap_or_default();
            (vec![keymap.key(binding.action)], clause.trim_end())
        }
    };
    let keys = keys.join(" ").replace("Shift-", "⇧").trim().to_owned();
    if keys.is_empty() { None } else { Some((keys, words)) }
}

/// The subjects stay whole and in order, in columns that are as short as they can be.
fn in_columns(subjects: &[Subject], width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let count = (width / NARROWEST_COLUMN).clamp(1, MOST_COLUMNS);
    let column_width = (width / count).min(WIDEST_COLUMN);
    let blocks: Vec<_> = subjects.iter().map(|it| it.lines(column_width, theme)).collect();
    let mut height = blocks.iter().map(Vec::len).max().unwrap_or(0);
    while stack(&blocks, height).len() > count {
        height += 1;
    }
    let mut lines = vec![Line::default(); height];
    for column in stack(&blocks, height) {
        for (index, line) in lines.iter_mut().enumerate() {
            let cell = column.get(index).cloned().unwrap_or_default();
            let padding = " ".repeat(column_width.saturating_sub(cell.width()));
            line.extend(cell);
            line.push_span(padding);
        }
    }
    lines
}

fn stack(blocks: &[Vec<Line<'static>>], height: usize) -> Vec<Vec<Line<'static>>> {
    let mut columns: Vec<Vec<Line<'static>>> = Vec::new();
    for block in blocks {
        match columns.last_mut() {
            Some(column) if column.len() + 1 + block.len() <= height => {
                column.push(Line::default());
                column.extend_from_slice(block);
            }
            _ => columns.push(block.clone()),
        }
    }
    columns
}

impl Subject {
    fn lines(&self, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        let widest = self.rows.iter().map(|(keys, _)| text::width(keys)).max().unwrap_or(0);
        let mut lines = vec![Line::from(Span::styled(format!(" {}", self.title), theme.heading))];
        for (keys, words) in &self.rows {
            let keys = format!(" {keys:<0$} ", widest.min(WIDEST_KEYS));
            lines.push(Line::from(vec![Span::styled(keys, theme.key), Span::raw(*words)]));
        }
        lines.into_iter().map(|line| paint::fit(line, width)).collect()
    }
}
