//! The model requests of one turn. No line starts one: it runs from the prompt, or the last output,
//! to its token counts.

use spanwatch_model::{
    Content, Fact, Field, Hint, Key, Kind, Note, Outcome, Purpose, Role, Time, Usage,
};

use super::{DIALECT, Place};
use crate::api::Sink;

#[derive(Default)]
pub struct Requests {
    pub model: String,
    pub service_tier: Option<String>,
    /// The turn that numbers them, and how many it has had.
    turn: Option<Key>,
    count: u32,
    /// Since when the next one could have been running.
    ready: Option<Time>,
    open: Option<Request>,
    last: Option<Request>,
}

#[derive(Clone, Copy)]
struct Request {
    key: Key,
    /// When the latest piece of its reply was written.
    replied: Option<Time>,
    pieces: u32,
    has_text: bool,
    has_calls: bool,
    counted: bool,
    counted_first: bool,
}

impl Requests {
    pub fn begin_turn(&mut self, turn: Key, at: Time) {
        let (model, service_tier) = (std::mem::take(&mut self.model), self.service_tier.take());
        *self = Requests {
            model,
            service_tier,
            turn: Some(turn),
            ready: Some(at),
            ..Requests::default()
        };
    }

    /// Since the turn began or was compacted.
    pub fn has_any(&self) -> bool {
        self.open.or(self.last).is_some()
    }

    pub fn has_reply(&self) -> bool {
        self.open.is_some_and(|open| open.replied.is_some())
            || self.last.is_some_and(|last| !last.counted)
    }

    /// The model has been given something to answer.
    pub fn expect(&mut self, place: Place, out: &mut Sink<'_>) {
        if self.open.is_some_and(|open| open.has_calls) {
            self.finish(Outcome::Completed, None, place, out);
        }
        self.ready = Some(place.at);
        self.current(place, out);
    }

    /// Adds thinking or text to the reply.
    pub fn say(
        &mut self,
        contents: impl IntoIterator<Item = Content>,
        place: Place,
        out: &mut Sink<'_>,
    ) {
        let request = self.replying(place, out);
        let mut fact = Fact::new(Kind::Request, &DIALECT, request.key);
        for content in contents {
            request.has_text |= content.field() == Field::Reply;
            fact = fact.with([content.in_slot(request.pieces).at(Some(place.at))]);
            request.pieces += 1;
        }
        out.fact(place.session, fact);
    }

    /// The key of the request that is asking for a call.
    pub fn asking(&mut self, place: Place, out: &mut Sink<'_>) -> Key {
        let request = self.replying(place, out);
        request.has_calls = true;
        request.key
    }

    /// Enters a request's tokens, which come as it ends or, in some versions, after its calls.
    pub fn count(&mut self, id: &str, usage: Usage, place: Place, out: &mut Sink<'_>) {
        let is_late = self.open.is_none_or(|open| open.replied.is_none()) && self.has_reply();
        if !is_late {
            let request = self.current(place, out);
            request.counted_first = request.replied.replace(place.at).is_none() && id.is_empty();
            self.finish(Outcome::Completed, None, place, out);
            self.ready = Some(place.at);
        }
        let Some(request) = &mut self.last else { return };
        request.counted = true;
        out.fact(
            place.session,
            Fact::new(Kind::Request, &DIALECT, request.key).with_id(id).used(usage),
        );
    }

    /// The reply that came just before a compaction was its summary.
    pub fn compacted(&mut self, place: Place, out: &mut Sink<'_>) {
        if let Some(summary) = self.last.filter(|last| !last.has_calls) {
            let request =
                Fact::new(Kind::Request, &DIALECT, summary.key).made_for(Purpose::Compaction);
            out.mention(place.session, request.note(Note::Purpose, Some("compact")));
        }
        (self.last, self.ready) = (None, Some(place.at));
    }

    /// The turn has failed, and with it a request.
    pub fn fail(&mut self, error: Option<Content>, place: Place, out: &mut Sink<'_>) {
        self.current(place, out);
        self.finish(Outcome::Failed, error, place, out);
    }

    /// The turn is over. A provider that reports no tokens leaves its last request open until now.
    pub fn end_turn(&mut self, outcome: Outcome, place: Place, out: &mut Sink<'_>) {
        let replied = self.open.is_some_and(|open| open.replied.is_some());
        self.finish(if replied { outcome } else { Outcome::Unfinished }, None, place, out);
    }

    fn replying(&mut self, place: Place, out: &mut Sink<'_>) -> &mut Request {
        // Some versions write a whole reply only after its token counts.
        let is_late = self.open.is_none() && self.last.is_some_and(|last| last.counted_first);
        if !is_late {
            self.current(place, out);
        }
        let request =
            self.open.as_mut().or(self.last.as_mut()).expect("one of them was just found");
        request.replied = Some(place.at);
        request
    }

    fn current(&mut self, place: Place, out: &mut Sink<'_>) -> &mut Request {
        self.open.get_or_insert_with(|| {
            self.count += 1;
            let key = self
                .turn
                .unwrap_or(place.session)
                .as_role(Role::Request)
                .and(self.count.to_le_bytes());
            let request =
                Fact::new(Kind::Request, &DIALECT, key).named(&self.model).under(place.parent);
            out.mention(
                place.session,
                request.starting(self.ready.unwrap_or(place.at)).start_estimated(),
            );
            Request {
                key,
                replied: None,
                pieces: 0,
                has_text: false,
                has_calls: false,
                counted: false,
                counted_first: false,
            }
        })
    }

    fn finish(
        &mut self,
        outcome: Outcome,
        error: Option<Content>,
        place: Place,
        out: &mut Sink<'_>,
    ) {
        let Some(request) = self.open.take() else { return };
        let completed = outcome == Outcome::Completed;
        self.last = Some(Request { counted: !completed, ..request });
        // Telemetry cannot tell a reply without text from one that it withheld.
        let silence = (completed && !request.has_text).then(|| Content::inline(Field::Reply, ""));
        let fact = Fact::new(Kind::Request, &DIALECT, request.key)
            .named(&self.model)
            .note(Note::ServiceTier, self.service_tier.as_ref())
            .until(request.replied.filter(|_| completed).unwrap_or(place.at))
            .ended(outcome)
            .with(error.into_iter().chain(silence))
            .hint(request.has_calls.then_some(Hint::AsksForTools));
        out.fact(place.session, fact.timed(place.precision));
    }
}
