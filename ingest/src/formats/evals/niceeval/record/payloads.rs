//! What an attempt observed. Generation D has one payload for all of it, which E split into three.

use super::store::{Owner, Store, objects};
use crate::transport::files::Saved;
use crate::wire::json::{Object, Raw};

/// An attempt's payloads. One that is missing is empty.
#[derive(Default)]
pub struct Payloads {
    pub assertions: Option<Saved>,
    /// Generation D's.
    pub observability: Saved,
    pub turns: Saved,
    activities: Saved,
    diagnostics: Saved,
}

/// The payloads of any generation, in one shape.
pub struct Observed<'a> {
    /// Generation D's whole conversation. It is most of the payload, and a listing leaves it unparsed.
    pub conversation: Raw<'a>,
    /// The later generations' conversation, with one of these for each round.
    pub turns: Vec<Object<'a>>,
    /// Says what the later generations dropped or cut.
    collection: Raw<'a>,
    pub intervals: Vec<Object<'a>>,
    pub usage: Vec<Object<'a>>,
    pub diagnostics: Vec<Object<'a>>,
}

impl Payloads {
    pub fn read(owner: &Owner, store: &dyn Store) -> Payloads {
        let observability = store.payload(owner, "observability");
        let assertions = store.payload(owner, "assertions");
        if let Some(observability) = observability {
            return Payloads { assertions, observability, ..Payloads::default() };
        }
        Payloads {
            assertions,
            observability: Saved::default(),
            turns: store.payload(owner, "agent-turns").unwrap_or_default(),
            activities: store.payload(owner, "runner-activities").unwrap_or_default(),
            diagnostics: store.payload(owner, "runner-diagnostics").unwrap_or_default(),
        }
    }

    /// Whether the store has a payload that could not be read.
    pub fn are_damaged(&self, owner: &Owner, store: &dyn Store) -> bool {
        (self.observability.text.is_empty() && store.has(owner, "observability"))
            || (self.turns.text.is_empty() && store.has(owner, "agent-turns"))
            || (self.assertions.is_none() && store.has(owner, "assertions"))
    }

    pub fn observed(&self) -> Observed<'_> {
        let whole = self.observability.object();
        let turns = self.turns.object();
        let conversation = whole.get("conversation-data");
        let segments = objects(turns.get("segments-data"));
        let mut usage = objects(whole.get("usage-data").get("observations"));
        usage.extend(segments.iter().flat_map(|turn| objects(turn.get("usage"))));
        let intervals = self
            .activities
            .object()
            .get("segments-data")
            .or(whole.get("timing-data").get("intervals"));
        let diagnostics = whole.get("diagnostics-data").get("diagnostics");
        Observed {
            collection: turns.get("collection-data"),
            intervals: objects(intervals),
            diagnostics: objects(self.diagnostics.object().get("segments-data").or(diagnostics)),
            turns: segments,
            conversation,
            usage,
        }
    }
}

impl Observed<'_> {
    pub fn has_limitation(&self, code: &str) -> bool {
        let collection = self.collection.or(self.conversation.get("collection"));
        let limitations = collection.get("limitations").items();
        limitations.iter().any(|limitation| limitation.get("code").is(code))
    }
}
