//! The model requests of one turn. No line starts one: it runs from the prompt, or the last output,
//! to its token counts.

use spanwatch_model::{
    Content, Fact, Field, Hint, Key, Kind, Note, Outcome, Purpose, Role, Time, Usage,
};

use super::context::{Context, DIALECT};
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
    /// The last one failed, and none has been made since.
    has_failed: bool,
}

#[derive(Clone, Copy)]
struct Request {
    key: Key,
    /// When the latest piece of its reply was written.
    replied: Option<Time>,
    pieces: u32,
    web_searches: u32,
    has_text: bool,
    has_calls: bool,
    counted: bool,
    /// Its tokens came before any of its reply.
    counted_first: bool,
}

impl Requests {
    pub fn begin_turn(&mut self, turn: Key, at: Time) {
        *self = Requests {
            model: std::mem::take(&mut self.model),
            service_tier: self.service_tier.take(),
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

    /// Whether the model has been given something, and has sent nothing back.
    pub fn is_unanswered(&self) -> bool {
        self.open.is_some_and(|open| open.replied.is_none())
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn ready(&self) -> Option<Time> {
        self.ready
    }

    /// The model has been given something to answer.
    pub fn expect(&mut self, context: Context, out: &mut Sink<'_>) {
        if self.open.is_some_and(|open| open.has_calls) {
            self.finish(Outcome::Completed, None, context, out);
        }
        self.ready = Some(context.at);
        self.current(context, out);
    }

    /// Adds thinking or text to the reply.
    pub fn say(
        &mut self,
        contents: impl IntoIterator<Item = Content>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let request = self.replying(context, out);
        let mut fact = Fact::new(Kind::Request, &DIALECT, request.key);
        for content in contents {
            request.has_text |= content.field() == Field::Reply;
            fact = fact.with([content.in_slot(request.pieces).at(Some(context.at))]);
            request.pieces += 1;
        }
        out.fact(context.session, fact);
    }

    /// The key of the request that is asking for a call.
    pub fn asking(&mut self, context: Context, out: &mut Sink<'_>) -> Key {
        let request = self.replying(context, out);
        request.has_calls = true;
        request.key
    }

    /// The reply has a web search, which is billed apart from its tokens.
    pub fn searched(&mut self) {
        if let Some(request) = &mut self.open {
            request.web_searches += 1;
        }
    }

    /// Enters a request's tokens, which come as it ends or, in some versions, after its calls.
    pub fn count(&mut self, id: &str, usage: Usage, context: Context, out: &mut Sink<'_>) {
        let is_late = self.open.is_none_or(|open| open.replied.is_none()) && self.has_reply();
        if !is_late {
            let request = self.current(context, out);
            request.counted_first = request.replied.is_none() && id.is_empty();
            request.replied = Some(context.at);
            self.finish(Outcome::Completed, None, context, out);
            self.ready = Some(context.at);
        }
        let Some(request) = &mut self.last else { return };
        request.counted = true;
        let web_searches = Some(request.web_searches).filter(|&count| count > 0);
        let usage = Usage { web_searches, ..usage };
        out.fact(
            context.session,
            Fact::new(Kind::Request, &DIALECT, request.key).with_id(id).used(usage),
        );
    }

    /// The reply just before a compaction was its summary, if the model wrote one. Returns whether
    /// there was such a reply.
    pub fn mark_summary(&self, is_readable: bool, context: Context, out: &mut Sink<'_>) -> bool {
        let Some(last) = self.last else { return false };
        if self.is_unanswered() || last.has_calls || (last.has_text && !is_readable) {
            return false;
        }
        let request = Fact::new(Kind::Request, &DIALECT, last.key).made_for(Purpose::Compaction);
        out.mention(context.session, request.note(Note::Purpose, Some("compact")));
        true
    }

    /// A request that was expected is sent only now.
    pub fn compacted(&mut self, context: Context, out: &mut Sink<'_>) {
        if let Some(expected) = self.open.filter(|open| open.replied.is_none()) {
            let request = Fact::new(Kind::Request, &DIALECT, expected.key).starting(context.at);
            out.mention(context.session, request);
        }
        self.last = None;
        self.ready = Some(context.at);
    }

    /// The turn has failed, and with it a request.
    pub fn fail(&mut self, error: Option<Content>, context: Context, out: &mut Sink<'_>) {
        // One error can be written twice: as an event, and at the turn's end.
        if self.has_failed && self.open.is_none() {
            return;
        }
        self.current(context, out);
        self.finish(Outcome::Failed, error, context, out);
    }

    /// The turn is over. A provider that reports no tokens leaves its last request open until now.
    pub fn end_turn(&mut self, outcome: Outcome, context: Context, out: &mut Sink<'_>) {
        let replied = self.open.is_some_and(|open| open.replied.is_some());
        self.finish(if replied { outcome } else { Outcome::Unfinished }, None, context, out);
    }

    fn replying(&mut self, context: Context, out: &mut Sink<'_>) -> &mut Request {
        // Some versions write a whole reply only after its token counts.
        let is_late = self.open.is_none() && self.last.is_some_and(|last| last.counted_first);
        if !is_late {
            self.current(context, out);
        }
        let request =
            self.open.as_mut().or(self.last.as_mut()).expect("one of them was just found");
        request.replied = Some(context.at);
        request
    }

    fn current(&mut self, context: Context, out: &mut Sink<'_>) -> &mut Request {
        self.open.get_or_insert_with(|| {
            self.count += 1;
            let key = self
                .turn
                .unwrap_or(context.session)
                .as_role(Role::Request)
                .and(self.count.to_le_bytes());
            let request =
                Fact::new(Kind::Request, &DIALECT, key).named(&self.model).under(context.parent);
            out.mention(
                context.session,
                request.starting(self.ready.unwrap_or(context.at)).start_estimated(),
            );
            Request {
                key,
                replied: None,
                pieces: 0,
                web_searches: 0,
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
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let Some(request) = self.open.take() else { return };
        let completed = outcome == Outcome::Completed;
        self.has_failed = outcome == Outcome::Failed;
        self.last = Some(Request { counted: !completed, ..request });
        let end = if completed { request.replied.unwrap_or(context.at) } else { context.at };
        let mut fact = Fact::new(Kind::Request, &DIALECT, request.key)
            .named(&self.model)
            .note(Note::ServiceTier, self.service_tier.as_ref())
            .until(end)
            .ended(outcome)
            .with(error)
            .hint(request.has_calls.then_some(Hint::AsksForTools));
        if completed && !request.has_text {
            // Telemetry cannot tell a reply without text from one that it withheld.
            fact = fact.with([Content::inline(Field::Reply, "")]);
        }
        out.fact(context.session, fact.timed(context.precision));
    }
}
