//! The runtime's own log. The transcript writes parallel results together after the slowest; this
//! has their true times.

use spanwatch_model::{About, Channel, Counted, Dialect, Fact, Key, Kind, Rank, Ranked, Role};

use super::session_key;
use crate::api::{Reader, RecordFormat, Sink};
use crate::wire::json::Object;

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
        let event: Object<'_> = serde_json::from_str(json)?;
        read(session_key(&event.get("sessionId").text()), &event, out);
        Ok(())
    }
}

pub(super) fn read(session: Key, event: &Object<'_>, out: &mut Sink<'_>) {
    let (data, at) = (event.get("data"), event.get("ts").time());
    let call = || {
        let id = data.get("toolCallId").str()?;
        let key = session.as_role(Role::Record).and(id.as_bytes()).and(at?.nanos().to_le_bytes());
        Some(out.tools().named(
            Fact::new(Kind::Tool, &DIALECT, key).with_id(&id).sighting(&id, at),
            &data.get("name").text(),
        ))
    };
    let timed = match &*event.get("type").text() {
        "tool.call" => call().map(|call| call.starting(at)),
        "tool.result" => call().map(|call| call.until(at)),
        "trace.metadata" => {
            let version = Ranked::new(Rank::Mentioned, data.get("harness").get("version").str());
            return out.about(session, About { version, ..About::default() });
        }
        // The rest repeats the transcript.
        _ => None,
    };
    timed.into_iter().for_each(|call| out.fact(session, call));
}
