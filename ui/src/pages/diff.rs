//! Two runs side by side: the changes in their figures, their steps aligned, and what differs in
//! the selected one.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Difference, Pair};
use spanwatch_model::{BodyStore, Content, Location, Session};
use spanwatch_report::comparison::{Comparison, LETTERS, Side};
use spanwatch_report::{figures, label, text};

use super::{Input, Page, Reaction};
use crate::document::{Document, DocumentView, Subject, describe};
use crate::job::Job;
use crate::keymap::Action;
use crate::list::List;
use crate::panes::footer::Hints;
use crate::{Command, Context, Host, Theme, list, paint, styles};

/// The figures that a short screen has room for.
const MAIN_FIGURES: [&str; 4] = ["time", "tokens in", "tokens out", "cost"];
/// From this many columns on, the figures lie beside the detail and not above the steps.
const WIDE: u16 = 130;

pub struct Diff {
    sides: [Side; 2],
    job: Job<(), Comparison>,
    comparison: Option<Arc<Comparison>>,
    list: List,
    detail_job: Job<usize, Document>,
    detail: Option<Document>,
    view: DocumentView,
    zoomed: bool,
    /// Whether there is nothing behind this page to go back to.
    stands_alone: bool,
}

impl Diff {
    /// For two sessions of the snapshot, each with a name.
    pub fn of(runs: [(String, Arc<Session>); 2], cx: &Context<'_>) -> Diff {
        let bodies: Arc<dyn BodyStore> = Arc::new(HostBodies(cx.host.clone()));
        Diff::new(runs.map(|(name, session)| Side { name, session, bodies: bodies.clone() }))
    }

    fn new(sides: [Side; 2]) -> Diff {
        let (job, comparison, list, detail_job, detail, view) = Default::default();
        Diff {
            sides,
            job,
            comparison,
            list,
            detail_job,
            detail,
            view,
            zoomed: false,
            stands_alone: false,
        }
    }

    /// For runs that were loaded apart from the viewer's sessions.
    pub fn alone(sides: [Side; 2]) -> Diff {
        Diff { stands_alone: true, ..Diff::new(sides) }
    }

    fn prepare(&mut self, cx: &Context<'_>) -> Option<Arc<Comparison>> {
        let (sides, now, theme) = (self.sides.clone(), cx.now, *cx.theme);
        self.job.request((), cx.host, move |progress| progress.publish(Comparison::of(sides, now)));
        if let Some(comparison) = self.job.take() {
            self.list.selected = comparison.divergence.unwrap_or(0);
            self.comparison = Some(Arc::new(comparison));
        }
        let (comparison, step) = (self.comparison.clone()?, self.list.selected);
        if self.detail_job.request(step, cx.host, move |progress| {
            progress.publish(detail(&comparison, step, theme))
        }) {
            self.view.scroll_to(0);
        }
        self.detail = self.detail_job.take().or(self.detail.take());
        self.comparison.clone()
    }

    fn draw_steps(
        &mut self,
        comparison: &Comparison,
        theme: &Theme,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let pairs = &comparison.alignment.pairs;
        let place = format!("{} of {}", (self.list.selected + 1).min(pairs.len()), pairs.len());
        let inner = paint::frame("diff", &place, true, theme, area, buffer);
        let [verdict, names, steps] =
            Layout::vertical([Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1)])
                .areas(inner);
        let style = if comparison.divergence.is_some() { theme.waiting } else { theme.ok };
        paint::put(Line::styled(format!(" {}", comparison.verdict()), style), verdict, buffer);

