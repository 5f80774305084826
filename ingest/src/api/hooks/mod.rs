//! What an agent's hooks say, and what they can be told.
//!
//! The agent runs `spanwatch hook --agent NAME` with a JSON object on stdin, the payload, and reads
//! what that prints. A [`HookProtocol`] only translates the two. Matching breakpoints, waiting for
//! the user and building the tree are the same for every agent.

mod decision;
mod event;

use serde_json::Value;

pub use self::decision::{Abilities, Decision};
pub use self::event::{Call, CallResult, Event, Hook, StartedSubagent};
use super::places::Places;
use crate::wire::json::{Object, Raw};

/// [`read`](Self::read) and [`reply`](Self::reply) are enough to report, to be stopped at a
/// breakpoint, and to be allowed or denied.
pub trait HookProtocol: Sync {
    /// None if the payload names no session. The agent waits for this, so it should be quick.
    fn read<'a>(&self, payload: &Object<'a>) -> Option<Hook<'a>>;

    /// What to print for an [`Event::BeforeCall`] that was stopped, or for an
    /// [`Event::PermissionRequest`]. None prints nothing, which leaves the call to the agent's own
    /// rules, so it must never be the reply to [`Decision::Deny`].
    fn reply(&self, payload: &Object<'_>, decision: &Decision) -> Option<Value>;

    /// How the call of an [`Event::AfterCall`] went. Only the viewer asks, as an output can be
    /// long. If the payload lacks the call's input, that comes from the hook that began the call.
    fn result<'a>(&self, _payload: &Object<'a>, _input: Raw<'_>) -> CallResult<'a> {
        CallResult::default()
    }

    /// Which decisions the agent takes for this payload, besides allowing and denying.
    fn abilities(&self, _payload: &Object<'_>) -> Abilities {
        Abilities::default()
    }

    /// For an agent that fires [`Event::PermissionRequest`] before its own rules: whether they
    /// would leave the call to its user. It is asked in the hook's own process, and a request that
    /// would not be put to the user is dropped there.
    fn would_ask(&self, _payload: &Object<'_>, _caller: &Caller) -> bool {
        true
    }

    /// Why a call must not run while a breakpoint is set: it would start work that no hook sees. It
    /// is asked in the hook's own process.
    fn refusal(&self, _call: &Call<'_>, _environment: &Places) -> Option<&'static str> {
        None
    }

    /// Whether the process that ran this hook is the one that the session runs in, so that the
    /// session ends with it. It is for an agent that leaves no other sign of a kill.
    fn runs_session(&self, _payload: &Object<'_>, _pid: i64) -> bool {
        false
    }

    /// Asked for a payload from plain `spanwatch hook`, which names no agent.
    fn recognises(&self, _payload: &Object<'_>) -> Recognition {
        Recognition::No
    }

    /// Whether the hook's environment shows that a script runs the agent, so that it has no
    /// terminal to ask in.
    fn is_scripted(&self, _environment: &Places) -> bool {
        false
    }

    /// Whether hooks inherit the environment of the session's terminal, and so know its tmux pane.
    fn runs_in_terminal(&self) -> bool {
        true
    }
}

/// The process that ran a hook, as the hook sees it.
pub struct Caller {
    pub pid: i64,
    pub environment: Places,
    pub commands_in: CommandsIn,
}

/// Gives the words of each command in a shell script.
pub type CommandsIn = fn(script: &str) -> Vec<Vec<String>>;

/// Whether a payload is an agent's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recognition {
    No,
    /// It has the right shape, and is taken if no other agent is certain.
    Possible,
    Certain,
}
