//! vm0's wrapper, `{sequenceNumber, eventType, eventData, createdAt}`, around the events of the
//! agent that it hosts.
//!
//! Written from its public API contract, with no recording.

use crate::api::{Lookup, Origin, Reader, RecordFormat, Sink};
use crate::wire::json::{self, Object};

pub static EVENTS: RecordFormat = RecordFormat {
    recognises: |line| {
        is_wrapper(line)
            || line.get("events").items().first().is_some_and(|it| is_wrapper(&it.object()))
    },
    reader: |origin| Box::new(Wrapped { origin: origin.clone(), lookup: None, inner: None }),
    can_start_at: None,
};

struct Wrapped {
    origin: Origin,
    lookup: Option<&'static dyn Lookup>,
    inner: Option<Box<dyn Reader>>,
}

fn is_wrapper(line: &Object<'_>) -> bool {
    line.has("sequenceNumber") && line.has("eventData")
}

impl Reader for Wrapped {
    /// A record is one event, or a page of them as the API returns it.
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        if record.has("events") {
            for event in record.get("events").items() {
                self.event(&event.object(), out);
            }
        } else {
            self.event(&record, out);
        }
        Ok(())
    }

    fn set_lookup(&mut self, lookup: &'static dyn Lookup) {
        self.lookup = Some(lookup);
    }
}

impl Wrapped {
    fn event(&mut self, event: &Object<'_>, out: &mut Sink<'_>) {
        let json = event.get("eventData").json().unwrap_or_default();
        if self.inner.is_none()
            && let Some(lookup) = self.lookup
        {
            // A wrapper inside a wrapper could go on without end.
            let format = lookup.record_format(json, &self.origin);
            let format = format.filter(|format| !std::ptr::eq(*format, &EVENTS));
            self.inner = format.map(|format| format.open(&self.origin, lookup));
        }
        let Some(inner) = &mut self.inner else {
            out.unknown("vm0 event", &event.get("eventType").text());
            return;
        };
        // The inner events may have no times, and are then dated by their arrival.
        let arrived = out.arrived;
        out.arrived = event.get("createdAt").time().unwrap_or(arrived);
        if !json.starts_with('{') || inner.record(json, out).is_err() {
            out.damaged("a vm0 event holds no record");
        }
        out.arrived = arrived;
    }
}