        let digits = pairs.len().to_string().len();
        let half = usize::from(inner.width).saturating_sub(digits + 6) / 2;
        let beside = |number: Span<'static>,
                      [left, right]: [Line<'static>; 2],
                      sign: Span<'static>|
         -> Line<'static> {
            [vec![number], left.spans, vec![sign], right.spans].concat().into()
        };
        let name = |side: usize| {
            let name =
                text::fit_end(&text::line(&comparison.sides[side].name), half.saturating_sub(2));
            Line::from(Span::styled(
                text::pad(&format!("{} {name}", LETTERS[side]), half),
                theme.heading,
            ))
        };
        paint::put(
            beside(" ".repeat(digits + 2).into(), [name(0), name(1)], "   ".into()),
            names,
            buffer,
        );
        let line = |step: usize| {
            let number = Span::styled(format!(" {:>digits$} ", step + 1), theme.muted);
            beside(
                number,
                [0, 1].map(|side| cell(comparison, &pairs[step], side, half, theme)),
                sign(&pairs[step], theme),
            )
        };
        self.list.draw(pairs.len(), line, theme, steps, buffer);
    }

    fn draw_detail(
        &mut self,
        comparison: &Comparison,
        theme: &Theme,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let lines = self.detail.as_ref().map_or(&[][..], |detail| &detail.lines);
        let reached = self.view.draw(lines, area.inner(Margin::new(2, 1)), buffer);
        let title =
            comparison.alignment.pairs.get(self.list.selected).map(|pair| comparison.explain(pair));
        let note = reached.map(|percent| format!("{percent}%")).unwrap_or_default();
        paint::frame(&title.unwrap_or("detail".into()), &note, self.zoomed, theme, area, buffer);
    }

    fn go_to_difference(&mut self, pairs: &[Pair], forward: bool) {
        let differing =
            || (0..pairs.len()).filter(|&step| pairs[step].difference != Difference::None);
        let found = match forward {
            true => differing().find(|&step| step > self.list.selected).or(differing().next()),
            false => {
                differing().rfind(|&step| step < self.list.selected).or(differing().next_back())
            }
        };
        self.list.selected = found.unwrap_or(self.list.selected);
    }
}

