//! The kinds of work in an application's trace that have rows of their own, beside requests and
//! calls, and the plumbing that has none.

use spanwatch_model::{Fact, Field, Kind, Note};

use crate::api::Sink;
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

/// Each in its current name, and then in those that it had before.
const DATABASE: [&str; 2] = ["db.system.name", "db.system"];
const QUERY: [&str; 2] = ["db.query.text", "db.statement"];
const METHOD: [&str; 2] = ["http.request.method", "http.method"];
const URL: [&str; 5] = ["url.full", "http.url", "http.route", "url.path", "http.target"];
const STATUS: [&str; 2] = ["http.response.status_code", "http.status_code"];

/// The attributes in which conventions say what a span is.
const OPERATION: [&str; 5] = [
    "gen_ai.operation.name",
    "openinference.span.kind",
    "langfuse.observation.type",
    "langsmith.span.kind",
    "mlflow.spanType",
];

const FIRST_EMBEDDED: &str = "embedding.embeddings.0.embedding.text";
const LONGEST_SUBJECT: usize = 120;

/// These give a span to every method of their own.
const PLUMBING: [&str; 1] = ["a2a-python-sdk"];
/// Readers name these spans by the word, and then by what it is about.
const NAMED: [&str; 2] = ["guardrail", "handoff"];

/// Says what kind of work a span is. A query or an address becomes its input.
pub fn describe(node: Fact, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
    if node.kind() != Kind::Other {
        return node;
    }
    let attributes = &span.attributes[..];
    // A web server's span for one chunk of a request or a response.
    if attributes.has("asgi.event.type") || PLUMBING.contains(&&*scope.name) {
        return node.bookkeeping();
    }
    if let Some((word, subject)) = node.name().split_once(' ')
        && let Some(category) = NAMED.into_iter().find(|&named| named == word)
    {
        let subject = subject.to_owned();
        return node.note(Note::Category, Some(category)).note(Note::Task, Some(subject));
    }
    if let Some(category) = operation(attributes) {
        // An embedding's input is its whole request, as JSON.
        let embedded = attributes.str(FIRST_EMBEDDED);
        let subject = embedded.as_deref().map(first_words).filter(|words| !words.is_empty());
        return node
            .note(Note::Category, Some(category))
            .note(Note::Task, subject.map(str::to_owned));
    }
    if let Some(database) = first(attributes, &DATABASE) {
        let query = first(attributes, &QUERY).map(|query| out.text(Field::Input, &query));
        return node.note(Note::Category, Some(database)).with(query);
    }
    if let Some(method) = first(attributes, &METHOD) {
        // Without an address, the span's own name says more than the method.
        let line = first(attributes, &URL).map(|url| format!("{method} {url}"));
        let status = STATUS.iter().find_map(|key| attributes.u64(key));
        return node
            .note(Note::Category, Some("http"))
            .with(line.map(|line| out.text(Field::Input, &line)))
            .with(status.map(|status| out.text(Field::Output, &status.to_string())));
    }
    node
}

/// It ends between words, since a secret that is cut would not be masked.
fn first_words(text: &str) -> &str {
    match text.char_indices().nth(LONGEST_SUBJECT) {
        Some((end, _)) => text[..end].trim_end_matches(|letter: char| !letter.is_whitespace()),
        None => text,
    }
}

fn operation(attributes: &[KeyValue]) -> Option<&'static str> {
    match first(attributes, &OPERATION)?.trim_matches('"').to_ascii_lowercase().as_str() {
        "retrieval" | "retriever" => Some("retrieve"),
        "embedding" | "embeddings" => Some("embed"),
        "reranker" => Some("rerank"),
        _ => None,
    }
}

fn first(attributes: &[KeyValue], keys: &[&str]) -> Option<String> {
    Some(keys.iter().find_map(|key| attributes.str(key))?.into_owned())
}
