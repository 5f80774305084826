//! A saved eval run, and the listing of its attempts.

use std::time::Duration;

use super::content::{Cause, Remedy};
use super::evaluation::Attempt;
use super::time::Time;

static UNFINISHED: Remedy = Remedy::new(
    Cause::NeverEnded,
    "This eval run is still going or was killed, so only the attempts that it had saved are here.",
    &[],
);
static RUNNING: Remedy = Remedy::new(
    Cause::NeverEnded,
    "This eval run is still going, so only the attempts that it has saved are here.",
    &[],
);
static KILLED: Remedy = Remedy::new(
    Cause::NeverEnded,
    "This eval run was killed, so only the attempts that it had saved are here.",
    &[],
);
static INTERRUPTED: Remedy = Remedy::new(
    Cause::NeverEnded,
    "This eval run was interrupted, so the attempts that had not finished are empty or missing.",
    &[],
);

/// One invocation of an eval framework, which can cover several experiments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvalRun {
    /// The name of its folder, or its id.
    pub name: String,
    /// In order of name.
    pub experiments: Vec<String>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub state: RunState,
    /// Known only while it is running.
    pub pending: Option<Pending>,
    pub attempts: Vec<Attempt>,
    /// It lies beside the run that the user named, and is listed only to compare with.
    pub is_sibling: bool,
}

/// The attempts that a run has not finished yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    pub running: u32,
    pub queued: u32,
}

/// When the parts of a run disagree, the state that comes last here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunState {
    Finished,
    Interrupted,
    /// Still going, or killed. The files do not tell these apart.
    Unfinished,
    Killed,
    Running,
}

impl EvalRun {
    /// Its experiments are those of its attempts.
    pub fn new(
        name: String,
        started: Option<Time>,
        state: RunState,
        attempts: Vec<Attempt>,
    ) -> EvalRun {
        let mut run = EvalRun {
            name,
            experiments: Vec::new(),
            started,
            ended: None,
            state,
            pending: None,
            attempts: Vec::new(),
            is_sibling: false,
        };
        for experiment in attempts.iter().filter_map(|attempt| attempt.experiment.as_deref()) {
            run.add_experiment(experiment);
        }
        run.attempts = attempts;
        run
    }

    pub fn add_experiment(&mut self, name: &str) {
        if let Err(place) = self.experiments.binary_search_by(|known| known.as_str().cmp(name)) {
            self.experiments.insert(place, name.to_owned());
        }
    }

    /// By the clock. Attempts run side by side, so the sum of theirs is more.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.ended?.since(self.started?))
    }

    /// What the attempts show of the duration of a run that saved no end.
    pub fn least_duration(&self) -> Option<Duration> {
        let mut least = None;
        for attempt in self.attempts.iter().filter(|attempt| !attempt.reused) {
            let Some(took) = attempt.duration else { continue };
            let offset = match (attempt.started, self.started) {
                (Some(own), Some(run)) => own.since(run),
                _ => Duration::ZERO,
            };
            least = least.max(Some(offset.saturating_add(took)));
        }
        least
    }

    pub(crate) fn of_parts(parts: &[&EvalRun]) -> EvalRun {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut run =
            EvalRun::new(parts[0].name.clone(), parts[0].started, RunState::Finished, Vec::new());
        for part in parts {
            run.state = run.state.max(part.state);
            for experiment in &part.experiments {
                run.add_experiment(experiment);
            }
            if let Some(pending) = part.pending {
                let sum = run.pending.get_or_insert_default();
                sum.running = sum.running.saturating_add(pending.running);
                sum.queued = sum.queued.saturating_add(pending.queued);
            }
            let unseen = part.attempts.iter().filter(|attempt| seen.insert(attempt.session));
            run.attempts.extend(unseen.cloned());
        }
        if parts.iter().all(|part| part.ended.is_some()) {
            run.ended = parts.iter().filter_map(|part| part.ended).max();
        }
        run
    }
}

impl RunState {
    pub fn remedy(self) -> Option<&'static Remedy> {
        match self {
            RunState::Finished => None,
            RunState::Interrupted => Some(&INTERRUPTED),
            RunState::Unfinished => Some(&UNFINISHED),
            RunState::Killed => Some(&KILLED),
            RunState::Running => Some(&RUNNING),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            RunState::Finished => "finished",
            RunState::Interrupted => "interrupted",
            RunState::Unfinished => "unfinished",
            RunState::Killed => "killed",
            RunState::Running => "running",
        }
    }

    /// Whether it is known that no more will be saved.
    pub fn is_over(self) -> bool {
        !matches!(self, RunState::Unfinished | RunState::Running)
    }
}
