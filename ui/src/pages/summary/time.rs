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

/// A turn with the sums of its parts.
struct WholeTurn {
    /// That of its first part.
    root: Place,
    took: Figure<Duration>,
    split: TimeSplit,
}

impl Sheet<'_> {
    /// `split` is the sum of `splits`, which are those of the session's turns.
    pub(super) fn time(&mut self, split: &TimeSplit, splits: &[(usize, TimeSplit)]) {
        let turns = figures::plural(self.session.turn_count() as u64, "turn");
        self.heading("Time", &format!("{} in {turns}", figures::took(split.total())));
        self.phases(split);
        self.first_tokens();
        self.slowest_turns(splits);
        self.slowest_calls();
    }

    fn slowest_turns(&mut self, splits: &[(usize, TimeSplit)]) {
        let mut turns = self.whole_turns(splits);
        turns.retain(|turn| turn.took.value() > Some(Duration::ZERO));
        turns.sort_by_key(|turn| Reverse(turn.took.value()));
        let mut entries = Vec::new();
        for WholeTurn { root, took, split } in turns.into_iter().take(SLOWEST) {
            let shares = styles::share_spans(&split, self.width.saturating_sub(32), &self.theme);
            entries.push(self.entry(root, vec![shares.into(), figures::took(took).into()]));
        }
        self.spaced_table(&["slowest turns", "", "took"], entries);
    }

    /// Those in which anything happened.
    fn whole_turns(&self, splits: &[(usize, TimeSplit)]) -> Vec<WholeTurn> {
        let mut turns = Vec::new();
        for &(position, split) in splits {
            let root = self.session.turns[position].root();
            if root.kind() == Kind::Turn && root.has_children() {
                let mut took = root.duration(self.now);
                for part in self.session.later_parts(position) {
                    took = took + part.root().duration(self.now);
                }
                turns.push(WholeTurn { root: Place::of(position, root), took, split });
            }
        }
        turns
    }

    fn slowest_calls(&mut self) {
        let mut entries = Vec::new();
        for (took, place) in self.calls_by_duration().into_iter().take(SLOWEST) {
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
        let mut times: Vec<Duration> = Vec::new();
        for turn in &self.session.turns {
            let turn = turn.on_loan();
            let requests = turn.nodes().filter(|node| node.kind() == Kind::Request);
            times.extend(requests.filter_map(|request| request.usage()?.first_token()));
        }
        times.sort_unstable();
        let Some(&slowest) = times.last() else { return };
        let slowest = figures::duration(slowest);
        let median = figures::duration(times[times.len() / 2]);
        self.line(format!("{:<15}{median:>8} median, {slowest} at worst", "first token"));
    }

    /// The slowest first.
    fn calls_by_duration(&self) -> Vec<(Figure<Duration>, Place)> {
        let mut timed = Vec::new();
        for (number, turn) in self.session.turns.iter().enumerate() {
            for node in turn.on_loan().nodes() {
                let took = node.duration(self.now);
                let is_call = node.is_innermost_call() && node.repeat_of().is_none();
                if is_call && !node.is_copy() && took.value() > Some(Duration::ZERO) {
                    timed.push((took, Place::of(number, node)));
                }
            }
        }
        timed.sort_unstable_by_key(|&(took, place)| (Reverse(took.value()), place));
        timed
    }
}
