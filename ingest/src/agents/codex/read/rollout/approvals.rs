//! A rollout marks no approvals. They show only as time in which a call did not run.

use std::time::Duration;

use spanwatch_model::{Fact, Key, Kind, Outcome, Precision, Role, Time, ToolClass};

use super::context::DIALECT;
use super::line::Payload;
use crate::agents::codex::read::nodes::wait;

/// Starting a command takes less than this, and a person takes more.
const SHORTEST_ANSWER: Duration = Duration::from_millis(500);
/// A slow shell profile or sandbox can take this long to start.
const SLOWEST_START: Duration = Duration::from_secs(5);

/// Which calls a person is asked about.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Policy {
    Nobody,
    #[default]
    Escalated,
    Any,
}

/// Where a call asks to run.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sandbox {
    #[default]
    Inside,
    Outside,
}

/// Whether a person is asked about a call.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Asks {
    #[default]
    Never,
    /// For reasons that the rollout does not show, such as a rule or a file outside the workspace.
    Seldom,
    /// Unless a rule allows it.
    Usually,
}

/// The time from when a call could have run until it did.
#[derive(Clone, Copy)]
pub struct Pause {
    pub start: Time,
    pub end: Time,
}

impl Policy {
    pub fn of(turn_context: &Payload<'_>) -> Policy {
        if turn_context.approvals_reviewer.str().is_some_and(|reviewer| reviewer != "user") {
            return Policy::Nobody;
        }
        match &*turn_context.approval_policy.text() {
            "never" => Policy::Nobody,
            "untrusted" => Policy::Any,
            _ => Policy::Escalated,
        }
    }

    pub fn asks_about(self, class: Option<ToolClass>, sandbox: Sandbox) -> Asks {
        let needs_leave =
            matches!(class, Some(ToolClass::Shell | ToolClass::FileEdit | ToolClass::Mcp));
        match self {
            Policy::Nobody => Asks::Never,
            _ if sandbox == Sandbox::Outside => Asks::Usually,
            _ if !needs_leave => Asks::Never,
            Policy::Any => Asks::Usually,
            Policy::Escalated => Asks::Seldom,
        }
    }
}

impl Sandbox {
    /// From a call's arguments, or a script's text.
    pub fn of(arguments: &str) -> Sandbox {
        let escalations = ["require_escalated", "with_escalated_permissions"];
        if escalations.iter().any(|word| arguments.contains(word)) {
            Sandbox::Outside
        } else {
            Sandbox::Inside
        }
    }
}

impl Pause {
    /// None unless the record says how long the call ran, or that it was refused.
    pub fn before(
        start: Time,
        end: Time,
        ran: Option<Duration>,
        outcome: Option<Outcome>,
    ) -> Option<Pause> {
        match ran {
            Some(ran) => Some(Pause { start, end: end - ran }),
            None if outcome == Some(Outcome::Rejected) => Some(Pause { start, end }),
            None => None,
        }
    }

    pub fn is_noticeable(self) -> bool {
        self.end.since(self.start) >= SHORTEST_ANSWER
    }

    /// The wait that explains this pause, if a person is likely to have caused it. Where one was
    /// expected and there was no pause, the execution that shows that the call ran all the while.
    pub fn explained(self, call: Key, asks: Asks, outcome: Option<Outcome>) -> Option<Fact> {
        if asks == Asks::Usually && !self.is_noticeable() && outcome != Some(Outcome::Rejected) {
            let execution = Fact::new(Kind::Execution, &DIALECT, call.as_role(Role::Execution));
            return Some(execution.under(call).starting(self.end.max(self.start)));
        }
        if asks == Asks::Never || !self.is_noticeable() {
            return None;
        }
        let wait = wait(&DIALECT, call).starting(self.start).until(self.end);
        if outcome == Some(Outcome::Rejected) {
            return Some(wait.ended(Outcome::Rejected));
        }
        if asks == Asks::Seldom && self.end.since(self.start) < SLOWEST_START {
            return None;
        }
        let guessed = wait.ended(Outcome::Completed).timed(Precision::Estimated);
        Some(guessed.note("evidence", Some("a pause before the call ran")))
    }
}
