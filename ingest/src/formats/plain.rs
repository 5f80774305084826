//! Spans and logs that no producer claims, as a plain tree. They wait with their process until
//! their trace is claimed.

use spanwatch_model::{
    About, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind, Lifetime, Note,
    Observation, Outcome, Rank, Ranked,
};

use super::categories;
use super::ending::Ending;
use crate::api::{Producer, Sink};
use crate::wire::otlp::{Attributes, Exception, LogRecord, Scope, Span};

pub static SPANS: Dialect =
    Dialect { name: "plain span", channel: Channel::Spans, counts: Counted::empty(), expects: &[] };
static LOGS: Dialect = Dialect {
    name: "plain log record",
    channel: Channel::Logs,
    counts: Counted::empty(),
    expects: &[],
};
const ERROR_SEVERITY: i32 = 17;

struct Plain;

pub fn producer() -> Box<dyn Producer> {
    Box::new(Plain)
}

/// Metrics repeat what spans and logs say, so those that nobody reads are no loss.
impl Producer for Plain {
    fn span(&mut self, scope: &Scope, record: &Span, out: &mut Sink<'_>) -> bool {
        span(scope, record, out);
        true
    }

    fn log(&mut self, scope: &Scope, record: &LogRecord, out: &mut Sink<'_>) -> bool {
        log(scope, record, out);
        true
    }
}

pub fn span(scope: &Scope, span: &Span, out: &mut Sink<'_>) {
    let trace = span.trace();
    let node = match span.parent() {
        Some(parent) => Fact::new(Kind::Other, &SPANS, span.key()).under(parent).under(trace),
        None => Fact::new(Kind::Turn, &SPANS, span.key())
            .also(trace)
            .note(Note::Library, library(scope)),
    };
    let ending = Ending::of(span);
    let mut node = node
        .named(span.name())
        .starting(span.start())
        .until(span.end().unwrap_or(out.arrived))
        .ended(ending.outcome());
    // An exception that was caught and recorded fails nothing, and is still worth finding.
    let has_caught = span.exception().is_some() && Ending::of_raised(span) == Ending::Failed;
    if ending == Ending::Failed || has_caught {
        node = node.with(span.error().map(|text| error(&text, out)));
    }
    let node = categories::describe(node, scope, span, out);
    add(scope, trace, node, out);
}

pub fn log(scope: &Scope, log: &LogRecord, out: &mut Sink<'_>) {
    let Some(trace) = log.trace() else {
        // An event may be some agent's. A line with no name is only the program's own logging.
        if log.name().is_empty() {
            out.pass_over("a line of a program's log, outside any trace");
        } else {
            out.unknown("log record outside any trace, from", &scope.name);
        }
        return;
    };
    let at = log.time().unwrap_or(out.arrived);
    let outcome =
        if log.severity_number >= ERROR_SEVERITY { Outcome::Failed } else { Outcome::Completed };
    let body = log.body().map(|body| out.text(Field::Output, &body.text()));
    let name = log.name();
    let name = if name.is_empty() { "log" } else { &name };
    let node = Fact::new(Kind::Other, &LOGS, log.key()).under(log.span()).under(trace).named(name);
    let thrown = Exception::of(&log.attributes).map(|exception| error(&exception.text(), out));
    add(scope, trace, node.starting(at).until(at).ended(outcome).with(body).with(thrown), out);
}

/// An error's row shows its first paragraph, and not the start of its traceback.
pub fn error(text: &str, out: &mut Sink<'_>) -> Content {
    let summary = text.trim_start().split("\n\n").next().unwrap_or(text);
    out.text_headed(Field::Error, text, summary)
}

/// The instrumentation that made a record, with its version.
pub fn library(scope: &Scope) -> Option<String> {
    if scope.name.is_empty() {
        return None;
    }
    Some(format!("{} {}", scope.name, scope.version).trim_end().to_owned())
}

/// Adds a node that does not show its trace to be a conversation. It is shown with its process
/// until another does.
pub fn add(scope: &Scope, trace: Key, node: Fact, out: &mut Sink<'_>) {
    if out.is_new(scope.process) {
        let service = Ranked::new(Rank::Fallback, scope.resource.str("service.name"));
        out.about(
            scope.process,
            About { agent: service.clone(), title: service, ..About::default() },
        );
    }
    if node.kind() != Kind::Turn && out.is_new(trace) {
        // The root is exported last, so this holds its place. It is concurrent because one trace's
        // start says nothing of another's end.
        let root = Fact::new(Kind::Turn, &SPANS, trace)
            .hint(Hint::Implied)
            .hint(Hint::PlainSpan)
            .lasting(Lifetime::Concurrent);
        out.observe(scope.process, Observation::Stray { trace, fact: root });
    }
    out.stray(scope.process, trace, node.hint(Hint::PlainSpan));
}
