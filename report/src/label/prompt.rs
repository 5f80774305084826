//! The words for a wait, and for the prompt that a person was shown in it.

use spanwatch_model::{Field, NodeRef, PromptKind, Session, Status, Time, UnmarkedWait};

use super::{Label, call};
use crate::figures;

pub(super) fn wait_outcome(wait: NodeRef<'_>) -> String {
    match (wait.human_prompt(), wait.status()) {
        (Some(_), Status::Waiting) => String::new(),
        (Some(_), _) => wait.answer().to_owned(),
        (None, Status::Rejected) => "not asked: refused by a rule".to_owned(),
        (None, _) => "not asked".to_owned(),
    }
}

/// What a human prompt is about. It never names a call that is not known to be the one.
pub fn prompt(wait: NodeRef<'_>, session: &Session) -> Label {
    let own = wait.previewed(Field::Prompt).or(wait.previewed(Field::Input));
    let kind = match wait.human_prompt() {
        Some(PromptKind::Question) => "question",
        Some(PromptKind::SignIn) => "sign in",
        Some(PromptKind::Dialog) => {
            return Label::remarking("dialog", "a notice or a menu in the agent's terminal");
        }
        _ => "permission",
    };
    match (wait.call(), own) {
        (Some(call), None) => call::verbatim(call, session),
        (Some(call), Some(_)) if kind == "permission" && call.preview(Field::Input).is_some() => {
            call::verbatim(call, session)
        }
        (_, Some(own)) => Label::of_piece(kind, own),
        (None, None) => {
            let name = if wait.name().is_empty() { kind } else { wait.name() };
            let remark = if wait.is_open() {
                "the agent has not written down what it is asking; see its terminal"
            } else {
                "the agent did not write down what it asked"
            };
            Label::remarking(name, remark)
        }
    }
}

/// `approved after 3.2s`.
pub fn answer(wait: NodeRef<'_>, now: Time) -> String {
    let waited = wait.duration(now);
    if waited.is_known() {
        format!("{} after {}", wait.answer(), figures::took(waited))
    } else {
        wait.answer().to_owned()
    }
}

/// What to say beside the duration of a call that may have spent it waiting for a person.
pub fn unmarked_wait(call: NodeRef<'_>, now: Time) -> Option<&'static str> {
    Some(match call.unmarked_wait(now)? {
        UnmarkedWait::Possible => "may include a wait for you",
        UnmarkedWait::Probable => "probably waiting for you",
    })
}
