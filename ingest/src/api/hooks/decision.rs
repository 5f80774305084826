//! What a hook that is held can tell its agent.

use serde_json::Value;
use spanwatch_model::control::{Question, Reply};

/// `Allow` and `Deny` can always come. Each of the others comes only if [`Abilities`] offers it.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Allow,
    /// With a reason, which is never empty.
    Deny(String),
    AllowForSession,
    /// With this object as the call's input.
    AllowEdited(Value),
    /// One for each question.
    Replies(Vec<Reply>),
    /// Nobody let a stopped call go on, so the agent is to ask its user, with this reason.
    Ask(String),
}

impl Decision {
    /// A stop offers neither a grant for the session nor replies. If one comes all the same, the
    /// call must not just run, and is denied with this reason.
    pub const MISFIT: &str = "That answer does not fit a stopped call.";
}

/// What the agent can do while one hook is held.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    /// It takes [`Decision::AllowEdited`].
    pub can_edit: bool,
    /// It takes [`Decision::Ask`]. Otherwise a stopped call that nobody lets go on is denied.
    pub can_ask: bool,
    /// What [`Decision::AllowForSession`] would grant, in words.
    pub for_session: Option<String>,
    /// What [`Decision::Replies`] would answer, if the tool is one that asks questions.
    pub questions: Vec<Question>,
    /// It shows its own dialog meanwhile. Otherwise a prompt is handed back after a few seconds.
    pub shows_dialog: bool,
}
