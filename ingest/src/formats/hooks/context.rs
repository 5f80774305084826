//! A record, and where and when it stands.

use spanwatch_model::{Channel, Counted, Dialect, Fact, Key, Kind, Outcome, Role, Time};

use super::open_calls::Traits;
use super::record::HookRecord;
use crate::api::Sink;
use crate::api::hooks::Call;

pub static DIALECT: Dialect =
    Dialect { name: "hooks", channel: Channel::Hooks, counts: Counted::TOOL_CALLS, expects: &[] };

pub struct Context<'a> {
    pub record: &'a HookRecord<'a>,
    pub session: Key,
    pub subagent: Option<Key>,
    pub turn: Option<Key>,
    /// The key of the agent's own id for a prompt.
    pub dialog: Option<Key>,
    pub at: Time,
}

impl<'a> Context<'a> {
    pub fn new(record: &'a HookRecord<'a>, arrived: Time) -> Context<'a> {
        let hook = &record.hook;
        Context {
            record,
            session: record.session(),
            subagent: hook.subagent.as_deref().map(subagent_key),
            turn: hook.turn.as_deref().map(|id| Key::new(Role::Turn, id)),
            dialog: hook.dialog.as_deref().map(|id| Key::new(Role::Wait, id)),
            at: record.at().unwrap_or(arrived),
        }
    }

    pub fn traits(&self, call: &Call<'_>) -> Traits {
        Traits::of(call, self.subagent, self.record.tools)
    }

    /// A key for the record's call that no other record gives.
    pub fn own_call_key(&self) -> Key {
        // As a wait's, it must differ from that of a stop at the same hook.
        self.record.wait_key().and("call").as_role(Role::Tool)
    }

    /// Reports a wait that is known to be over by now.
    pub fn close_wait(&self, wait: Key, outcome: Outcome, out: &mut Sink<'_>) {
        let wait = Fact::new(Kind::Wait, &DIALECT, wait).until(self.at).end_estimated();
        out.mention(self.session, wait.ended(outcome));
    }
}

pub fn subagent_key(id: &str) -> Key {
    Key::new(Role::Agent, id)
}