impl Page for Diff {
    fn draw(&mut self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let Some(comparison) = self.prepare(cx) else {
            paint::frame("diff", "comparing…", true, cx.theme, area, buffer);
            return;
        };
        if self.zoomed {
            return self.draw_detail(&comparison, cx.theme, area, buffer);
        }
        let is_roomy = area.width >= WIDE || area.height >= 40;
        let shown =
            comparison.figures.iter().filter(|row| is_roomy || MAIN_FIGURES.contains(&&*row[0]));
        let header = ["", "A", "B", "change"].map(String::from);
        let table = text::columns(
            &Vec::from_iter([&header].into_iter().chain(shown).map(|row| row.to_vec())),
            1,
        );
        let steps_height =
            Constraint::Max((comparison.alignment.pairs.len() + 4).min(area.height.into()) as u16);
        let [figures, steps, detail] = if area.width >= WIDE {
            let [steps, below] =
                Layout::vertical([steps_height, Constraint::Min(area.height * 2 / 5)]).areas(area);
            let figures_width = Constraint::Length(text::width(&table[0]) as u16 + 4);
            let [detail, figures] =
                Layout::horizontal([Constraint::Fill(1), figures_width]).areas(below);
            [figures, steps, detail]
        } else {
            let detail_height = if area.height < 24 {
                Constraint::Length(0)
            } else {
                Constraint::Min(area.height / 3)
            };
            let steps_height = if area.height < 24 { Constraint::Fill(1) } else { steps_height };
            Layout::vertical([
                Constraint::Length(table.len() as u16 + 2),
                steps_height,
                detail_height,
            ])
            .areas(area)
        };
        let inner =
            paint::frame("figures", "", false, cx.theme, figures, buffer).inner(Margin::new(1, 0));
        for (index, row) in table.into_iter().enumerate() {
            let style =
                if index == 0 || row.starts_with('·') { cx.theme.muted } else { Style::new() };
            paint::put(Line::styled(row, style), paint::row(inner, index), buffer);
        }
        self.draw_steps(&comparison, cx.theme, steps, buffer);
        self.draw_detail(&comparison, cx.theme, detail, buffer);
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let comparison = self.comparison.clone();
        let pairs = comparison.as_ref().map_or(&[][..], |comparison| &comparison.alignment.pairs);
        let action = match input {
            Input::Key(_, Some(action)) => action,
            Input::Click { y, .. } if !self.zoomed => {
                self.list.selected = self
                    .list
                    .at(y)
                    .filter(|&step| step < pairs.len())
                    .unwrap_or(self.list.selected);
                return Reaction::Handled;
            }
            _ => return Reaction::Ignored,
        };
        let scrolled = list::steps(action, self.view.area.height)
            .zip(self.detail.as_ref())
            .filter(|_| self.zoomed);
        if let Some((steps, detail)) = scrolled {
            self.view.scroll(&detail.lines, steps);
            return Reaction::Handled;
        }
        match action {
            _ if self.list.handle(action, pairs.len()) => {}
            Action::NextProblem | Action::NextMatch => self.go_to_difference(pairs, true),
            Action::PreviousProblem | Action::PreviousMatch => self.go_to_difference(pairs, false),
            Action::Select | Action::ZoomPane => self.zoomed ^= true,
            Action::Back if self.zoomed => self.zoomed = false,
            Action::Back if self.stands_alone => return Reaction::Command(Command::Quit),
            Action::Left | Action::Right if !self.stands_alone => {
                let side = usize::from(action == Action::Right);
                let node = pairs
                    .get(self.list.selected)
                    .and_then(|pair| pair.places[side])
                    .map(|place| place.key);
                return Reaction::Show {
                    session: self.sides[side].session.key(),
                    node,
                    load: None,
                };
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        let mut hints = vec![(Action::Up, if self.zoomed { "scroll" } else { "move" })];
        hints.push((Action::NextProblem, "next difference"));
        hints.extend((!self.zoomed).then_some((Action::Select, "detail")));
        hints.extend(
            [(Action::Left, "open in A"), (Action::Right, "in B")]
                .into_iter()
                .filter(|_| !self.stands_alone),
        );
        hints.push(if self.stands_alone && !self.zoomed {
            (Action::Quit, "quit")
        } else {
            (Action::Back, "back")
        });
        hints
    }
}

struct HostBodies(Arc<dyn Host>);

impl BodyStore for HostBodies {
    fn text(&self, content: &Content) -> Result<String, String> {
        self.0.bodies().text(content)
    }

    fn record(&self, location: Location) -> Result<String, String> {
        self.0.bodies().record(location)
    }
}

/// One run's half of a row, exactly `cells` wide.
fn cell(
    comparison: &Comparison,
    pair: &Pair,
    side: usize,
    cells: usize,
    theme: &Theme,
) -> Line<'static> {
    let Some((node, label)) = comparison.node(pair, side).zip(comparison.label(pair, side)) else {
        return " ".repeat(cells).into();
    };
    let (glyph, glyph_style) = theme.status(node.status());
    let took = node
        .end()
        .and_then(|end| node.duration(end))
        .filter(|_| cells >= 40)
        .map(figures::duration);
    let took = took.map(|took| format!("{took:>7}")).unwrap_or_default();
    let style = match pair.difference {
        Difference::Input | Difference::Missing => [theme.removed, theme.added][side],
        _ if label.is_remark => theme.muted,
        _ => Style::new(),
    };
    let words = vec![
        Span::styled(format!("{glyph} "), glyph_style),
        Span::styled(format!("{} ", label.name), styles::name_style(node, theme)),
        Span::styled(label.text, style),
    ];
    let mut line = paint::fit(words.into(), cells - took.len());
    line.push_span(" ".repeat((cells - took.len()).saturating_sub(line.width())));
    line.push_span(Span::styled(took, theme.muted));
    line
}

fn sign(pair: &Pair, theme: &Theme) -> Span<'static> {
    let (sign, style) = match pair.difference {
        Difference::None => ("│", theme.border),
        Difference::Output => ("~", theme.waiting),
        Difference::Outcome | Difference::Input => ("≠", theme.waiting.patch(theme.strong)),
        Difference::Missing if pair.places[0].is_some() => ("◂", theme.removed),
        Difference::Missing => ("▸", theme.added),
    };
    Span::styled(format!(" {sign} "), style)
}

/// The texts that differ as diffs from A to B, or else the step itself.
fn detail(comparison: &Comparison, step: usize, theme: Theme) -> Document {
    let mut document = Document::new(theme, false);
    let Some(pair) = comparison.alignment.pairs.get(step) else { return document };
    for (field, [a, b]) in comparison.differing_texts(pair) {
        document.heading(label::field_name(field), "- A  + B");
        document.difference(&a, &b);
    }
    let side = usize::from(pair.places[0].is_none());
    if let Some(place) = pair.places[side].filter(|_| document.lines.is_empty()) {
        let Side { session, bodies, .. } = &comparison.sides[side];
        let subject = Subject {
            session: session.clone(),
            turn: session.turns[place.turn].clone(),
            index: place.node,
        };
        describe(&subject, &**bodies, &mut document);
    }
    document
}
