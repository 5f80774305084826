//! How far one session has got, by its hooks: the turn, and the calls and subagents that are open.

use spanwatch_model::{
    Author, Channel, Counted, Dialect, Fact, Field, Key, Kind, Outcome, Role, Time, ToolClass,
    WaitReason,
};

use super::open_calls::{OpenCall, OpenCalls, Traits};
use super::record::HookRecord;
use crate::api::hooks::Call;
use crate::api::{Sink, tools};
use crate::wire::json::Raw;

pub static DIALECT: Dialect =
    Dialect { name: "hooks", channel: Channel::Hooks, counts: Counted::TOOL_CALLS, expects: &[] };

#[derive(Default)]
pub struct Progress {
    turn: Option<Key>,
    subagents: Vec<Key>,
    open: OpenCalls,
    /// The wait of the latest dialog that takes no answer from a hook.
    dialog: Option<Key>,
}

/// A hook whose agent waits for an answer.
pub struct Held {
    pub session: Key,
    pub wait: Key,
    pub call: Key,
    pub is_stop: bool,
}

/// A record, and where and when it stands.
pub struct Context<'a> {
    record: &'a HookRecord<'a>,
    pub session: Key,
    subagent: Option<Key>,
    turn: Option<Key>,
    pub at: Time,
}

impl Progress {
    pub fn start_turn(
        &mut self,
        prompt: Raw<'_>,
        author: Author,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) {
        if context.subagent.is_some() {
            return;
        }
        let by_time = || context.session.as_role(Role::Turn).and(context.at.nanos().to_le_bytes());
        let key = context.turn.unwrap_or_else(by_time);
        // A prompt typed during a turn has that turn's id, and nothing to join its other records
        // by.
        if self.turn.replace(key) == Some(key) {
            return;
        }
        let text = out.json(Field::Prompt, prompt).map(|text| text.at(Some(context.at)));
        let turn = Fact::new(Kind::Turn, &DIALECT, key)
            .with_id(context.record.hook.turn.as_deref().unwrap_or_default())
            .starting(context.at)
            .with(text)
            .written_by(author);
        out.fact(context.session, turn);
    }

    /// Returns the hold, if a breakpoint has stopped the call.
    pub fn start_call(
        &mut self,
        call: &Call<'_>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Option<Held> {
        let record = context.record;
        let index = self.open_call(call, context, out);
        let key = self.open.get_mut(index).key;

        let breakpoint = record.breakpoint()?;
        let stop = Fact::new(Kind::Wait, &DIALECT, record.wait_key())
            .under(key)
            .named("breakpoint")
            .starting(context.at)
            .asked()
            .waiting_for(WaitReason::Breakpoint)
            .note("stopped by", Some(breakpoint));
        out.fact(context.session, stop);
        Some(Held { session: context.session, wait: record.wait_key(), call: key, is_stop: true })
    }

    pub fn ask(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) -> Held {
        let index = match self.open.asked_about(&context.traits(call)) {
            Some(index) => index,
            // Its start was not seen. The model pairs a call without an id with another channel's.
            None => self.open_call(call, context, out),
        };
        let open = self.open.get_mut(index);
        let wait = context.begin_wait(open, out);
        out.fact(context.session, wait);
        let wait = context.record.wait_key();
        Held { session: context.session, wait, call: open.key, is_stop: false }
    }

    /// Returns the dialog's wait.
    pub fn open_dialog(
        &mut self,
        call: Option<&Call<'_>>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Fact {
        let key = context.record.wait_key();
        self.dialog = Some(key);
        let mut index = None;
        if let Some(call) = call {
            index = self.open.asked_about(&context.traits(call));
            if index.is_none() && call.id.is_empty() {
                // The description may be too thin to match, or to stand for a call.
                index = self.open.latest_not_asked_about();
            } else if index.is_none() {
                index = Some(self.open_call(call, context, out));
            }
        }
        if let Some(index) = index {
            return context.begin_wait(self.open.get_mut(index), out);
        }
        Fact::new(Kind::Wait, &DIALECT, key)
            .under(context.subagent.or(self.turn))
            .starting(context.at)
            .asked()
            .waiting_for(WaitReason::Dialog)
    }

    pub fn close_dialog(
        &mut self,
        call: Option<&Call<'_>>,
        outcome: Option<Outcome>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) {
        let wait = match call {
            Some(call) => self.open.wait_of(&context.traits(call)),
            None => self.dialog.take(),
        };
        if let Some(wait) = wait {
            let wait = Fact::new(Kind::Wait, &DIALECT, wait).until(context.at).ended(outcome);
            out.mention(context.session, wait);
        }
    }

    pub fn end_call(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) {
        let Context { record, session, at, .. } = *context;
        let result = record.protocol.result(&record.payload);
        let fact = self.call_fact(call, context, out);
        let key = fact.key();
        let fact = fact.also(self.open.end(key, &context.traits(call)));

        if let Some(duration) = result.duration
            && !matches!(fact.class(), Some(ToolClass::Subagent | ToolClass::Question))
        {
            let execution = Fact::new(Kind::Execution, &DIALECT, key.as_role(Role::Execution))
                .under(key)
                .starting(at - duration)
                .until(at)
                .ended(result.outcome);
            out.fact(session, execution);
        }
        if let Some(started) = result.subagent {
            let subagent = Fact::new(Kind::Subagent, &DIALECT, subagent_key(&started.id))
                .with_id(&started.id)
                .under(key)
                .lasting(started.lifetime);
            out.mention(session, subagent);
        }
        let output = out.json(Field::Output, result.output).map(|output| output.at(Some(at)));
        let error = out.json(Field::Error, result.error);
        out.fact(session, fact.until(at).ended(result.outcome).with(output).with(error));
    }

