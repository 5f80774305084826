//! The spans of the `diagnostics-otel` plugin. Their names change with its settings, so attributes
//! decide what they are.

use spanwatch_model::{
    About, Cause, Channel, Counted, Dialect, Fact, Handover, Kind, Observation, Outcome, Remedy,
    Report, Role, Tokens, Usage,
};

use super::keys::{AGENT, reply_mark};
use crate::api::{Latest, Notes, Producer, Sink};
use crate::formats::genai::step::{Operation, Step};
use crate::formats::genai::{Hidden, semconv, usage};
use crate::wire::otlp::{Attributes, Scope, Span};

static DIALECT: Dialect = Dialect {
    name: "OpenClaw diagnostics",
    channel: Channel::Spans,
    counts: Counted::all().difference(Counted::SUBAGENTS),
    expects: &[],
};

/// The plugin's documentation has a switch for this, which has not been seen to work.
static NOT_CAPTURED: Remedy = Remedy::new(
    Cause::Redacted,
    "OpenClaw exports no content by default. Its transcript has it all.",
    &[],
);

#[derive(Default)]
struct Spans {
    /// The processes whose requests carry their own tokens.
    counted: Latest<()>,
}

pub fn spans() -> Box<dyn Producer> {
    Box::<Spans>::default()
}

impl Producer for Spans {
    fn span(&mut self, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
        let name = span.name();
        let attributes = &span.attributes[..];
        let has_own_attributes =
            || attributes.iter().any(|attribute| attribute.key.starts_with(b"openclaw."));
        if !name.starts_with("openclaw.") && !has_own_attributes() {
            return false;
        }
        if name == "openclaw.model.usage" {
            self.run_total(scope, span, out);
            return true;
        }
        let hidden = Hidden::both(&NOT_CAPTURED);
        let own = |operation| Some(Step::new(&DIALECT, operation, hidden, span));
        let step = match &*name {
            "openclaw.run" => own(Operation::Agent),
            "openclaw.harness.run" => own(Operation::Bookkeeping),
            "openclaw.exec" => own(Operation::Other),
            _ => semconv::read(scope, span),
        };
        let Some(mut step) = step else { return false };
        step.dialect = &DIALECT;
        step.hidden = hidden;
        if let Some(code) = attributes.str("openclaw.exec.exit_code").filter(|code| code != "0") {
            step.error.get_or_insert_with(|| format!("exit code {code}"));
        }
        if step.operation == Operation::Tool && attributes.is("openclaw.outcome", "blocked") {
            let reason = attributes.text("openclaw.deniedReason");
            step.error.get_or_insert_with(|| reason.into_owned());
            step.extras.push(Fact::new(Kind::Tool, &DIALECT, span.key()).ended(Outcome::Rejected));
        }
        let mark = match step.operation {
            Operation::Tool => attributes.key(Role::Tool, "gen_ai.tool.call.id"),
            Operation::Model => {
                step.usage.tokens.output.map(|output| reply_mark(&step.name, output))
            }
            _ => None,
        };
        if step.operation == Operation::Model && step.usage.tokens.output.is_some() {
            self.counted.insert(scope.process, ());
        }
        if let Some((mark, at)) = mark.zip(span.start()) {
            out.observe(span.trace(), Observation::Handover(Handover::TakesUp { mark, at }));
        }
        out.about(span.trace(), About::new(AGENT, ""));
        step.emit(scope, span, out);
        true
    }

    fn write_notes(&self, notes: &mut Notes) {
        notes.put(AGENT, &self.counted);
    }

    fn read_notes(&mut self, notes: &Notes) {
        self.counted = notes.get(AGENT);
    }
}

impl Spans {
    /// This span repeats the tokens of a run's requests. As a report it counts only where they have
    /// none.
    fn run_total(&self, scope: &Scope, span: &Span, out: &mut Sink<'_>) {
        if span.parent().is_none() && self.counted.get(scope.process).is_some() {
            return;
        }
        let own = Tokens {
            input: span.attributes.u64("openclaw.tokens.input"),
            output: span.attributes.u64("openclaw.tokens.output"),
            cache_read: span.attributes.u64("openclaw.tokens.cache_read"),
            cache_write: span.attributes.u64("openclaw.tokens.cache_write"),
        };
        let usage: Usage = if own.total().is_some() {
            own.into()
        } else {
            usage::from_attributes(&span.attributes)
        };
        let session = if span.parent().is_some() { span.trace() } else { scope.process };
        out.about(session, About::new(AGENT, ""));
        out.report(
            session,
            Report {
                key: span.key(),
                channel: Channel::Spans,
                at: span.end(),
                usage,
                llm_requests: None,
            },
        );
    }
}
