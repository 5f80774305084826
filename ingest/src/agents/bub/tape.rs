//! A tape: one session's events, messages, calls and results. A step's entries are all dated at the
//! step's end.

use spanwatch_model::{
    About, Cause, Channel, Counted, Dialect, Fact, Field, Key, Kind, Observation, Outcome, Rank,
    Ranked, Remedy, Role, Switch, Time, Usage,
};

use super::keys::{AGENT, request_key, tape_key};
use super::prompt::typed;
use crate::api::{Origin, Reader, RecordFormat, Sink, tools};
use crate::formats::genai;
use crate::wire::json::{self, Object, Raw};
use crate::wire::otlp;

pub static TAPE: RecordFormat = RecordFormat { recognises, reader: open, can_start_at: None };

/// A retried request leaves no entry, so no errors does not mean none.
static DIALECT: Dialect = Dialect {
    name: "bub tape",
    channel: Channel::Transcript,
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[(Channel::Spans, Field::Spans, &NO_SPANS)],
};
static NO_SPANS: Remedy = Remedy::new(
    Cause::NotExported,
    "A tape is written when its turn ends, and has no tool durations. \
     bub's spans show a turn live, with its times.",
    &[&TRACE_EXTRA, &ENDPOINT],
);
static TRACE_EXTRA: Switch = Switch::new(
    "Install bub with tracing: pip install 'bub[trace]'",
    "the times of requests and calls",
);
static ENDPOINT: Switch = Switch::new(
    "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318",
    "prompts, replies, and tools' input and output",
);

struct Tape {
    /// The file's stem. Without one, the first entry stands for the session.
    name: Option<String>,
    session: Option<Key>,
    turn: Option<Key>,
    step_began: Option<Time>,
    /// The latest calls. Their results have no ids, and come in the same order.
    calls: Vec<Key>,
}

/// One line of a tape.
struct Entry<'a> {
    json: &'a str,
    session: Key,
    payload: Object<'a>,
    meta: Object<'a>,
    at: Option<Time>,
}

fn recognises(entry: &Object<'_>) -> bool {
    ["id", "kind", "payload", "meta", "date"].iter().all(|name| entry.has(name))
}

fn open(origin: &Origin) -> Box<dyn Reader> {
    Box::new(Tape {
        name: origin.stem().map(String::from),
        session: None,
        turn: None,
        step_began: None,
        calls: Vec::new(),
    })
}

impl Reader for Tape {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = json::read(json)?;
        let entry = Entry {
            json,
            session: self.session(json, out),
            payload: line.get("payload").object(),
            meta: line.get("meta").object(),
            at: line.get("date").time(),
        };
        let fact = match &*line.get("kind").text() {
            "event" => self.event(&entry, out),
            "system" => self.words(&entry, Field::System, out),
            "message" if entry.payload.get("role").is("assistant") => {
                self.words(&entry, Field::Reply, out)
            }
            "tool_call" => {
                self.emit_calls(&entry, out);
                self.words(&entry, Field::Reply, out)
            }
            "tool_result" => {
                self.emit_results(&entry, out);
                None
            }
            "error" => self.request(&entry).map(|request| {
                let error = out.json(Field::Error, entry.payload.get("message"));
                request.until(entry.at).ended(Outcome::Failed).with(error)
            }),
            // The user's message repeats the prompt that opened the turn.
            "message" | "anchor" => None,
            other => {
                out.unknown("tape entry", other);
                None
            }
        };
        if let Some(fact) = fact {
            out.fact(entry.session, fact);
        }
        Ok(())
    }
}

impl Tape {
    fn session(&mut self, json: &str, out: &mut Sink<'_>) -> Key {
        if let Some(session) = self.session {
            return session;
        }
        let session = tape_key(self.name.as_deref().unwrap_or(json));
        self.session = Some(session);
        // Only the spans have the session's id. The tape's name is a hash of it.
        let id = Ranked::new(Rank::Fallback, self.name.as_ref());
        out.about(session, About { id, ..About::new(AGENT, "") });
        session
    }

    /// The request that an entry belongs to.
    fn request(&self, entry: &Entry<'_>) -> Option<Fact> {
        let run = entry.meta.get("run_id").str()?;
        Some(Fact::new(Kind::Request, &DIALECT, request_key(&run)).under(self.turn))
    }

