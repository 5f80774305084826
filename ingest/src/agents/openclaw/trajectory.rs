//! The runtime's own log. The transcript writes parallel results together after the slowest; this
//! has their true times.

use spanwatch_model::{
    About, Channel, Counted, Dialect, Fact, Key, Kind, Rank, Ranked, Role, Time,
};

use super::keys::session_key;
use crate::api::{Reader, RecordFormat, Sink};
use crate::wire::json::{self, Object};

pub static TRAJECTORY: RecordFormat = RecordFormat {
    recognises: |event| event.get("traceSchema").is("openclaw-trajectory"),
    reader: |_| Box::new(Trajectory),
    can_start_at: None,
};

static DIALECT: Dialect = Dialect {
    name: "OpenClaw trajectory",
    channel: Channel::Logs,
    counts: Counted::empty(),
    expects: &[],
};

struct Trajectory;

impl Reader for Trajectory {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let event: Object<'_> = json::read(json)?;
        read(session_key(&event.get("sessionId").text()), &event, out);
        Ok(())
    }
}

pub(super) fn read(session: Key, event: &Object<'_>, out: &mut Sink<'_>) {
    match &*event.get("type").text() {
        "tool.call" => {
            if let Some((call, at)) = call(session, event, out) {
                out.fact(session, call.starting(at));
            }
        }
        "tool.result" => {
            if let Some((call, at)) = call(session, event, out) {
                out.fact(session, call.until(at));
            }
        }
        "trace.metadata" => {
            let harness = event.get("data").get("harness");
            let version = Ranked::new(Rank::Mentioned, harness.get("version").str());
            out.about(session, About { version, ..About::default() });
        }
        // The rest repeats the transcript.
        _ => {}
    }
}

/// The call that an event is about, and the event's time.
fn call(session: Key, event: &Object<'_>, out: &Sink<'_>) -> Option<(Fact, Time)> {
    let data = event.get("data").object();
    let id = data.get("toolCallId").str()?;
    let at = event.get("ts").time()?;
    let key = session.as_role(Role::Record).and(id.as_bytes()).and(at.nanos().to_le_bytes());
    let call = Fact::new(Kind::Tool, &DIALECT, key).with_id(&id).sighting(&id, Some(at));
    Some((out.tools().named(call, &data.get("name").text()), at))
}
