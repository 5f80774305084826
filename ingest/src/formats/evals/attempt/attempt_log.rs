//! What a format has read of an attempt, in words that all the formats share.

use std::borrow::Cow;
use std::time::Duration;

use spanwatch_model::{Outcome, Remedy, Time, ToolClass};

use super::spans::Span;
use crate::transport::files::Saved;
use crate::wire::json::Raw;

/// What happened in an attempt, in order.
#[derive(Default)]
pub struct AttemptLog<'a> {
    pub rounds: Vec<Round<'a>>,
    pub spans: Vec<Span<'a>>,
    /// The files that the steps and the spans are slices of.
    pub steps_file: Option<&'a Saved>,
    pub spans_file: Option<&'a Saved>,
    /// Where to put an attempt that has no time of its own and no spans.
    pub fallback_start: Option<Time>,
}

/// One message to the agent and all that it did until it stopped. An answer to a prompt begins a
/// round, but not a turn.
#[derive(Default)]
pub struct Round<'a> {
    pub message: Option<Text<'a>>,
    pub record: Raw<'a>,
    /// Tells an attempt's conversations apart, where that is stored.
    pub conversation: Cow<'a, str>,
    pub steps: Vec<Step<'a>>,
    pub timing: Option<Timing>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// From the start of the attempt.
    pub offset: Duration,
    pub duration: Duration,
}

pub struct Step<'a> {
    pub kind: StepKind<'a>,
    pub text: Option<Text<'a>>,
    pub record: Raw<'a>,
}

/// A round's index, and a step's within it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StepId {
    pub round: usize,
    pub step: usize,
}

pub enum StepKind<'a> {
    Reply,
    Thinking,
    /// `id` pairs it with its result, and need not be unique.
    Call {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        class: Option<ToolClass>,
        starts_subagent: bool,
    },
    Result {
        id: Cow<'a, str>,
        outcome: Outcome,
    },
    /// A prompt for a person, and the tool that it is about.
    Ask {
        about: Subject<'a>,
        options: Option<String>,
    },
    Compaction,
    Error,
    /// Anything else that is worth a row, under this name.
    Other(Cow<'a, str>),
}

pub enum Subject<'a> {
    Tool(Cow<'a, str>),
    Nothing,
    /// The format does not say, so it is about a call if one is open.
    Unknown,
}

/// A string or other JSON value, and why it is not whole.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub value: Raw<'a>,
    pub gap: Option<&'static Remedy>,
}

impl<'a> AttemptLog<'a> {
    /// Adds a step to the latest round. Steps before the first message get a round without one.
    pub fn push(&mut self, step: Step<'a>) {
        match self.rounds.last_mut() {
            Some(round) => round.steps.push(step),
            None => self.rounds.push(Round { steps: vec![step], ..Round::default() }),
        }
    }

    pub(super) fn step(&self, id: StepId) -> &Step<'a> {
        &self.rounds[id.round].steps[id.step]
    }

    /// An answer is stored as the message after a round that stopped at a prompt.
    pub(super) fn is_answer(&self, round: usize) -> bool {
        if round == 0 || round >= self.rounds.len() {
            return false;
        }
        let before = &self.rounds[round - 1];
        before.conversation == self.rounds[round].conversation
            && before.steps.iter().any(|step| matches!(step.kind, StepKind::Ask { .. }))
    }
}

impl<'a> Text<'a> {
    pub fn whole(value: Raw<'a>) -> Option<Text<'a>> {
        value.exists().then_some(Text { value, gap: None })
    }
}
