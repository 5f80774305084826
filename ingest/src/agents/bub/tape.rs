//! A tape: one session's events, messages, calls and results. A step's entries are all dated at the
//! step's end.

use spanwatch_model::{
    About, Cause, Channel, Counted, Dialect, Fact, Field, Key, Kind, Observation, Outcome, Rank,
    Ranked, Remedy, Role, Switch, Time, Tokens, Usage,
};

use super::{AGENT, request_key, tape_key, typed};
use crate::api::{Origin, Reader, RecordFormat, Sink, tools};
use crate::wire::json::{Object, Raw};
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
    "A tape is written when its turn ends, and has no tool durations. bub's spans show a turn live, with its times.",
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
        let entry: Object<'_> = serde_json::from_str(json)?;
        let session = *self.session.get_or_insert_with(|| {
            let session = tape_key(self.name.as_deref().unwrap_or(json));
            // Only the spans have the session's id. The tape's name is a hash of it.
            out.about(
                session,
                About {
                    id: Ranked::new(Rank::Fallback, self.name.as_ref()),
                    ..About::new(AGENT, "")
                },
            );
            session
        });
        let (payload, meta, at) =
            (entry.get("payload").object(), entry.get("meta").object(), entry.get("date").time());
        let request = meta
            .get("run_id")
            .str()
            .map(|run| Fact::new(Kind::Request, &DIALECT, request_key(&run)).under(self.turn));
        let said = |field, out: &mut Sink<'_>| {
            out.json(field, payload.get("content")).filter(|_| !payload.get("content").is(""))
        };
        let fact = match &*entry.get("kind").text() {
            "event" => self.event(session, &payload, &meta, at, request, out),
            "system" => request.map(|request| request.with(said(Field::System, out))),
            "message" if payload.get("role").is("assistant") => {
                request.map(|request| request.with(said(Field::Reply, out)))
            }
            "tool_call" => {
                let asked_by = request.as_ref().map(|request| request.key());
                self.calls.clear();
                for call in payload.get("calls").items() {
                    let id = call.get("id").text();
                    let step = asked_by.unwrap_or(session.and(json)).as_role(Role::Record);
                    let key = step.and(id.as_bytes());
                    let call = tools::function_call(&DIALECT, key, call, out)
                        .under(asked_by)
                        .under(self.turn);
                    self.calls.push(call.key());
                    out.fact(session, call.sighting(&id, at).starting(at).start_estimated());
                }
                request.map(|request| request.with(said(Field::Reply, out)))
            }
            "tool_result" => {
                for (call, result) in self.calls.drain(..).zip(payload.get("results").items()) {
                    let call = finished(call, result, out).until(at).end_estimated();
                    out.fact(session, call);
                }
                None
            }
            "error" => {
                let error = out.json(Field::Error, payload.get("message"));
                request.map(|request| request.until(at).ended(Outcome::Failed).with(error))
            }
            // The user's message repeats the prompt that opened the turn.
            "message" | "anchor" => None,
            other => {
                out.unknown("tape entry", other);
                None
            }
        };
        fact.into_iter().for_each(|fact| out.fact(session, fact));
        Ok(())
    }
}

impl Tape {
    fn event(
        &mut self,
        session: Key,
        event: &Object<'_>,
        meta: &Object<'_>,
        at: Option<Time>,
        request: Option<Fact>,
        out: &mut Sink<'_>,
    ) -> Option<Fact> {
        let data = event.get("data").object();
        match &*event.get("name").text() {
            "loop.start" => {
                let span = otlp::span_in(meta.get("trace_id"), meta.get("span_id"));
                span.into_iter()
                    .for_each(|(trace, _)| out.observe(session, Observation::SameSession(trace)));
                let own = session.and(at.map_or(0, Time::nanos).to_le_bytes()).as_role(Role::Turn);
                self.turn = Some(own);
                let prompt = out.text(Field::Prompt, typed(&words(data.get("prompt"))));
                Some(
                    Fact::new(Kind::Turn, &DIALECT, own)
                        .also(span.map(|(_, span)| span))
                        .starting(at)
                        .with([prompt]),
                )
            }
            "loop.step.start" => {
                self.step_began = at;
                None
            }
            "loop.step" => {
                let outcome = match &*data.get("status").text() {
                    "ok" => Outcome::Completed,
                    "error" => Outcome::Failed,
                    _ => return None,
                };
                let error = out.json(Field::Error, data.get("error"));
                Some(
                    Fact::new(Kind::Turn, &DIALECT, self.turn?)
                        .until(at)
                        .ended(outcome)
                        .with(error),
                )
            }
            "run" => {
                let outcome = if data.get("status").is("error") {
                    Outcome::Failed
                } else {
                    Outcome::Completed
                };
                let model = data.get("model").text();
                let request = request?
                    .named(model.split_once(':').map_or(&*model, |(_provider, model)| model));
                // The step's time includes its tools'.
                let request = request.starting(self.step_began).until(at).end_estimated();
                Some(request.ended(outcome).used(usage(&data.get("usage").object())))
            }
            // Plugins add events of their own, which are not part of the conversation.
            _ => None,
        }
    }
}

/// A prompt is a string, or a list of parts.
fn words(prompt: Raw<'_>) -> String {
    let parts = || {
        prompt
            .items()
            .iter()
            .filter_map(|part| part.get("text").str())
            .collect::<Vec<_>>()
            .join("\n")
    };
    prompt.str().map_or_else(parts, String::from)
}

fn finished(call: Key, result: Raw<'_>, out: &mut Sink<'_>) -> Fact {
    let failure =
        Some(result.object()).filter(|result| result.has("kind") && result.has("message"));
    let error = failure.as_ref().and_then(|failure| {
        out.json(Field::Error, failure.get("details").get("error").or(failure.get("message")))
    });
    let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Completed };
    Fact::new(Kind::Tool, &DIALECT, call)
        .ended(outcome)
        .with(out.json(Field::Output, result))
        .with(error)
}

/// The provider's own figures, whose prompt includes the cache.
fn usage(usage: &Object<'_>) -> Usage {
    let input = usage.get("prompt_tokens").or(usage.get("input_tokens")).u64();
    let output = usage.get("completion_tokens").or(usage.get("output_tokens")).u64();
    let cached = usage
        .get("prompt_tokens_details")
        .or(usage.get("input_tokens_details"))
        .get("cached_tokens")
        .u64();
    Tokens::from_inclusive(input, output, cached, None).into()
}
