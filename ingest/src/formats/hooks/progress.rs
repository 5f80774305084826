//! How far one session has got, by its hooks: the turn, and the calls and subagents that are open.

use compact_str::CompactString;
use serde_json::Value;
use spanwatch_model::{
    Author, Channel, Counted, Dialect, Fact, Field, Key, Kind, Outcome, Role, Time, ToolClass,
    WaitReason, hash,
};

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
    /// Oldest first.
    open: Vec<OpenCall>,
    /// The wait of the latest dialog that takes no answer from a hook.
    dialog: Option<Key>,
}

struct OpenCall {
    key: Key,
    subagent: Option<Key>,
    tool: CompactString,
    has_id: bool,
    input: InputHashes,
    /// The latest permission request for it.
    wait: Option<Key>,
    /// The wait at a breakpoint.
    stop: Option<Key>,
}

/// Two hooks of one call can differ in their input: Codex adds a description when it asks.
struct InputHashes {
    whole: u64,
    main_argument: u64,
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
        let fact = self.call_fact(call, context, out).starting(context.at);
        let key = fact.key();
        self.open.push(OpenCall {
            key,
            subagent: context.subagent,
            tool: fact.name().into(),
            has_id: !call.id.is_empty(),
            input: InputHashes::of(call.input),
            wait: None,
            stop: if record.is_stopped() { Some(record.wait_key()) } else { None },
        });
        out.fact(context.session, fact);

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

    /// A request that does not name its call is matched by subagent, tool and input.
    pub fn ask(&mut self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) -> Held {
        let found = if call.id.is_empty() {
            self.most_alike(call, context)
        } else {
            self.open.iter().position(|open| open.key == Key::new(Role::Tool, &*call.id))
        };
        let index = found.unwrap_or_else(|| {
            // Its start was not seen. The model pairs a call without an id with another channel's.
            self.start_call(call, context, out);
            self.open.len() - 1
        });
        let open = &mut self.open[index];
        // A suspended viewer learns only now that the hook let go. An earlier answer still counts.
        if let Some(stop) = open.stop.take() {
            context.close_wait(stop, Outcome::Unfinished, out);
        }

        let key = context.record.wait_key();
        let mut wait = Fact::new(Kind::Wait, &DIALECT, key);
        // Other channels know a call's first prompt by the call's key.
        if open.wait.replace(key).is_none() {
            wait = wait.also(open.key.as_role(Role::Wait));
        }
        let reason = match out.tools().class(&call.tool) {
            Some(ToolClass::Question) => WaitReason::Question,
            _ => WaitReason::Permission,
        };
        let wait = wait.under(open.key).starting(context.at).asked().waiting_for(reason);
        out.fact(context.session, wait);
        Held { session: context.session, wait: key, call: open.key, is_stop: false }
    }

    pub fn open_dialog(
        &mut self,
        call: Option<&Call<'_>>,
        title: Raw<'_>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) {
        let key = context.record.wait_key();
        self.dialog = Some(key);
        let mut wait = Fact::new(Kind::Wait, &DIALECT, key).with(out.json(Field::Input, title));
        if let Some(call) = call {
            self.ask(call, context, out);
        } else {
            let parent = context.subagent.or(self.turn);
            wait = wait.under(parent).asked().waiting_for(WaitReason::Dialog);
        }
        out.fact(context.session, wait.starting(context.at));
    }

