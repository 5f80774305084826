//! The words and figures of the tree's rows.

use std::time::Duration;

use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Place, Series};
use spanwatch_model::{Figure, Kind, NodeRef, Session, Status, Time};
use spanwatch_report::{figures, finding, label};

use crate::outline::{Row, Shape, idle_time};
use crate::panes::gists::Gists;
use crate::panes::words::Words;
use crate::{Context, paint, styles};

const DAY: &str = "%a %-d %b";

pub struct RowLines<'a> {
    pub session: &'a Session,
    pub gists: &'a Gists,
    pub cx: &'a Context<'a>,
}

impl RowLines<'_> {
    pub fn words(&self, row: Row, cells: usize) -> Line<'static> {
        let (node, theme) = (row.place.within(self.session), self.cx.theme);
        let words = match (row.shape, node.series()) {
            (Shape::Idle, _) => return paint::fit(self.idle(row.place.turn), cells),
            (Shape::Series, Some(series)) => {
                Words::of_label(&label::series(series, node.turn, self.session), node, theme)
            }
            _ if matches!(node.kind(), Kind::Turn | Kind::Prompt) => self.prompt(row.place),
            _ => self.nodes(row),
        };
        words.fit(cells, theme)
    }

    /// From the start of the row's first node to the end of its last. A running clock is that of
    /// the node which runs.
    pub fn duration(&self, row: Row) -> Line<'static> {
        let (node, theme) = (row.place.within(self.session), self.cx.theme);
        let took = match (row.shape, node.series()) {
            (Shape::Idle, _) => return Line::default(),
            (Shape::Series, Some(series)) => series_duration(series),
            _ if node.is_late_root() => return Line::default(),
            _ if node.is_open() => {
                let clock = figures::marked(node.duration(self.cx.now), figures::clock);
                return Line::styled(clock, theme.status(node.status()).1);
            }
            _ if is_instant(node) && !row.is_joined() => return Line::default(),
            _ => self.joined_duration(node.turn.node(row.head), node),
        };
        Line::styled(figures::took(took), theme.muted)
    }

    /// What a turn cost, or else its tokens. Nothing if it used no model.
    pub fn spending(&self, turn: NodeRef<'_>) -> Option<Span<'static>> {
        let totals = &self.session.turn_totals(turn.turn);
        let spent = if totals.cost().is_known() {
            figures::cost(totals)
        } else if totals.tokens.total().is_some() {
            format!("{} tokens", figures::all_tokens(totals))
        } else {
            return None;
        };
        Some(spent.into())
    }

    pub fn time_split(&self, turn: NodeRef<'_>, cells: usize) -> Line<'static> {
        if turn.turn.lacks_sketch() {
            return Line::default();
        }
        styles::share_spans(&turn.turn.time_split(self.cx.now), cells, self.cx.theme).into()
    }

    /// `#12 14:03`, with the day if that is not the one of the turn before.
    pub fn number_and_time(&self, turn: usize) -> String {
        let start = self.session.turns[turn].root().began();
        let mut parts = Vec::new();
        // Turns that were dropped from memory would have to be counted too.
        if !self.session.has_dropped_turns() {
            parts.push(format!("#{}", self.session.turn_number(turn)));
        }
        parts.extend(self.new_day(turn));
        parts.push(self.local(start, "%H:%M"));
        parts.join(" ")
    }

    fn nodes(&self, row: Row) -> Words {
        let (tail, theme) = (row.place.within(self.session), self.cx.theme);
        let mut words = Words::of(tail, self.gists.get(tail), self.session, self.cx);
        let above = tail.ancestors().take_while(|above| above.index >= row.head);
        for node in std::iter::once(tail).chain(above) {
            self.add_finding(Place::of(row.place.turn, node), &mut words);
            match node.kind() {
                _ if node.index == tail.index => {}
                Kind::Request => words.lead.insert(0, Span::styled("llm › ", theme.muted)),
                _ => words.add_answers(node, self.cx),
            }
        }
        words
    }

    fn prompt(&self, place: Place) -> Words {
        let (node, theme) = (place.within(self.session), self.cx.theme);
        let mut words = Words::of_label(&label::node(node, self.session), node, theme);
        let mut lead = Vec::new();
        if node.kind() == Kind::Prompt {
            lead.push(Span::styled("› ", theme.user));
        } else {
            lead.push(Span::styled(format!("{} ", self.number_and_time(place.turn)), theme.muted));
            let status =
                if node.turn.has_pending_prompts() { Status::Waiting } else { node.status() };
            if status != Status::Completed {
                let (glyph, style) = theme.status(status);
                lead.push(Span::styled(format!("{glyph} "), style));
            }
        }
        if node.is_copy() {
            lead.push(Span::styled("inherited: ", theme.muted));
        } else if node.kind() == Kind::Turn && self.session.is_abandoned(place.turn) {
            lead.push(Span::styled("abandoned: ", theme.muted));
        } else if node.provenance().is_continued {
            lead.push(Span::styled("continued: ", theme.muted));
        }
        words.lead = lead;
        self.add_finding(place, &mut words);
        words
    }

    fn add_finding(&self, place: Place, words: &mut Words) {
        let theme = self.cx.theme;
        if let Some(found) = self.session.findings_at(place).first() {
            let mark = format!("{} ", finding::mark(found));
            words.marks.push(Span::styled(mark, theme.waiting.patch(theme.strong)));
        }
    }

    fn idle(&self, turn: usize) -> Line<'static> {
        let idle = idle_time(self.session, turn);
        let time = match idle.as_secs() / 60 {
            minutes @ ..60 => format!("{minutes} min"),
            _ => figures::duration(idle),
        };
        Line::styled(format!("── {time} idle ──"), self.cx.theme.muted)
    }

    /// The first turn has a day only in a session that has several.
    fn new_day(&self, turn: usize) -> Option<String> {
        let turns = &self.session.turns;
        let other = turn.checked_sub(1).unwrap_or(turns.len() - 1);
        let day = self.local(turns[turn].root().began(), DAY);
        (day != self.local(turns[other].root().began(), DAY)).then_some(day)
    }

    fn local(&self, time: Time, format: &str) -> String {
        figures::local(time, &self.cx.settings.zone, format)
    }

    fn joined_duration(&self, head: NodeRef<'_>, tail: NodeRef<'_>) -> Figure<Duration> {
        let own = tail.duration(self.cx.now);
        if head.index == tail.index {
            return own;
        }
        // The time before the last node began stands as well as that of the first.
        head.duration(self.cx.now).map(|_| tail.start().since(head.start())) + own
    }
}

fn series_duration(series: &Series) -> Figure<Duration> {
    match series.precision {
        Some(precision) => Figure::new(series.end.since(series.start), precision),
        None => Figure::Unknown,
    }
}

fn is_instant(node: NodeRef<'_>) -> bool {
    let may_lack_end = node.provenance().has_estimated_time() || node.kind() == Kind::Turn;
    let has_one_time = may_lack_end && node.end() == Some(node.start());
    node.kind() == Kind::Prompt || has_one_time
}
