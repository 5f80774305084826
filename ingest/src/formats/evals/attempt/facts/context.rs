//! What has been worked out about an attempt before any of its facts is emitted.

use spanwatch_model::{
    Channel, Content, Counted, Dialect, Encoding, Evaluation, Fact, Field, Key, Location, Outcome,
    Role, Tokens,
};

use crate::api::{Sink, tools};
use crate::formats::evals::attempt::attempt_log::{AttemptLog, StepId, Text};
use crate::formats::evals::attempt::pairing::Calls;
use crate::formats::evals::attempt::spans::{SpanKind, ancestors};
use crate::formats::evals::attempt::windows::Window;
use crate::transport::files::Saved;
use crate::wire::json::Raw;

pub static STEPS: Dialect = Dialect {
    name: "eval results",
    channel: Channel::Results,
    counts: Counted::TOOL_CALLS.union(Counted::SUBAGENTS),
    expects: &[],
};
pub static SPANS: Dialect = Dialect {
    name: "spans in eval results",
    channel: Channel::Spans,
    counts: Counted::all(),
    expects: &[],
};

pub(super) struct Context<'a> {
    pub log: &'a AttemptLog<'a>,
    pub windows: &'a [Window],
    pub calls: Calls<'a>,
    pub evaluation: &'a Evaluation,
    /// Whether the requests' own token counts fit into the attempt's total. Agents differ in what
    /// they count.
    pub trusts_span_tokens: bool,
    pub steps_file: Option<SourceFile<'a>>,
    spans_file: Option<SourceFile<'a>>,
}

/// A file that records are slices of, and the number that bodies know it by.
#[derive(Clone, Copy)]
pub(super) struct SourceFile<'a> {
    text: &'a str,
    pub source: u32,
}

impl<'a> Context<'a> {
    pub fn new(
        log: &'a AttemptLog<'a>,
        windows: &'a [Window],
        evaluation: &'a Evaluation,
        out: &Sink<'_>,
    ) -> Context<'a> {
        let requests = log.spans.iter().filter(|span| span.kind == SpanKind::Model);
        let counted = requests.fold(Tokens::default(), |sum, span| sum + span.tokens);
        let total = evaluation.attempt.usage.tokens;
        Context {
            log,
            windows,
            calls: Calls::pair(log, windows, out.tools()),
            evaluation,
            trusts_span_tokens: total.total().is_none()
                || (counted.prompt() <= total.prompt() && counted.output <= total.output),
            steps_file: log.steps_file.and_then(|file| SourceFile::register(file, out)),
            spans_file: log.spans_file.and_then(|file| SourceFile::register(file, out)),
        }
    }

    /// Emits a fact, with the place on disk of the record that it came from.
    pub fn emit(&self, fact: Fact, record: Raw<'_>, out: &mut Sink<'_>) {
        let files = [self.steps_file, self.spans_file];
        let location = files.into_iter().flatten().find_map(|file| file.locate(record));
        out.mention(self.evaluation.attempt.session, fact.read_from(location));
    }

    pub fn is_last(&self, round: usize) -> bool {
        round + 1 == self.log.rounds.len()
    }

    pub fn outcome_of(&self, index: usize) -> Outcome {
        let round = &self.log.rounds[index];
        let was_cut_short =
            self.is_last(index) && round.steps.is_empty() && self.evaluation.error.is_some();
        round.outcome.unwrap_or(if was_cut_short { Outcome::Failed } else { Outcome::Completed })
    }

    /// Frameworks also nest agent spans as mere wrappers, so a subagent's span has to be a call or
    /// lie in one.
    pub fn is_subagent(&self, span: usize) -> bool {
        let spans = &self.log.spans;
        if spans[span].kind != SpanKind::Agent {
            return false;
        }
        self.calls.of_span(span).is_some()
            || spans[span].call_id.is_some()
            || ancestors(spans, span).any(|above| spans[above].kind == SpanKind::Tool)
    }

    /// The span of the subagent whose work a span is.
    pub fn subagent_above(&self, span: usize) -> Option<usize> {
        ancestors(&self.log.spans, span).find(|&above| self.is_subagent(above))
    }
}

impl<'a> SourceFile<'a> {
    /// None for text that no file holds as it is.
    fn register(file: &'a Saved, out: &Sink<'_>) -> Option<SourceFile<'a>> {
        let source = out.bodies().add_file(file.path.as_ref()?);
        Some(SourceFile { text: &file.text, source })
    }

    /// None for a record that is not a slice of this file.
    fn locate(self, record: Raw<'_>) -> Option<Location> {
        let json = record.json()?;
        let offset = json.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        if offset >= self.text.len() {
            return None;
        }
        Some(Location {
            source: self.source,
            offset: offset as u64,
            len: json.len() as u32,
            encoding: Encoding::Json,
            check: spanwatch_model::hash(json.as_bytes()) as u32,
        })
    }
}

/// Ids repeat or are missing, so a node is known by the position of the step that began it.
pub(super) fn step_key(role: Role, id: StepId) -> Key {
    Key::new(role, format!("{}/{}", id.round, id.step))
}

pub fn span_key(role: Role, index: usize) -> Key {
    Key::new(role, format!("span {index}"))
}

pub fn content(field: Field, text: Option<Text<'_>>, out: &mut Sink<'_>) -> Option<Content> {
    let Text { value, gap } = text?;
    let Some(json) = value.json() else {
        return gap.map(|gap| Content::withheld(field, gap));
    };
    let content = if field == Field::Input {
        tools::input(value.str().as_deref().unwrap_or(json), out)
    } else {
        out.json(field, value)?
    };
    match gap {
        Some(gap) => Some(content.cut(gap)),
        None => Some(content),
    }
}
