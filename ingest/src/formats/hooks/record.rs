//! Reads a record, through the protocol of the agent that it came from.

use std::borrow::Cow;

use spanwatch_model::{Key, Role, Time};

use crate::api::hooks::{Call, Caller, CommandsIn, Event, Hook, HookProtocol, Recognition};
use crate::api::tools::Tools;
use crate::api::{HookedAgent, Places, Roster};
use crate::wire::json::{self, Object};

pub struct HookRecord<'a> {
    pub hook: Hook<'a>,
    pub agent: &'static str,
    pub protocol: &'static dyn HookProtocol,
    pub(super) members: Object<'a>,
    pub(super) payload: Object<'a>,
    pub(super) tools: Tools,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("a hook record is not a JSON object")]
    NotAnObject,
    #[error("a hook record names no session")]
    NoSession,
    #[error("no agent knows this hook's payload")]
    Unrecognised,
    #[error("no agent with hooks is called `{0}`")]
    UnknownAgent(String),
}

impl<'a> HookRecord<'a> {
    pub fn parse(
        record: &'a str,
        roster: &'static dyn Roster,
    ) -> Result<HookRecord<'a>, RecordError> {
        // serde's message can quote the input, which is not to be logged.
        let members = json::read(record).map_err(|_| RecordError::NotAnObject)?;
        HookRecord::from_object(members, roster)
    }

    pub(super) fn from_object(
        members: Object<'a>,
        roster: &'static dyn Roster,
    ) -> Result<HookRecord<'a>, RecordError> {
        let payload = members.get("payload").object();
        let agents = roster.hooked_agents();
        let HookedAgent { name: agent, protocol } = match members.get("agent").str() {
            Some(name) => {
                let named = agents.iter().find(|agent| agent.name == name);
                *named.ok_or_else(|| RecordError::UnknownAgent(name.into_owned()))?
            }
            None => recognise(&payload, &agents).ok_or(RecordError::Unrecognised)?,
        };
        let hook = protocol.read(&payload).ok_or(RecordError::NoSession)?;
        Ok(HookRecord { hook, agent, protocol, members, payload, tools: Tools::of(roster) })
    }

    /// Whether the agent waits for what the hook prints.
    pub fn awaits_answer(&self) -> bool {
        self.is_stopped() || self.is_prompt()
    }

    fn is_prompt(&self) -> bool {
        matches!(self.hook.event, Event::PermissionRequest(_) | Event::BeforeQuestions(_))
    }

    /// False for a prompt that the agent would settle without its user. Only the
    /// hook's own process can tell.
    pub fn would_ask(&self, commands_in: CommandsIn) -> bool {
        if self.is_stopped() || !self.is_prompt() {
            return true;
        }
        let pid = std::os::unix::process::parent_id().into();
        let caller = Caller { pid, environment: Places::of_this_process(), commands_in };
        self.protocol.would_ask(&self.payload, &caller)
    }

    /// Whether the session ends with the process that ran this hook. A subagent's may be its own.
    pub fn runs_session(&self, pid: i64) -> bool {
        self.hook.subagent.is_none() && self.protocol.runs_session(&self.payload, pid)
    }

    /// Whether a breakpoint holds the call.
    pub fn is_stopped(&self) -> bool {
        self.members.get("stopped").exists()
    }

    pub fn session(&self) -> Key {
        session_key(&self.hook.session)
    }

    /// The breakpoint that holds the call.
    pub(super) fn breakpoint(&self) -> Option<Cow<'a, str>> {
        self.members.get("stopped").str()
    }

    /// A record that another program wrote may have none, and gets one from its time and input.
    pub(super) fn id(&self) -> Cow<'a, str> {
        if let Some(id) = self.members.get("id").str() {
            return id;
        }
        let at = self.members.get("at_unix_ms").json().unwrap_or_default();
        let input = self.hook.call().map_or("{}".into(), Call::input_json);
        format!("{at} {input}").into()
    }

    /// The key of the wait that this hook holds open.
    pub(super) fn wait_key(&self) -> Key {
        wait_key(self.session(), &self.id())
    }

    pub(super) fn at(&self) -> Option<Time> {
        self.members.get("at_unix_ms").time()
    }
}

pub(super) fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

pub(super) fn wait_key(session: Key, hook_id: &str) -> Key {
    session.as_role(Role::Wait).and(hook_id)
}

/// The first agent that is certain of a payload, or else the first to find it possible.
fn recognise(payload: &Object<'_>, agents: &[HookedAgent]) -> Option<HookedAgent> {
    let mut possible = None;
    for &agent in agents {
        match agent.protocol.recognises(payload) {
            Recognition::Certain => return Some(agent),
            Recognition::Possible => possible = possible.or(Some(agent)),
            Recognition::No => {}
        }
    }
    possible
}
