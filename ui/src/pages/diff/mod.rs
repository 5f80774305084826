//! Two runs side by side: the changes in their figures, their steps aligned, and what differs in
//! the selected one.

mod steps;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use spanwatch_model::insight::{Difference, Pair};
use spanwatch_model::query::Direction;
use spanwatch_model::{BodyError, BodyStore, Content, Location, Session};
use spanwatch_report::comparison::{Comparison, Side};
use spanwatch_report::{label, text};

use self::steps::{A, B, Steps};
use super::{Input, Page, Reaction};
use crate::document::DocumentView;
use crate::document::{Document, Subject, describe};
use crate::job::Job;
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, Host, Theme, list, paint};

/// The figures that a short screen has room for.
const MAIN_FIGURES: [&str; 4] = ["time", "tokens in", "tokens out", "cost"];
/// From this many columns on, the figures lie beside the detail and not above the steps.
const WIDE: u16 = 130;
/// So many steps leave room for the detail even on a short screen.
const FEW_STEPS: usize = 4;

pub struct Diff {
    sides: [Side; 2],
    job: Job<(), Comparison>,
    comparison: Option<Arc<Comparison>>,
    list: List,
    detail_job: Job<usize, Document>,
    detail: Option<Document>,
    view: DocumentView,
    /// The rows of the table of figures.
    figures: Vec<String>,
    areas: Areas,
    /// Whether the detail fills the page.
    zoomed: bool,
    /// Whether there is nothing behind this page to go back to.
    stands_alone: bool,
}

#[derive(Default)]
struct Areas {
    figures: Rect,
    steps: Rect,
    detail: Rect,
}

impl Diff {
    /// For two sessions of the snapshot, each with a name.
    pub fn of(runs: [(String, Arc<Session>); 2], cx: &Context<'_>) -> Diff {
        let bodies: Arc<dyn BodyStore> = Arc::new(HostBodies(cx.host.clone()));
        Diff::new(runs.map(|(name, session)| Side { name, session, bodies: bodies.clone() }))
    }

    /// For runs that were loaded apart from the viewer's sessions.
    pub fn alone(sides: [Side; 2]) -> Diff {
        Diff { stands_alone: true, ..Diff::new(sides) }
    }

    fn new(sides: [Side; 2]) -> Diff {
        Diff {
            sides,
            job: Job::default(),
            comparison: None,
            list: List::default(),
            detail_job: Job::default(),
            detail: None,
            view: DocumentView::default(),
            figures: Vec::new(),
            areas: Areas::default(),
            zoomed: false,
            stands_alone: false,
        }
    }

    /// Empty until the runs have been compared.
    fn pairs(&self) -> &[Pair] {
        self.comparison.as_ref().map_or(&[], |comparison| &comparison.alignment.pairs)
    }

    fn run_jobs(&mut self, cx: &Context<'_>) {
        let (sides, now, theme) = (self.sides.clone(), cx.now, *cx.theme);
        self.job.request((), cx.host, move |progress| progress.publish(Comparison::of(sides, now)));
        if let Some(comparison) = self.job.take() {
            self.list.selected = comparison.divergence.unwrap_or(0);
            self.comparison = Some(Arc::new(comparison));
        }
        let Some(comparison) = self.comparison.clone() else { return };
        let step = self.list.selected;
        let is_another = self.detail_job.request(step, cx.host, move |progress| {
            progress.publish(detail(&comparison, step, theme, progress.host()))
        });
        if is_another {
            self.view.scroll_to(0);
        }
        if let Some(detail) = self.detail_job.take() {
            self.detail = Some(detail);
        }
    }

