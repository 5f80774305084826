//! How far one session has got, by its hooks: the turn, and the calls and subagents that are open.

use std::time::Duration;

use spanwatch_model::{Author, Fact, Field, Key, Kind, Outcome, Role, Time, ToolClass, WaitReason};

use super::context::{Context, DIALECT, subagent_key};
use super::dialogs::Dialogs;
use super::open_calls::{OpenCall, OpenCalls};
use crate::api::hooks::Call;
use crate::api::{Sink, tools};
use crate::formats::run::{CallIds, Unseen, is_counter};
use crate::wire::json::Raw;

const STALE_BETWEEN_TURNS: Duration = Duration::from_secs(5 * 60);
/// A prompt can wait for a person over a weekend.
const STALE_AT_WORK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct Progress {
    pub heard: Time,
    turn: Option<Key>,
    subagents: Vec<Key>,
    open: OpenCalls,
    /// A call that does not get its id's key still has the id, by which the model pairs it with
    /// another channel's.
    ids: CallIds,
    dialogs: Dialogs,
}

/// A hook whose agent waits for an answer.
pub struct Held {
    pub session: Key,
    pub subagent: Option<Key>,
    pub wait: Key,
    pub call: Key,
    pub is_stop: bool,
}

impl Default for Progress {
    fn default() -> Progress {
        Progress {
            heard: Time::MIN,
            turn: None,
            subagents: Vec::new(),
            open: OpenCalls::default(),
            ids: CallIds::new(Unseen::Past),
            dialogs: Dialogs::default(),
        }
    }
}

impl Progress {
    /// Whether it can be forgotten. If its session goes on, that is as after a restart of the viewer.
    pub fn is_stale(&self, now: Time) -> bool {
        let is_at_work = self.turn.is_some() || !self.subagents.is_empty() || !self.open.is_empty();
        now.since(self.heard) > if is_at_work { STALE_AT_WORK } else { STALE_BETWEEN_TURNS }
    }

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

    pub fn announce_call(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) {
        let index = self.open_call(call, context, out);
        self.open.get_mut(index).is_announced = true;
    }

    /// Returns the hold, if a breakpoint has stopped the call.
    pub fn start_call(
        &mut self,
        call: &Call<'_>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Option<Held> {
        let record = context.record;
        let index = match self.open.begun_already(&context.traits(call)) {
            Some(index) => index,
            None => self.open_call(call, context, out),
        };
        let open = self.open.get_mut(index);
        open.is_announced = false;

        let breakpoint = record.breakpoint()?;
        open.stop = Some(record.wait_key());
        let stop = Fact::new(Kind::Wait, &DIALECT, record.wait_key())
            .under(open.key)
            .named("breakpoint")
            .starting(context.at)
            .asked()
            .waiting_for(WaitReason::Breakpoint)
            .note("stopped by", Some(breakpoint));
        out.fact(context.session, stop);
        Some(Held::of(open, context))
    }

    pub fn ask(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) -> Held {
        let index = match self.open.asked_about(&context.traits(call)) {
            Some(index) => index,
            // Its start was not seen. The model pairs a call without an id with another channel's.
            None => self.open_call(call, context, out),
        };
        let open = self.open.get_mut(index);
        let wait = begin_wait(open, context, out);
        out.fact(context.session, self.dialogs.open(wait, context));
        Held::of(open, context)
    }

    /// Returns the dialog's wait.
    pub fn open_dialog(
        &mut self,
        call: Option<&Call<'_>>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Fact {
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
        let wait = match index {
            Some(index) => begin_wait(self.open.get_mut(index), context, out),
            None => Fact::new(Kind::Wait, &DIALECT, context.record.wait_key())
                .under(context.subagent.or(self.turn))
                .starting(context.at)
                .asked()
                .waiting_for(WaitReason::Dialog),
        };
        self.dialogs.open(wait, context)
    }

    pub fn close_dialog(
        &mut self,
        outcome: Option<Outcome>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) {
        if let Some(wait) = self.dialogs.close(outcome, context) {
            out.mention(context.session, wait);
        }
    }

