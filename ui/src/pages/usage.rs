//! What all sessions have cost: a chart by day, and the table of `spanwatch usage`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Bar, BarChart, Widget};
use spanwatch_model::insight::Digest;
use spanwatch_model::{Key, Snapshot, Time, Totals};
use spanwatch_report::figures;
use spanwatch_report::period::{Day, Period, date_of};
use spanwatch_report::short_ids::ShortIds;
use spanwatch_report::usage::{Grouping, Names, Spender, Usage};

use super::rereading::Rereading;
use super::{Input, Page, Reaction};
use crate::job::Job;
use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::{Archive, Context, list, paint};

/// The periods, in days.
const LENGTHS: [u16; 3] = [7, 30, 90];
const GROUPINGS: [Grouping; 6] = [
    Grouping::Project,
    Grouping::Model,
    Grouping::Session,
    Grouping::Agent,
    Grouping::Branch,
    Grouping::Day,
];
const WIDEST_BAR: u16 = 16;
/// The width of `≈$12.34`.
const LABELLED_BAR: u16 = 7;

#[derive(Default)]
pub struct UsagePage {
    reading: Job<Time, Sessions>,
    rereading: Rereading,
    sessions: Option<Arc<Sessions>>,
    summing: Job<View, Sums>,
    sums: Option<Sums>,
    /// Indexes into [`LENGTHS`] and [`GROUPINGS`].
    length: usize,
    grouping: usize,
    top: usize,
    table_height: u16,
}

struct Sessions {
    archive: Box<dyn Archive>,
    /// Those that came from a pipe or an agent's server, and are in no file.
    unarchived: Vec<Digest>,
}

#[derive(Clone, Copy, PartialEq)]
struct View {
    days: u16,
    grouping: Grouping,
    width: u16,
}

struct Sums {
    /// Every day of the period, up to today.
    days: Vec<(Date, Totals)>,
    totals: Totals,
    grouping: Grouping,
    table: Vec<String>,
}

impl Page for UsagePage {
    fn update(&mut self, cx: &Context<'_>, area: Rect) {
        let snapshot = cx.snapshot.clone();
        self.reading.request(self.rereading.wanted(cx), cx.host, move |progress| {
            progress.publish(Sessions::new(progress.host().archive(&|_| {}), &snapshot));
        });
        if let Some(sessions) = self.reading.take() {
            self.rereading.end(cx.real_now);
            self.summing.cancel();
            // Freeing a long history would hold up the frame.
            let before = self.sessions.replace(Arc::new(sessions));
            cx.host.spawn(Box::new(move || drop(before)));
        }
        let Some(sessions) = self.sessions.clone() else { return };
        let table = paint::padded(paint::inside(split(area)[1]));
        let (days, grouping) = (LENGTHS[self.length], GROUPINGS[self.grouping]);
        let view = View { days, grouping, width: table.width };
        let (now, zone, home) = (cx.real_now, cx.settings.zone.clone(), cx.settings.home.clone());
        self.summing.request(view, cx.host, move |progress| {
            progress.publish(sessions.sum(view, now, &zone, home.as_deref()));
        });
        if let Some(sums) = self.summing.take() {
            self.sums = Some(sums);
        }
        let rows = self.sums.as_ref().map_or(0, |sums| sums.table.len());
        self.table_height = table.height;
        self.top = self.top.min(rows.saturating_sub(table.height.into()));
    }

    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let Some(sums) = &self.sums else {
            let inside = paint::frame("usage", "", true, cx.theme, area, buffer);
            let reading = Line::styled(" Reading the history…", cx.theme.muted);
            return paint::put(reading, inside, buffer);
        };
        let [chart, table] = split(area);
        let inside = paint::padded(paint::frame("usage", "", true, cx.theme, chart, buffer));
        paint::put(sums.headline(cx), paint::row(inside, 0), buffer);
        sums.draw_chart(cx, paint::below_first_row(inside), buffer);