    /// For an agent whose hooks report no answers: they are known to have come, but not which.
    pub fn close_prompts(&mut self, context: &Context<'_>, out: &mut Sink<'_>) {
        self.end_prompts(Outcome::Unfinished, context, out);
    }

    pub fn refuse_prompts(&mut self, context: &Context<'_>, out: &mut Sink<'_>) {
        self.end_prompts(Outcome::Rejected, context, out);
    }

    pub fn end_turn(&mut self, outcome: Outcome, context: &Context<'_>, out: &mut Sink<'_>) {
        self.open.forget_those_of(context.subagent);
        let Some(turn) = self.turn else { return };
        let is_another_turn = context.turn.is_some_and(|named| named != turn);
        if context.subagent.is_some() || is_another_turn {
            return;
        }
        self.turn = None;
        let turn = Fact::new(Kind::Turn, &DIALECT, turn).until(context.at).ended(outcome);
        out.mention(context.session, turn);
    }

    pub fn start_subagent(&mut self, context: &Context<'_>, out: &mut Sink<'_>) {
        let Some(subagent) = context.subagent_fact() else { return };
        self.subagents.push(subagent.key());
        let name = context.record.hook.subagent_name.as_deref().unwrap_or_default();
        out.fact(context.session, subagent.named(name).starting(context.at));
        self.open.forget_those_of(context.subagent);
    }

    /// An end with no start is left out. Claude Code reports those for its internal helpers.
    pub fn end_subagent(&mut self, context: &Context<'_>, out: &mut Sink<'_>) {
        let Some(subagent) = context.subagent_fact() else { return };
        let key = subagent.key();
        if self.subagents.contains(&key) {
            self.subagents.retain(|started| *started != key);
            out.mention(context.session, subagent.until(context.at).ended(Outcome::Completed));
        }
        self.open.forget_those_of(context.subagent);
    }

    pub fn change_input(&mut self, call: Key, input: &str) {
        self.open.change_input(call, input);
    }

    pub fn forget_call(&mut self, call: Key) {
        self.open.forget(call);
    }

    fn end_prompts(&mut self, outcome: Outcome, context: &Context<'_>, out: &mut Sink<'_>) {
        for wait in self.open.take_waits_of(context.subagent) {
            context.close_wait(wait, outcome, out);
        }
    }

    /// Returns its index among the open calls.
    fn open_call(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) -> usize {
        let record = context.record;
        let fact = self.call_fact(call, context, out).starting(context.at);
        let key = fact.key();
        out.fact(context.session, fact);
        self.open.add(OpenCall {
            key,
            traits: context.traits(call),
            wait: None,
            stop: if record.is_stopped() { Some(record.wait_key()) } else { None },
        })
    }

    fn call_fact(&self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) -> Fact {
        let fact = if call.id.is_empty() {
            // As a wait's, its key must differ from that of a stop at the same hook.
            let key = context.record.wait_key().and("call").as_role(Role::Tool);
            out.tools().named(Fact::new(Kind::Tool, &DIALECT, key), &call.tool)
        } else {
            out.tools().call(&DIALECT, &call.id, &call.tool)
        };
        // A subagent can outlast the turn that started it, so the latest turn need not be its own.
        let turn =
            if context.subagent.is_some() { context.turn } else { context.turn.or(self.turn) };
        let arguments = call.input_json();
        let input = tools::input(&arguments, out).at(Some(context.at));
        tools::with_tasks(fact, Some(&arguments)).under(context.subagent).under(turn).with([input])
    }
}

impl<'a> Context<'a> {
    pub fn new(record: &'a HookRecord<'a>, arrived: Time) -> Context<'a> {
        Context {
            record,
            session: record.session(),
            subagent: record.hook.subagent.as_deref().map(subagent_key),
            turn: record.hook.turn.as_deref().map(|id| Key::new(Role::Turn, id)),
            at: record.at().unwrap_or(arrived),
        }
    }

    fn traits(&self, call: &Call<'_>) -> Traits {
        Traits::of(call, self.subagent, self.record.tools)
    }

    /// The fact that the user is asked about this call from now on.
    fn begin_wait(&self, call: &mut OpenCall, out: &mut Sink<'_>) -> Fact {
        // A suspended viewer learns only now that the hook let go. An earlier answer still counts.
        if let Some(stop) = call.stop.take() {
            self.close_wait(stop, Outcome::Unfinished, out);
        }
        let key = self.record.wait_key();
        let mut wait = Fact::new(Kind::Wait, &DIALECT, key);
        // Other channels know a call's first prompt by the call's key.
        if call.wait.replace(key).is_none() {
            wait = wait.also(call.key.as_role(Role::Wait));
        }
        let reason =
            if call.traits.is_question() { WaitReason::Question } else { WaitReason::Permission };
        wait.under(call.key).starting(self.at).asked().waiting_for(reason)
    }

    /// Reports a wait that is known to be over by now.
    fn close_wait(&self, wait: Key, outcome: Outcome, out: &mut Sink<'_>) {
        let wait = Fact::new(Kind::Wait, &DIALECT, wait).until(self.at).end_estimated();
        out.mention(self.session, wait.ended(outcome));
    }

    fn subagent_fact(&self) -> Option<Fact> {
        let id = self.record.hook.subagent.as_deref()?;
        Some(Fact::new(Kind::Subagent, &DIALECT, subagent_key(id)).with_id(id).under(self.turn))
    }
}

fn subagent_key(id: &str) -> Key {
    Key::new(Role::Agent, id)
}