    pub fn end_call(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) {
        let Context { record, session, at, .. } = *context;
        let mut key = self.key_at_end(call, context);
        let mut input = call.input_json();
        let opened = self.open.end(&context.traits(call));
        if let Some(opened) = &opened {
            if opened.traits.has_id() {
                key = opened.key;
            }
            if !call.input.exists() {
                input = opened.input.as_str().into();
            }
        }
        let result = record.protocol.result(&record.payload, Raw::of(&input));
        let fact = self.call_fact(key, call, context, out).also(opened.map(|opened| opened.key));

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
        // The turn's start may have gone to an earlier keeper.
        let Some(turn) = self.turn.or(context.turn) else { return };
        let is_another_turn = context.turn.is_some_and(|named| named != turn);
        if context.subagent.is_some() || is_another_turn {
            return;
        }
        self.turn = None;
        let turn = Fact::new(Kind::Turn, &DIALECT, turn).until(context.at).ended(outcome);
        out.mention(context.session, turn);
    }

    pub fn forget_calls(&mut self, context: &Context<'_>) {
        self.open.forget_those_of(context.subagent);
    }

    pub fn start_subagent(
        &mut self,
        task: Option<&str>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) {
        let Some(subagent) = subagent_fact(context) else { return };
        self.subagents.push(subagent.key());
        let name = context.record.hook.subagent_name.as_deref().unwrap_or_default();
        let task = task.map(|task| out.text(Field::Prompt, task));
        out.fact(context.session, subagent.named(name).starting(context.at).with(task));
        self.open.forget_those_of(context.subagent);
    }

    /// An end with no start is left out. Claude Code reports those for its internal helpers.
    pub fn end_subagent(&mut self, context: &Context<'_>, out: &mut Sink<'_>) {
        let Some(subagent) = subagent_fact(context) else { return };
        let key = subagent.key();
        if self.subagents.contains(&key) {
            self.subagents.retain(|started| *started != key);
            out.mention(context.session, subagent.until(context.at).ended(Outcome::Completed));
        }
        self.open.forget_those_of(context.subagent);
    }

    /// Returns the one before.
    pub fn change_input(&mut self, call: Key, input: &str) -> Option<String> {
        self.open.change_input(call, input)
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
        let own = context.own_call_key();
        let key = if call.id.is_empty() { own } else { self.ids.begin(&call.id, own, own) };
        let fact = self.call_fact(key, call, context, out).starting(context.at);
        out.fact(context.session, fact);
        self.open.add(OpenCall {
            key,
            traits: context.traits(call),
            input: call.input_json().into(),
            is_announced: false,
            wait: None,
            stop: None,
        })
    }

    /// A counter whose call was not seen to begin must not lead to the first call that had it.
    fn key_at_end(&mut self, call: &Call<'_>, context: &Context<'_>) -> Key {
        if call.id.is_empty() || (is_counter(&call.id) && self.ids.running(&call.id).is_none()) {
            return context.own_call_key();
        }
        self.ids.end(&call.id)
    }

    fn call_fact(
        &self,
        key: Key,
        call: &Call<'_>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Fact {
        // A subagent can outlast the turn that started it, so the latest turn need not be its own.
        let turn =
            if context.subagent.is_some() { context.turn } else { context.turn.or(self.turn) };
        let fact = Fact::new(Kind::Tool, &DIALECT, key).with_id(&call.id);
        let fact = out.tools().named(fact, &call.tool).under(context.subagent).under(turn);
        if !call.input.exists() {
            return fact;
        }
        let arguments = call.input_json();
        let input = tools::input(&arguments, out).at(Some(context.at));
        tools::with_tasks(fact, Some(&arguments)).with([input])
    }
}

impl Held {
    fn of(call: &OpenCall, context: &Context<'_>) -> Held {
        Held {
            session: context.session,
            subagent: context.subagent,
            wait: context.record.wait_key(),
            call: call.key,
            is_stop: context.record.is_stopped(),
        }
    }
}

/// The fact that the user is asked about this call from now on.
fn begin_wait(call: &mut OpenCall, context: &Context<'_>, out: &mut Sink<'_>) -> Fact {
    // A suspended viewer learns only now that the hook let go. An earlier answer still counts.
    if let Some(stop) = call.stop.take() {
        context.close_wait(stop, Outcome::Unfinished, out);
    }
    let key = context.record.wait_key();
    let mut wait = Fact::new(Kind::Wait, &DIALECT, key);
    // Other channels know a call's first prompt by the call's key.
    if call.wait.replace(key).is_none() {
        wait = wait.also(call.key.as_role(Role::Wait));
    }
    let reason =
        if call.traits.is_question() { WaitReason::Question } else { WaitReason::Permission };
    wait.under(call.key).starting(context.at).asked().waiting_for(reason)
}

fn subagent_fact(context: &Context<'_>) -> Option<Fact> {
    let id = context.record.hook.subagent.as_deref()?;
    Some(Fact::new(Kind::Subagent, &DIALECT, subagent_key(id)).with_id(id).under(context.turn))
}
