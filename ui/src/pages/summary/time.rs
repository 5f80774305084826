//! Where the time went: the session's split, and its slowest turns and calls.

use std::cmp::Reverse;
use std::time::Duration;

use ratatui::text::Span;
use spanwatch_model::insight::{Phase, Place, TimeSplit};
use spanwatch_model::{Figure, Kind, NodeRef, UnmarkedWait};
use spanwatch_report::{figures, finding};

use super::sheet::Sheet;
use crate::styles;

const SLOWEST: usize = 5;
const WIDEST_BAR: usize = 40;

impl Sheet<'_> {
    pub(super) fn time(&mut self) {
        let split = self.session.time_split(self.now);
        let turns = figures::plural(self.session.turn_count() as u64, "turn");
        self.heading("Time", &format!("{} in {turns}", figures::took(split.total())));
        self.phases(&split);
        self.first_tokens();
        self.slowest_turns();
        self.slowest_calls();
    }

    fn slowest_turns(&mut self) {
        let mut entries = Vec::new();
        for (took, place) in self.slowest(|node| node.kind() == Kind::Turn && node.has_children()) {
            let split = self.session.turns[place.turn].time_split(self.now);
            let shares = styles::share_spans(&split, self.width.saturating_sub(32), &self.theme);
            entries.push(self.entry(place, vec![shares.into(), figures::took(took).into()]));
        }
        self.spaced_table(&["slowest turns", "", "took"], entries);
    }

    fn slowest_calls(&mut self) {
        let mut entries = Vec::new();
        let is_call = |node: NodeRef<'_>| node.is_innermost_call() && node.repeat_of().is_none();
        for (took, place) in self.slowest(is_call) {
            let waited = self.waited_for_user(place.within(self.session));
            let waited = Span::styled(waited.unwrap_or_default(), self.theme.waiting);
            entries.push(self.entry(place, vec![waited.into(), figures::took(took).into()]));
        }
        self.spaced_table(&["slowest calls", "for you", "took"], entries);
    }

    /// None for a call that is known not to have waited.
    fn waited_for_user(&self, call: NodeRef<'_>) -> Option<String> {
        let waited = match (call.unmarked_wait(self.now), call.duration(self.now).value()) {
            (Some(UnmarkedWait::Probable), Some(took)) => Figure::Estimated(took),
            (Some(_), _) => Figure::Unknown,
            (None, _) => {
                let waits = call.children().filter(|child| child.human_prompt().is_some());
                waits.map(|wait| wait.duration(self.now)).reduce(|sum, next| sum + next)?
            }
        };
        Some(figures::took(waited))
    }

    fn phases(&mut self, split: &TimeSplit) {
        let cells = self.width.saturating_sub(29).min(WIDEST_BAR);
        for share in split.shares() {
            let phase = share.phase;
            let style = styles::phase_style(phase, &self.theme);
            let name = if phase == Phase::You { "waiting for you" } else { phase.name() };
            let percent = usize::from(share.percent.value().unwrap_or(0));
            let bar = "■".repeat((percent * cells).div_ceil(100));
            let took = figures::took(split.part(phase));
            let figures = format!("{took:>8} {:>4} ", finding::percent(share));
            self.line(vec![
                Span::styled(format!("{name:<15}"), style),
                figures.into(),
                Span::styled(bar, style),
            ]);
        }
    }

    fn first_tokens(&mut self) {
        let requests = self.session.nodes().filter(|node| node.kind() == Kind::Request);
        let mut times: Vec<Duration> =
            requests.filter_map(|request| request.usage()?.first_token()).collect();
        times.sort_unstable();
        let Some(&slowest) = times.last() else { return };
        let slowest = figures::duration(slowest);
        let median = figures::duration(times[times.len() / 2]);
        self.line(format!("{:<15}{median:>8} median, {slowest} at worst", "first token"));
    }

    fn slowest(&self, is_wanted: impl Fn(NodeRef<'_>) -> bool) -> Vec<(Figure<Duration>, Place)> {
        let mut timed = Vec::new();
        for (number, turn) in self.session.turns.iter().enumerate() {
            for node in turn.nodes().filter(|node| is_wanted(*node) && !node.is_copy()) {
                let took = node.duration(self.now);
                if took.value() > Some(Duration::ZERO) {
                    timed.push((took, Place::of(number, node)));
                }
            }
        }
        timed.sort_unstable_by_key(|&(took, place)| (Reverse(took.value()), place));
        timed.truncate(SLOWEST);
        timed
    }
}
