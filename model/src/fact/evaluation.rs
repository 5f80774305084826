//! An attempt of an eval, and how it was judged.

use std::time::Duration;

use super::key::Key;
use super::time::Time;
use super::usage::Usage;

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
    /// The part of `reason` that other attempts can share, where that is not all of it.
    pub cause: Option<String>,
    /// Where it went wrong.
    pub stage: Stage,
    pub model: Option<String>,
    pub started: Option<Time>,
    pub duration: Option<Duration>,
    pub usage: Usage,
    pub usage_source: UsageSource,
    /// An earlier run made it, and this run took it over.
    pub reused: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The agent's turns, and all that follows them.
    #[default]
    Work,
    /// Before the agent's first turn.
    Setup,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UsageSource {
    /// A figure that the framework or the agent saved.
    #[default]
    Saved,
    /// Only the agent's transcript has it, and the attempt has not been loaded.
    UnreadTranscript,
    /// The transcript's tokens, at list prices.
    PricedTranscript,
    /// The transcript lacks some tokens or a price, so these are lower bounds.
    PartialTranscript,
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
    /// Of the commands that failed it.
    pub outputs: Vec<CommandOutput>,
    /// What the framework made of the failure.
    pub classification: Option<String>,
    pub changes: Vec<FileChange>,
}

/// What a command printed, from where it failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandOutput {
    pub command: String,
    /// How many lines come before `text`.
    pub lines_before: usize,
    pub text: String,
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
    /// The framework kept a copy, and nothing says whether it had changed.
    Kept,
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
            cause: None,
            stage: Stage::Work,
            model: None,
            started: None,
            duration: None,
            usage: Usage::default(),
            usage_source: UsageSource::Saved,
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
    pub fn new(attempt: Attempt, assertions: Vec<Assertion>, error: Option<String>) -> Evaluation {
        Evaluation {
            attempt,
            description: None,
            assertions,
            error,
            outputs: Vec::new(),
            classification: None,
            changes: Vec::new(),
        }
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

impl Assertion {
    pub fn detail(&self, label: &str) -> Option<&str> {
        let (_, value) = self.details.iter().find(|(own, _)| *own == label)?;
        Some(value)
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
            ChangeKind::Kept => "kept",
        }
    }
}
