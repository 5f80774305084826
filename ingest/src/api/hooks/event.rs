//! What a hook's payload says, in words that fit every agent.

use std::borrow::Cow;
use std::time::Duration;

use spanwatch_model::{Author, Lifetime, Outcome};

use crate::wire::json::Raw;

/// One payload. Its ids are those of the agent's other channels, so that their facts are joined.
pub struct Hook<'a> {
    pub session: Cow<'a, str>,
    pub event: Event<'a>,
    pub cwd: Option<Cow<'a, str>>,
    /// Without it, an event belongs to the turn of the latest prompt.
    pub turn: Option<Cow<'a, str>>,
    /// None for the main agent.
    pub subagent: Option<Cow<'a, str>>,
    pub subagent_name: Option<Cow<'a, str>>,
    /// The agent's id for the permission request or dialog that opens or closes.
    pub dialog: Option<Cow<'a, str>>,
}

pub enum Event<'a> {
    Prompt {
        text: Raw<'a>,
        author: Author,
    },
    /// A call has begun, and its `BeforeCall` is still to come. It must have an id.
    CallAnnounced(Call<'a>),
    /// A breakpoint can stop the agent here.
    BeforeCall(Call<'a>),
    /// The same for a call that asks questions. Unless it is stopped, the hook may answer them.
    BeforeQuestions(Call<'a>),
    /// The agent is about to ask its user, and takes an answer from the hook.
    PermissionRequest(Call<'a>),
    /// The agent shows a dialog, and takes no answer from the hook.
    DialogOpened {
        /// None if it is about no call. One without an id may be described only in part.
        call: Option<Call<'a>>,
        title: Raw<'a>,
        /// Why it cannot be answered here, for its row.
        why_not: &'static str,
    },
    /// A dialog or a permission request was answered in the agent: the one that [`Hook::dialog`]
    /// names, or else the latest.
    DialogClosed {
        /// None if the agent does not say. The call's end then tells.
        outcome: Option<Outcome>,
    },
    AfterCall(Call<'a>),
    /// The model is asked again, so the prompts before this have been answered.
    BeforeRequest,
    TurnEnd {
        outcome: Outcome,
        /// Whether a call that was asked about, and never reported as ended, was refused.
        open_prompts_were_refused: bool,
    },
    /// The agent or subagent has stopped working, and has given up any call that a breakpoint
    /// holds. It is for one that leaves such a hook running.
    Idle,
    SubagentStart {
        /// It tells which of several running calls has started the subagent.
        task: Option<String>,
    },
    SubagentEnd,
    SessionEnd,
    /// Known, and of no use here.
    Ignored,
    /// It is counted under this name.
    Unknown(Cow<'a, str>),
}

pub struct Call<'a> {
    /// Empty if the payload has none. The call is then found by its tool and input.
    pub id: Cow<'a, str>,
    pub tool: Cow<'a, str>,
    pub input: Raw<'a>,
}

pub struct CallResult<'a> {
    pub outcome: Outcome,
    pub output: Raw<'a>,
    pub error: Raw<'a>,
    /// How long the tool ran, without the wait for a permission.
    pub duration: Option<Duration>,
    pub subagent: Option<StartedSubagent<'a>>,
}

pub struct StartedSubagent<'a> {
    pub id: Cow<'a, str>,
    pub lifetime: Lifetime,
}

impl<'a> Hook<'a> {
    pub fn new(session: Cow<'a, str>, event: Event<'a>) -> Hook<'a> {
        Hook {
            session,
            event,
            cwd: None,
            turn: None,
            subagent: None,
            subagent_name: None,
            dialog: None,
        }
    }

    /// The call that the event is about.
    pub fn call(&self) -> Option<&Call<'a>> {
        match &self.event {
            Event::CallAnnounced(call)
            | Event::BeforeCall(call)
            | Event::BeforeQuestions(call)
            | Event::PermissionRequest(call)
            | Event::AfterCall(call) => Some(call),
            _ => None,
        }
    }
}

impl<'a> Call<'a> {
    /// Some agents send the arguments as a string that holds them.
    pub fn input_json(&self) -> Cow<'a, str> {
        match self.input.str() {
            Some(text) if !Raw::of(&text).object().0.is_empty() => text.trim().to_owned().into(),
            _ => self.input.json().unwrap_or("{}").into(),
        }
    }
}

impl Default for CallResult<'_> {
    fn default() -> Self {
        CallResult {
            outcome: Outcome::Completed,
            output: Raw::default(),
            error: Raw::default(),
            duration: None,
            subagent: None,
        }
    }
}