        let below = sums.table.len().saturating_sub(self.top + usize::from(self.table_height));
        let note = if below > 0 { format!("{below} more") } else { String::new() };
        let title = format!("by {}", sums.grouping.name());
        let inside = paint::padded(paint::frame(&title, &note, false, cx.theme, table, buffer));
        let rule = sums.table.iter().position(|line| line.starts_with('─')).unwrap_or(0);
        for ((index, line), row) in sums.table.iter().enumerate().skip(self.top).zip(inside.rows())
        {
            let style = if index == rule + 1 {
                cx.theme.strong
            } else if index == 0 || index >= rule {
                cx.theme.muted
            } else {
                Style::new()
            };
            let figures = line.trim_end_matches(|symbol| ('█'..='▏').contains(&symbol));
            let bar = Span::styled(&line[figures.len()..], cx.theme.model);
            paint::put(Line::from(vec![Span::styled(figures, style), bar]), row, buffer);
        }
    }

    fn handle(&mut self, input: Input, _: &Context<'_>) -> Reaction {
        let Input::Key(_, Some(action)) = input else { return Reaction::Ignored };
        if let Some(steps) = list::steps(action, self.table_height) {
            self.top = self.top.saturating_add_signed(steps);
            return Reaction::Handled;
        }
        match action {
            Action::NextPane => self.grouping = (self.grouping + 1) % GROUPINGS.len(),
            Action::Right => self.length = (self.length + 1) % LENGTHS.len(),
            Action::Left => self.length = (self.length + LENGTHS.len() - 1) % LENGTHS.len(),
            _ => return Reaction::Ignored,
        }
        self.top = 0;
        Reaction::Handled
    }

    fn hints(&self) -> Hints {
        vec![
            (Action::NextPane, "group by"),
            (Action::Right, "period"),
            (Action::Up, "scroll"),
            (Action::Back, "back"),
        ]
    }

    fn is_about_all_sessions(&self) -> bool {
        true
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Usage)
    }
}

/// The chart and the table.
fn split(area: Rect) -> [Rect; 2] {
    let chart = Constraint::Length((area.height * 9 / 20).min(18));
    Layout::vertical([chart, Constraint::Fill(1)]).areas(area)
}

impl Sessions {
    fn new(archive: Box<dyn Archive>, snapshot: &Snapshot) -> Sessions {
        let known: HashSet<&Key> =
            archive.sessions().iter().flat_map(|it| &it.digest.keys).collect();
        let mut unarchived = Vec::new();
        for session in snapshot.sessions.iter().filter(|session| session.is_conversation()) {
            if !session.keys.iter().any(|key| known.contains(key)) {
                unarchived.push(session.digest());
            }
        }
        Sessions { archive, unarchived }
    }

    fn sum(&self, view: View, now: Time, zone: &TimeZone, home: Option<&str>) -> Sums {
        let (since, until) = (Day::Back(view.days - 1), Day::Back(0));
        let period = Period::new(Some(since), Some(until), now, zone).expect("it ends today");
        let archived = self.archive.sessions().iter().map(|session| &session.digest);
        let mut spenders = Vec::new();
        for session in archived.chain(&self.unarchived) {
            let project = session.cwd.as_deref().map(|cwd| self.archive.project_of(cwd));
            spenders.push(Spender { session, project });
        }

        let by_day = Usage::new(&spenders, Grouping::Day, period, zone);
        let spent: HashMap<&str, Totals> =
            by_day.rows.iter().filter_map(|row| Some((row.key.as_deref()?, row.totals))).collect();
        let mut days = Vec::new();
        for back in (0..i64::from(view.days)).rev() {
            let date = date_of(now, zone).saturating_sub(back.days());
            days.push((date, spent.get(date.to_string().as_str()).copied().unwrap_or_default()));
        }

        let names = Names { ids: ShortIds::among(spenders.iter().map(|it| it.session)), home };
        let table = Usage::new(&spenders, view.grouping, period, zone);
        let table = table.to_text(view.width.into(), &names).lines().map(str::to_owned).collect();
        Sums { days, totals: by_day.totals, grouping: view.grouping, table }
    }
}

