//! Saved eval runs: the listing of their attempts, and how each attempt was judged.

use std::time::Duration;

use super::content::{Cause, Remedy};
use super::key::Key;
use super::time::Time;
use super::usage::Usage;

static UNFINISHED: Remedy = Remedy::new(
    Cause::NeverEnded,
    "This eval run is still going or was killed, so only the attempts that it had saved are here.",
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
    pub started: Option<Time>,
    pub state: RunState,
    pub attempts: Vec<Attempt>,
}

/// When the parts of a run disagree, the state that comes last here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunState {
    Finished,
    Interrupted,
    /// Still going, or killed. The files do not tell these apart.
    Unfinished,
}

/// What is known of an attempt without loading it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The session that it becomes once loaded. A reused result has the key of the original.
    pub session: Key,
    pub experiment: Option<String>,
    pub eval: Option<String>,
    /// As its framework counts.
    pub number: Option<u32>,
    pub verdict: Option<Verdict>,
    /// One line on why it did not pass.
    pub reason: Option<String>,
    pub model: Option<String>,
    pub started: Option<Time>,
    pub duration: Option<Duration>,
    pub usage: Usage,
    /// An earlier run made it, and this run took it over.
    pub reused: bool,
}

/// Most in need of attention first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Failed,
    Errored,
    Passed,
    Skipped,
}

/// A loaded attempt's judgement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evaluation {
    pub attempt: Attempt,
    pub description: Option<String>,
    pub assertions: Vec<Assertion>,
    /// The message, then the stack where one is stored.
    pub error: Option<String>,
    pub changes: Vec<FileChange>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertion {
    pub name: String,
    /// None when it could not be evaluated.
    pub passed: Option<bool>,
    /// Whether failing it fails the attempt.
    pub gates: bool,
    /// Labelled values such as `expected`, `received` and `evidence`, in the order in which to show
    /// them.
    pub details: Vec<(&'static str, String)>,
    pub source: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u64,
    /// The line itself, if the run saved its sources.
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    /// Unified hunks. None when the contents were not saved.
    pub patch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    /// Added or modified: only its new contents are known.
    Written,
}

impl EvalRun {
    pub(crate) fn of_parts(parts: &[&EvalRun]) -> EvalRun {
        let mut seen = rustc_hash::FxHashSet::default();
        let attempts = parts
            .iter()
            .flat_map(|part| &part.attempts)
            .filter(|attempt| seen.insert(attempt.session));
        EvalRun {
            name: parts[0].name.clone(),
            started: parts[0].started,
            state: parts.iter().map(|part| part.state).fold(RunState::Finished, RunState::max),
            attempts: attempts.cloned().collect(),
        }
    }
}

impl RunState {
    pub fn remedy(self) -> Option<&'static Remedy> {
        match self {
            RunState::Finished => None,
            RunState::Interrupted => Some(&INTERRUPTED),
            RunState::Unfinished => Some(&UNFINISHED),
        }
    }
}

impl Attempt {
    /// An attempt of which nothing is known yet.
    pub fn new(session: Key) -> Attempt {
        Attempt {
            session,
            experiment: None,
            eval: None,
            number: None,
            verdict: None,
            reason: None,
            model: None,
            started: None,
            duration: None,
            usage: Usage::default(),
            reused: false,
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Failed | Verdict::Errored))
    }

    /// `coding/fix-cart #0`.
    pub fn label(&self) -> Option<String> {
        let number = self.number.map(|number| format!(" #{number}")).unwrap_or_default();
        Some(format!("{}{number}", self.eval.as_ref()?))
    }
}

impl Evaluation {
    /// Fills in the attempt's `reason`, unless it has one: the error, or the assertion that decided
    /// the verdict.
    pub fn new(
        mut attempt: Attempt,
        assertions: Vec<Assertion>,
        error: Option<String>,
    ) -> Evaluation {
        let unmet = assertions.iter().filter(|assertion| assertion.passed != Some(true));
        let decisive =
            unmet.min_by_key(|assertion| !assertion.gates).filter(|_| attempt.is_failure());
        let first_line = error.as_ref().and_then(|error| error.lines().next());
        let unmet = decisive.map(|assertion| format!("not met: {}", assertion.name));
        attempt.reason = attempt.reason.or(first_line.map(str::to_owned)).or(unmet);
        Evaluation { attempt, description: None, assertions, error, changes: Vec::new() }
    }

    /// Orders two readings of one attempt. A run can save its verdicts long after its attempts'
    /// files.
    pub(crate) fn merit(&self) -> impl Ord + use<> {
        (
            self.attempt.verdict.is_some(),
            !self.attempt.reused,
            self.assertions.len(),
            self.changes.len(),
        )
    }
}

impl Verdict {
    pub const ALL: [Verdict; 4] =
        [Verdict::Failed, Verdict::Errored, Verdict::Passed, Verdict::Skipped];

    pub fn name(self) -> &'static str {
        match self {
            Verdict::Failed => "failed",
            Verdict::Errored => "errored",
            Verdict::Passed => "passed",
            Verdict::Skipped => "skipped",
        }
    }

    pub fn named(name: &str) -> Option<Verdict> {
        Verdict::ALL.into_iter().find(|verdict| verdict.name() == name)
    }
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            ChangeKind::Added => "added",
            ChangeKind::Modified => "modified",
            ChangeKind::Deleted => "deleted",
            ChangeKind::Written => "written",
        }
    }
}