    fn arrange(&self, area: Rect) -> Areas {
        let steps_height = Constraint::Max((self.pairs().len() + 4).min(area.height.into()) as u16);
        if area.width >= WIDE {
            let [steps, below] =
                Layout::vertical([steps_height, Constraint::Min(area.height * 2 / 5)]).areas(area);
            let figures_width = Constraint::Length(text::width(&self.figures[0]) as u16 + 4);
            let [detail, figures] =
                Layout::horizontal([Constraint::Fill(1), figures_width]).areas(below);
            return Areas { figures, steps, detail };
        }
        let figures_height = Constraint::Length(self.figures.len() as u16 + 2);
        let heights = if area.height < 24 && self.pairs().len() > FEW_STEPS {
            [figures_height, Constraint::Fill(1), Constraint::Length(0)]
        } else {
            [figures_height, steps_height, Constraint::Min(area.height / 3)]
        };
        let [figures, steps, detail] = Layout::vertical(heights).areas(area);
        Areas { figures, steps, detail }
    }

    fn draw_figures(&self, theme: &Theme, buffer: &mut Buffer) {
        let inner = paint::frame("figures", "", false, theme, self.areas.figures, buffer);
        let inner = inner.inner(Margin::new(1, 0));
        for (index, row) in self.figures.iter().enumerate() {
            let style =
                if index == 0 || row.starts_with('·') { theme.muted } else { Style::new() };
            paint::put(Line::styled(row, style), paint::row(inner, index), buffer);
        }
    }

    fn draw_steps(&self, comparison: &Comparison, theme: &Theme, buffer: &mut Buffer) {
        let count = self.pairs().len();
        let note = format!("{} of {count}", (self.list.selected + 1).min(count));
        let inner = paint::frame("diff", &note, true, theme, self.areas.steps, buffer);
        let style = if comparison.divergence.is_some() { theme.waiting } else { theme.ok };
        let verdict = Line::styled(format!(" {}", comparison.verdict()), style);
        paint::put(verdict, paint::row(inner, 0), buffer);
        let steps = Steps::new(comparison, inner.width, theme);
        paint::put(steps.names(), paint::row(inner, 1), buffer);
        self.list.draw(|step| steps.line(step), theme, buffer);
    }

    fn draw_detail(&self, comparison: &Comparison, theme: &Theme, buffer: &mut Buffer) {
        let lines = self.detail.as_ref().map_or(&[][..], |detail| &detail.lines);
        let note = paint::percent_note(self.view.draw(lines, buffer));
        let title = match self.pairs().get(self.list.selected) {
            Some(pair) => comparison.explain(pair),
            None => "detail".to_owned(),
        };
        paint::frame(&title, &note, self.zoomed, theme, self.areas.detail, buffer);
    }

    fn act(&mut self, action: Action) -> Reaction {
        if self.zoomed
            && let Some(detail) = &self.detail
            && let Some(steps) = list::steps(action, self.view.height())
        {
            self.view.scroll(&detail.lines, steps);
            return Reaction::Handled;
        }
        match action {
            Action::NextProblem | Action::NextMatch => self.go_to_difference(Direction::Forward),
            Action::PreviousProblem | Action::PreviousMatch => {
                self.go_to_difference(Direction::Backward)
            }
            Action::Select | Action::ZoomPane => self.zoomed = !self.zoomed,
            Action::Back if self.zoomed => self.zoomed = false,
            Action::Back if self.stands_alone => return Reaction::Command(Command::Quit),
            Action::Left if !self.stands_alone => return self.open_in(A),
            Action::Right if !self.stands_alone => return self.open_in(B),
            _ => {
                let len = self.pairs().len();
                return Reaction::handled_if(self.list.handle(action, len));
            }
        }
        Reaction::Handled
    }

    /// Goes round at the ends.
    fn go_to_difference(&mut self, direction: Direction) {
        let (pairs, from) = (self.pairs(), self.list.selected);
        let differing =
            || (0..pairs.len()).filter(|&step| pairs[step].difference != Difference::None);
        let found = match direction {
            Direction::Forward => differing().find(|&step| step > from).or(differing().next()),
            Direction::Backward => {
                differing().rfind(|&step| step < from).or(differing().next_back())
            }
        };
        self.list.selected = found.unwrap_or(from);
    }