    pub fn close_dialog(
        &mut self,
        call: Option<&Call<'_>>,
        outcome: Option<Outcome>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) {
        let wait = match call {
            Some(call) => self.wait_of(call, context),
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
        let fact = fact.also(self.take_open_call(key, call, context));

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
        self.forget_calls_of(context.subagent);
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
        self.forget_calls_of(context.subagent);
    }

    /// An end with no start is left out. Claude Code reports those for its internal helpers.
    pub fn end_subagent(&mut self, context: &Context<'_>, out: &mut Sink<'_>) {
        let Some(subagent) = context.subagent_fact() else { return };
        let key = subagent.key();
        if self.subagents.contains(&key) {
            self.subagents.retain(|started| *started != key);
            out.mention(context.session, subagent.until(context.at).ended(Outcome::Completed));
        }
        self.forget_calls_of(context.subagent);
    }

    /// The call's later hooks have the input as the user edited it.
    pub fn change_input(&mut self, call: Key, input: Raw<'_>) {
        if let Some(open) = self.open.iter_mut().find(|open| open.key == call) {
            open.input = InputHashes::of(input);
        }
    }

    pub fn forget_call(&mut self, call: Key) {
        self.open.retain(|open| open.key != call);
    }

    fn forget_calls_of(&mut self, subagent: Option<Key>) {
        self.open.retain(|open| open.subagent != subagent);
    }

    fn end_prompts(&mut self, outcome: Outcome, context: &Context<'_>, out: &mut Sink<'_>) {
        let was_asked =
            |open: &mut OpenCall| open.subagent == context.subagent && open.wait.is_some();
        for wait in self.open.extract_if(.., was_asked).filter_map(|open| open.wait) {
            context.close_wait(wait, outcome, out);
        }
    }

    /// Returns the key under which a call that has ended was opened.
    fn take_open_call(&mut self, key: Key, call: &Call<'_>, context: &Context<'_>) -> Option<Key> {
        if let Some(index) = self.open.iter().position(|open| open.key == key) {
            return Some(self.open.remove(index).key);
        }
        let index = self.most_alike(call, context)?;
        if self.open[index].has_id {
            return None;
        }
        Some(self.open.remove(index).key)
    }

    /// The latest permission request for a call.
    fn wait_of(&self, call: &Call<'_>, context: &Context<'_>) -> Option<Key> {
        let key = Key::new(Role::Tool, &*call.id);
        let input = InputHashes::of(call.input).whole;
        let is_meant = |open: &&OpenCall| {
            let is_alike = open.subagent == context.subagent && open.input.whole == input;
            if call.id.is_empty() { is_alike } else { open.key == key }
        };
        self.open.iter().rev().filter(is_meant).find_map(|open| open.wait)
    }

    /// Of equals, the oldest that has not been asked about.
    fn most_alike(&self, call: &Call<'_>, context: &Context<'_>) -> Option<usize> {
        let input = InputHashes::of(call.input);
        let is_alike = |open: &OpenCall| {
            open.subagent == context.subagent
                && open.tool == *call.tool
                && open.input.main_argument == input.main_argument
        };
        let alike = self.open.iter().enumerate().filter(|(_, open)| is_alike(open));
        alike
            .min_by_key(|(_, open)| (open.wait.is_some(), open.input.whole != input.whole))
            .map(|(index, _)| index)
    }

    fn call_fact(&self, call: &Call<'_>, context: &Context<'_>, out: &mut Sink<'_>) -> Fact {
        let fact = if call.id.is_empty() {
            let key = context.record.wait_key().as_role(Role::Tool);
            out.tools().named(Fact::new(Kind::Tool, &DIALECT, key), &call.tool)
        } else {
            out.tools().call(&DIALECT, &call.id, &call.tool)
        };
        // A subagent can outlast the turn that started it, so the latest turn need not be its own.
        let turn =
            if context.subagent.is_some() { context.turn } else { context.turn.or(self.turn) };
        let input = tools::input(call.input_json(), out).at(Some(context.at));
        fact.under(context.subagent).under(turn).with([input])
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

impl InputHashes {
    fn of(input: Raw<'_>) -> InputHashes {
        // The same input can come with its members in another order.
        let mut sorted: Value = input.parse().unwrap_or_default();
        sorted.sort_all_objects();
        let main_argument = input.json().and_then(tools::headline).unwrap_or_default();
        InputHashes {
            whole: hash(sorted.to_string().as_bytes()),
            main_argument: hash(main_argument.as_bytes()),
        }
    }
}

fn subagent_key(id: &str) -> Key {
    Key::new(Role::Agent, id)
}
