//! Where the time went: the session's split, and its slowest turns and calls.

use std::cmp::Reverse;
use std::time::Duration;

use ratatui::text::{Line, Span};
use spanwatch_model::insight::{Phase, Place, TimeSplit};
use spanwatch_model::{Kind, NodeRef};
use spanwatch_report::figures;

use super::sheet::Sheet;
use crate::styles;

const SLOWEST: usize = 5;
const WIDEST_BAR: usize = 40;

impl Sheet<'_> {
    pub(super) fn time(&mut self) {
        let split = self.session.time_split(self.now);
        let turns = figures::plural(self.session.turns.len() as u64, "turn");
        self.heading("Time", &format!("{} in {turns}", figures::duration(split.total())));
        self.phases(&split);
        self.first_tokens();

        let turns =
            self.slowest(|node| node.kind() == Kind::Turn && node.has_children()).into_iter();
        let turns = turns.map(|(took, place)| {
            let split = self.session.turns[place.turn].time_split(self.now);
            let shares = styles::share_spans(&split, self.width.saturating_sub(32), &self.theme);
            self.entry(place, vec![shares.into(), figures::duration(took).into()])
        });
        let turns = turns.collect();
        self.spaced_table(&["slowest turns", "", "took"], turns);
        let calls =
            self.slowest(|node| node.is_innermost_call() && node.repeat_of().is_none()).into_iter();
        let calls = calls.map(|(took, place)| {
            let waits = place
                .within(self.session)
                .children()
                .filter(|child| child.human_prompt().is_some());
            let waited =
                waits.filter_map(|wait| wait.duration(self.now)).reduce(Duration::saturating_add);
            let waited =
                waited.map(|waited| Span::styled(figures::duration(waited), self.theme.waiting));
            self.entry(
                place,
                vec![waited.unwrap_or_default().into(), figures::duration(took).into()],
            )
        });
        let calls = calls.collect();
        self.spaced_table(&["slowest calls", "for you", "took"], calls);
    }

    fn phases(&mut self, split: &TimeSplit) {
        let cells = self.width.saturating_sub(26).min(WIDEST_BAR);
        for (phase, percent) in split.shares() {
            let style = styles::phase_style(phase, &self.theme);
            let name = if phase == Phase::You { "waiting for you" } else { phase.name() };
            let bar = "■".repeat((usize::from(percent) * cells).div_ceil(100));
            let figures = format!("{:>6} {percent:>3}% ", figures::duration(split[phase]));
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
        if let Some((median, slowest)) = times.get(times.len() / 2).zip(times.last()) {
            let [median, slowest] = [*median, *slowest].map(figures::duration);
            self.line(Line::from(format!(
                "{:<15}{median:>6} median, {slowest} at worst",
                "first token"
            )));
        }
    }

    fn slowest(&self, is_wanted: impl Fn(NodeRef<'_>) -> bool) -> Vec<(Duration, Place)> {
        let mut timed = Vec::new();
        for (number, turn) in self.session.turns.iter().enumerate() {
            let wanted = turn.nodes().filter(|node| is_wanted(*node) && !node.is_copy());
            timed.extend(
                wanted.filter_map(|node| Some((node.duration(self.now)?, Place::of(number, node)))),
            );
        }
        timed.retain(|(took, _)| !took.is_zero());
        timed.sort_unstable_by_key(|&(took, place)| (Reverse(took), place));
        timed.truncate(SLOWEST);
        timed
    }
}