    fn open_in(&self, side: usize) -> Reaction {
        let place = self.pairs().get(self.list.selected).and_then(|pair| pair.places[side]);
        let session = self.sides[side].session.key();
        Reaction::Show { session, node: place.map(|place| place.key), command: None }
    }
}

impl Page for Diff {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        self.run_jobs(cx);
        let Some(comparison) = &self.comparison else { return };
        if self.zoomed {
            self.areas = Areas { detail: area, ..Areas::default() };
        } else {
            self.figures = figures_table(comparison, area);
            self.areas = self.arrange(area);
            // The verdict and the runs' names take a row each.
            let below_verdict = paint::below_first_row(paint::inside(self.areas.steps));
            self.list
                .update(comparison.alignment.pairs.len(), paint::below_first_row(below_verdict));
        }
        let lines = self.detail.as_ref().map_or(&[][..], |detail| &detail.lines);
        self.view.update(lines, self.areas.detail.inner(Margin::new(2, 1)));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let Some(comparison) = &self.comparison else {
            paint::frame("diff", "comparing…", true, cx.theme, area, buffer);
            return;
        };
        if !self.zoomed {
            self.draw_figures(cx.theme, buffer);
            self.draw_steps(comparison, cx.theme, buffer);
        }
        self.draw_detail(comparison, cx.theme, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        match input {
            Input::Key(_, Some(action)) => self.act(action),
            Input::Click { y, .. } if !self.zoomed => {
                if let Some(step) = self.list.at(y)
                    && step < self.pairs().len()
                {
                    self.list.selected = step;
                }
                Reaction::Handled
            }
            _ => Reaction::Ignored,
        }
    }

    fn hints(&self) -> Hints {
        let mut hints = vec![
            (Action::Up, if self.zoomed { "scroll" } else { "move" }),
            (Action::NextProblem, "next difference"),
        ];
        if !self.zoomed {
            hints.push((Action::Select, "detail"));
        }
        if !self.stands_alone {
            hints.push((Action::Left, "open in A"));
            hints.push((Action::Right, "in B"));
        }
        if self.stands_alone && !self.zoomed {
            hints.push((Action::Quit, "quit"));
        } else {
            hints.push((Action::Back, "back"));
        }
        hints
    }
}

fn figures_table(comparison: &Comparison, area: Rect) -> Vec<String> {
    let is_roomy = area.width >= WIDE || area.height >= 40;
    let mut rows = vec![["", "A", "B", "change"].map(String::from).to_vec()];
    for row in &comparison.figures {
        if is_roomy || MAIN_FIGURES.contains(&row[0].as_str()) {
            rows.push(row.to_vec());
        }
    }
    text::columns(&rows, 1)
}

struct HostBodies(Arc<dyn Host>);

impl BodyStore for HostBodies {
    fn text(&self, content: &Content) -> Result<String, BodyError> {
        self.0.bodies().text(content)
    }

    fn record(&self, location: Location) -> Result<String, BodyError> {
        self.0.bodies().record(location)
    }
}

/// The texts that differ as diffs from A to B, or else the step itself.
fn detail(comparison: &Comparison, step: usize, theme: Theme, host: &dyn Host) -> Document {
    let mut document = Document::new(theme, false);
    let Some(pair) = comparison.alignment.pairs.get(step) else { return document };
    for (field, [a, b]) in comparison.differing_texts(pair) {
        document.heading(label::field_name(field), "- A  + B");
        document.difference(&a, &b);
    }
    let side = if pair.places[A].is_some() { A } else { B };
    if document.lines.is_empty()
        && let Some(place) = pair.places[side]
    {
        let Side { session, bodies, .. } = &comparison.sides[side];
        let turn = session.turns[place.turn].clone();
        let subject = Subject { session: session.clone(), turn, index: place.node };
        describe(&subject, &**bodies, host, &mut document);
    }
    document
}
