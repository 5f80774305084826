//! One tree from what eval frameworks save of an attempt: steps without times, and perhaps spans
//! without text.
//!
//! A format fills in a [`Script`]. `join` finds each call's span, `clock` estimates the times that
//! are left, and `tree` states the facts.

mod clock;
mod join;
mod spans;
mod tree;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use spanwatch_model::{
    About, Channel, Evaluation, Field, Key, Observation, Outcome, Rank, Ranked, Remedy, Report,
    Role, SessionGap, Time, ToolClass,
};

pub use spans::{Span, SpanKind};

use crate::api::Sink;
use crate::transport::files::Saved;
use crate::wire::json::Raw;

/// What happened in an attempt, in order.
#[derive(Default)]
pub struct Script<'a> {
    pub sends: Vec<Send<'a>>,
    pub spans: Vec<Span<'a>>,
    /// The files that the steps and the spans are slices of.
    pub steps_file: Option<&'a Saved>,
    pub spans_file: Option<&'a Saved>,
    /// Where to put an attempt that has no time of its own and no spans.
    pub near: Option<Time>,
}

/// One message to the agent and all that it did until it stopped. An answer to a prompt is a send,
/// but not a turn.
#[derive(Default)]
pub struct Send<'a> {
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
    pub what: What<'a>,
    pub text: Option<Text<'a>>,
    pub record: Raw<'a>,
}

pub enum What<'a> {
    Reply,
    Thinking,
    /// `id` pairs it with its result, and need not be unique.
    Call {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        class: Option<ToolClass>,
        subagent: bool,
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
    Note(Cow<'a, str>),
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

impl<'a> Text<'a> {
    pub fn whole(value: Raw<'a>) -> Option<Text<'a>> {
        value.exists().then_some(Text { value, gap: None })
    }
}

impl<'a> Script<'a> {
    /// Adds a step to the latest send. Steps before the first message get a send without one.
    pub fn push(&mut self, step: Step<'a>) {
        match self.sends.last_mut() {
            Some(send) => send.steps.push(step),
            None => self.sends.push(Send { steps: vec![step], ..Send::default() }),
        }
    }

    pub fn tell(mut self, evaluation: &Evaluation, out: &mut Sink<'_>) {
        spans::prepare(&mut self.spans);
        let windows = clock::windows(&mut self, &evaluation.attempt);
        let calls = join::calls(&self, &windows);
        tree::tell(&self, &windows, &calls, evaluation, out);
    }
}

/// Introduces an attempt's session with its judgement and totals, and says that nothing more will
/// happen in it.
pub fn conclude(
    evaluation: Evaluation,
    mut about: About,
    llm_requests: Option<u64>,
    out: &mut Sink<'_>,
) {
    let attempt = &evaluation.attempt;
    let session = attempt.session;
    if attempt.usage != Default::default() || llm_requests.is_some() {
        let at =
            attempt.started.zip(attempt.duration).map(|(started, duration)| started + duration);
        let (key, channel) = (session.as_role(Role::Record), Channel::Results);
        out.report(session, Report { key, channel, at, usage: attempt.usage, llm_requests });
    }
    about.title = Ranked::new(Rank::Imposed, attempt.label());
    about.eval = Some(Arc::new(evaluation));
    out.about(session, about);
    out.observe(session, Observation::Over(Time::MAX));
}

/// Notes something that an attempt lacks as a whole.
pub fn lacks(session: Key, field: Field, remedy: &'static Remedy, out: &mut Sink<'_>) {
    out.observe(session, Observation::Gap(SessionGap { field, remedy, key: session }));
}

/// The time in a folder name that starts like `2027-01-02T12-30-10-363Z` or
/// `2027-01-02T12-30-10.363Z`.
pub fn time_in_name(name: &str) -> Option<Time> {
    let (date, clock) = name.get(..24)?.strip_suffix('Z')?.split_once('T')?;
    let [hour, minute, second, millis] = clock.split(['-', '.', ':']).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    crate::wire::json::parse_time(&format!("{date}T{hour}:{minute}:{second}.{millis}Z"))
}

/// A string's text or another value's JSON, cut to what is worth keeping in memory.
pub fn excerpt(value: Raw<'_>) -> Option<String> {
    let text = value.str().or(value.json().map(Cow::Borrowed))?;
    Some(shortened(&text)).filter(|text| !text.is_empty())
}

pub fn shortened(text: &str) -> String {
    const LONGEST: usize = 16 << 10;
    let kept = &text[..text.floor_char_boundary(LONGEST)];
    match text.len() - kept.len() {
        0 => kept.to_owned(),
        rest => format!("{kept}\n… and {rest} more bytes in the results folder"),
    }
}

pub fn millis(value: Raw<'_>) -> Option<Duration> {
    Duration::try_from_secs_f64(value.f64()? / 1000.0).ok()
}

/// Lines count from 1.
pub fn source_line(source: &str, line: u64) -> Option<String> {
    source
        .lines()
        .nth(usize::try_from(line).ok()?.checked_sub(1)?)
        .map(|line| shortened(line.trim()))
}