impl Sums {
    fn headline(&self, cx: &Context<'_>) -> Line<'static> {
        let days = self.days.len();
        if self.totals == Totals::default() {
            return Line::styled(format!("Nothing in the last {days} days."), cx.theme.muted);
        }
        let mut line = Line::from(vec![
            Span::styled(self.amount(&self.totals), cx.theme.strong),
            Span::styled(format!(" in the last {days} days"), cx.theme.muted),
        ]);
        if let Some((_, today)) = self.days.last().filter(|(_, it)| *it != Totals::default()) {
            line.push_span(Span::styled(" · ", cx.theme.muted));
            line.push_span(Span::styled(self.amount(today), cx.theme.strong));
            line.push_span(Span::styled(" today", cx.theme.muted));
        }
        line
    }

    /// With no price at all, the page goes by tokens.
    fn has_cost(&self) -> bool {
        self.totals.cost().is_known()
    }

    fn amount(&self, totals: &Totals) -> String {
        if self.has_cost() { figures::cost(totals) } else { figures::all_tokens(totals) + " tok" }
    }

    fn size(&self, totals: &Totals) -> u64 {
        if self.has_cost() {
            totals.cost().value().map_or(0, |cost| (cost.usd() * 1e6) as u64)
        } else {
            totals.tokens.total().unwrap_or(0)
        }
    }

    /// The latest days that fit, with their amounts above and their dates below.
    fn draw_chart(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer) {
        let days = &self.days[self.days.len().saturating_sub(area.width.into())..];
        if days.is_empty() || area.height < 3 {
            return;
        }
        let step = (area.width / days.len() as u16).min(WIDEST_BAR);
        let gap = (step / 4).max(u16::from(step > 1));
        let plot = Rect { y: area.y + 1, height: area.height - 2, ..area };
        let highest = days.iter().map(|(_, totals)| self.size(totals)).max().unwrap_or(0).max(1);
        let peak = days.iter().rposition(|(_, totals)| self.size(totals) == highest);
        // Even the least amount shows.
        let least = highest.div_ceil(u64::from(plot.height) * 8);

        let mut bars = Vec::new();
        for (index, (date, totals)) in days.iter().enumerate() {
            let size = match self.size(totals) {
                0 => 0,
                size => size.max(least),
            };
            bars.push(Bar::new(size).text_value(""));
            let x = area.x + index as u16 * step;
            let mut write = |words: String, y: u16, style: Style| {
                let x =
                    x.min(area.right().saturating_sub(words.chars().count() as u16)).max(area.x);
                buffer.set_stringn(x, y, words, area.width.into(), style);
            };
            if size > 0 && (step >= LABELLED_BAR || Some(index) == peak) {
                let rows = (size * u64::from(plot.height) * 8 / highest).div_ceil(8) as u16;
                write(self.amount(totals), plot.bottom() - rows - 1, Style::new());
            }
            let back = days.len() - 1 - index;
            if step >= LABELLED_BAR {
                write(date.strftime("%a %d").to_string(), plot.bottom(), cx.theme.muted);
            } else if back.is_multiple_of(if step > 1 { 7 } else { 14 }) {
                write(date.strftime("%b %d").to_string(), plot.bottom(), cx.theme.muted);
            }
        }
        // The chart blanks the cells above its bars, where the amounts are.
        let mut drawn = Buffer::empty(plot);
        let chart = BarChart::new(bars).bar_width(step - gap).bar_gap(gap).max(highest);
        chart.render(plot, &mut drawn);
        for position in plot.positions().filter(|position| drawn[*position].symbol() != " ") {
            buffer[position].set_symbol(drawn[position].symbol()).set_style(cx.theme.model);
        }
    }
}