    /// The entry's request, with the entry's text.
    fn words(&self, entry: &Entry<'_>, field: Field, out: &mut Sink<'_>) -> Option<Fact> {
        let request = self.request(entry)?;
        let content = entry.payload.get("content");
        Some(if content.is("") { request } else { request.with(out.json(field, content)) })
    }

    fn emit_calls(&mut self, entry: &Entry<'_>, out: &mut Sink<'_>) {
        let request = self.request(entry).map(|request| request.key());
        let step = request.unwrap_or(entry.session.and(entry.json)).as_role(Role::Record);
        self.calls.clear();
        for call in entry.payload.get("calls").items() {
            let id = call.get("id").text();
            let call = tools::function_call(&DIALECT, step.and(id.as_bytes()), call, out)
                .under(request)
                .under(self.turn)
                .sighting(&id, entry.at)
                .starting(entry.at)
                .start_estimated();
            self.calls.push(call.key());
            out.fact(entry.session, call);
        }
    }

    fn emit_results(&mut self, entry: &Entry<'_>, out: &mut Sink<'_>) {
        for (call, result) in self.calls.drain(..).zip(entry.payload.get("results").items()) {
            let call = finished(call, result, out).until(entry.at).end_estimated();
            out.fact(entry.session, call);
        }
    }

    fn event(&mut self, entry: &Entry<'_>, out: &mut Sink<'_>) -> Option<Fact> {
        let data = entry.payload.get("data").object();
        match &*entry.payload.get("name").text() {
            "loop.start" => Some(self.begin_turn(entry, &data, out)),
            "loop.step.start" => {
                self.step_began = entry.at;
                None
            }
            "loop.step" => {
                let outcome = match &*data.get("status").text() {
                    "ok" => Outcome::Completed,
                    "error" => Outcome::Failed,
                    _ => return None,
                };
                let turn =
                    Fact::new(Kind::Turn, &DIALECT, self.turn?).until(entry.at).ended(outcome);
                Some(turn.with(out.json(Field::Error, data.get("error"))))
            }
            "run" => {
                let failed = data.get("status").is("error");
                let model = data.get("model").text();
                // The step's time includes its tools'.
                let request = self
                    .request(entry)?
                    .named(model.split_once(':').map_or(&*model, |(_provider, model)| model))
                    .starting(self.step_began)
                    .until(entry.at)
                    .end_estimated()
                    .ended(if failed { Outcome::Failed } else { Outcome::Completed })
                    .used(usage(data.get("usage")));
                Some(request)
            }
            // Plugins add events of their own, which are not part of the conversation.
            _ => None,
        }
    }

    fn begin_turn(&mut self, entry: &Entry<'_>, data: &Object<'_>, out: &mut Sink<'_>) -> Fact {
        let nanos = entry.at.map_or(0, Time::nanos);
        let key = entry.session.and(nanos.to_le_bytes()).as_role(Role::Turn);
        self.turn = Some(key);
        let mut turn = Fact::new(Kind::Turn, &DIALECT, key).starting(entry.at);
        if let Some((trace, span)) =
            otlp::span_in(entry.meta.get("trace_id"), entry.meta.get("span_id"))
        {
            out.observe(entry.session, Observation::SameSession(trace));
            turn = turn.also(span);
        }
        turn.with([out.text(Field::Prompt, typed(&prompt_text(data.get("prompt"))))])
    }
}

/// A prompt is a string, or a list of parts.
fn prompt_text(prompt: Raw<'_>) -> String {
    if let Some(text) = prompt.str() {
        return text.into_owned();
    }
    let parts: Vec<_> = prompt.items().iter().filter_map(|part| part.get("text").str()).collect();
    parts.join("\n")
}

/// A call that failed has an object with a `kind` and a `message` as its result.
fn finished(call: Key, result: Raw<'_>, out: &mut Sink<'_>) -> Fact {
    let call = Fact::new(Kind::Tool, &DIALECT, call).with(out.json(Field::Output, result));
    let failure = result.object();
    if !(failure.has("kind") && failure.has("message")) {
        return call.ended(Outcome::Completed);
    }
    let error = failure.get("details").get("error").or(failure.get("message"));
    call.ended(Outcome::Failed).with(out.json(Field::Error, error))
}

/// The provider's own figures, in its own shape.
fn usage(usage: Raw<'_>) -> Option<Usage> {
    genai::usage::from_json(&usage.parse()?).map(Usage::from)
}
