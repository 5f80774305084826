//! Pairs each call with its result, its prompt and its span.

use rustc_hash::FxHashMap;

use super::attempt_log::{AttemptLog, StepId, StepKind};
use super::call::{Call, CallResult};
use super::span_matching::find_spans;
use super::spans::Span;
use super::windows::Window;
use crate::api::tools::Tools;

/// An attempt's calls, by the steps and the spans that belong to them.
#[derive(Default)]
pub(super) struct Calls<'a> {
    all: Vec<Call<'a>>,
    by_step: FxHashMap<StepId, usize>,
    by_span: FxHashMap<usize, usize>,
}

impl<'a> Calls<'a> {
    pub fn pair(log: &'a AttemptLog<'_>, windows: &[Window], tools: Tools) -> Calls<'a> {
        let mut calls = Calls::default();
        calls.pair_steps(log);
        calls.pair_spans(&log.spans, windows, tools);
        calls
    }

    /// The call that a step makes, asks about or ends.
    pub fn of_step(&self, step: StepId) -> Option<&Call<'a>> {
        self.by_step.get(&step).map(|&index| &self.all[index])
    }

    pub fn of_span(&self, span: usize) -> Option<&Call<'a>> {
        self.by_span.get(&span).map(|&index| &self.all[index])
    }

    /// Ids repeat within an attempt, so a result belongs to the newest open call with its id. A
    /// prompt belongs to the oldest open call of its round that fits it.
    fn pair_steps(&mut self, log: &'a AttemptLog<'_>) {
        let mut open: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (round_index, round) in log.rounds.iter().enumerate() {
            let mut unasked: Vec<usize> = Vec::new();
            for (step_index, step) in round.steps.iter().enumerate() {
                let here = StepId { round: round_index, step: step_index };
                match &step.kind {
                    StepKind::Call { id, name, starts_subagent, class } => {
                        let index = self.all.len();
                        self.all.push(Call {
                            id,
                            name,
                            class: *class,
                            starts_subagent: *starts_subagent,
                            made_at: here,
                            was_asked_about: false,
                            result: None,
                            span: None,
                            is_span_guessed: false,
                        });
                        self.by_step.insert(here, index);
                        open.entry(id).or_default().push(index);
                        unasked.push(index);
                    }
                    StepKind::Result { id, outcome } => {
                        if let Some(index) = open.get_mut(&**id).and_then(Vec::pop) {
                            let result = CallResult { round: round_index, outcome: *outcome };
                            self.all[index].result = Some(result);
                            self.by_step.insert(here, index);
                        }
                    }
                    StepKind::Ask { about, .. } => {
                        unasked.retain(|&index| self.all[index].result.is_none());
                        let fits = |&index: &usize| self.all[index].may_be(about);
                        if let Some(position) = unasked.iter().position(fits) {
                            let index = unasked.remove(position);
                            self.all[index].was_asked_about = true;
                            self.by_step.insert(here, index);
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    /// A call ran in the round that has its result. One that was refused never ran.
    fn pair_spans(&mut self, spans: &[Span<'_>], windows: &[Window], tools: Tools) {
        let mut by_round: Vec<Vec<&mut Call<'a>>> = windows.iter().map(|_| Vec::new()).collect();
        for call in &mut self.all {
            if !call.was_refused() {
                let round = call.result.map_or(call.made_at.round, |result| result.round);
                by_round[round].push(call);
            }
        }
        for (calls, window) in by_round.iter_mut().zip(windows) {
            find_spans(calls, spans, window, tools);
        }
        for (index, call) in self.all.iter().enumerate() {
            if let Some(span) = call.span {
                self.by_span.insert(span, index);
            }
        }
    }
}
