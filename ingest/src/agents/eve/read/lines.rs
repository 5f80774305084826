//! Hands each line of a session's stream to the vocabulary that it is written in.

use std::ops::RangeInclusive;

use spanwatch_model::About;

use super::events::Events;
use super::facts;
use super::nodes::{AGENT, session_key};
use super::stream::{Lineage, Stream};
use super::wire::GREETING;
use crate::api::{Reader, RecordFormat, Sink};
use crate::wire::json::{self, Object};

pub static STREAM: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Lines>::default(), can_start_at: None };

const KNOWN_VERSIONS: RangeInclusive<u64> = 16..=27;

#[derive(Default)]
struct Lines {
    /// None until a line gives the session an identity.
    stream: Option<Stream>,
    events: Events,
}

fn recognises(line: &Object<'_>) -> bool {
    let is_event = line.get("type").text().contains('.') && line.get("meta").get("at").exists();
    let has_facts = line.has("at")
        && line.get("facts").items().first().is_some_and(|fact| fact.get("type").exists());
    is_event
        || has_facts
        || line.has("$eve")
        || line.has(GREETING)
        || line.get("progress").get("type").exists()
}

impl Reader for Lines {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = json::read(json)?;
        if line.has(GREETING) {
            let greeting = line.get(GREETING).object();
            self.stream.get_or_insert_with(|| greeted(&greeting, out)).is_alive(out);
            return Ok(());
        }
        if line.has("$eve") {
            if let Some(stream) = &self.stream {
                stream.is_alive(out);
            }
            return Ok(());
        }
        let stream = self.stream.get_or_insert_with(|| Stream::new(session_key(json), out));
        stream.at = line.get("at").or(line.get("meta").get("at")).time().or(stream.at);
        if line.has("type") {
            self.events.read(stream, &line, out);
        } else if line.has("facts") || line.has("progress") {
            for fact in line.get("facts").items().into_iter().chain([line.get("progress")]) {
                if fact.exists() {
                    facts::read(stream, &fact.object(), out);
                }
            }
        } else {
            out.unknown(
                "kind of line in an eve stream, starting with",
                line.0.first().map_or("", |(name, _)| name),
            );
        }
        Ok(())
    }
}

fn greeted(greeting: &Object<'_>, out: &mut Sink<'_>) -> Stream {
    let id = greeting.get("sessionId").text();
    let mut stream = Stream::new(session_key(&id), out);
    let parent = greeting.get("parent");
    stream.descends_from(parent.get("sessionId"), parent.get("callId"), out);
    if !parent.exists() {
        stream.lineage = Lineage::Root;
        out.about(stream.session, About::new(AGENT, &id));
    }
    let version = greeting.get("version");
    if version.exists() && !version.u64().is_some_and(|number| KNOWN_VERSIONS.contains(&number)) {
        let version = version.text();
        let (first, last) = KNOWN_VERSIONS.into_inner();
        out.unknown("eve stream version", &version);
        out.notice(format!(
            "eve stream version {version} is not among {first} to {last}, so it is read as far as \
             possible."
        ));
    }
    stream
}
