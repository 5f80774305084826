//! What a person can do to running agents: the prompts that can be answered now, and the
//! breakpoints.
//!
//! None of this is history. A recording has the prompts and their outcomes, but nothing to answer
//! them with.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::fact::{Channel, Key, Kind, Time, ToolClass};
use crate::session::{Session, State};
use crate::tree::Node;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Control {
    /// Oldest first.
    pub offers: Vec<Arc<Offer>>,
    /// Why a wait that may still be pending cannot be answered here. The latest few.
    pub unanswerable: Vec<(Key, String)>,
    pub breakpoints: Vec<String>,
    /// The ids of the sessions that stop before every call.
    pub paused: BTreeSet<String>,
    pub hooks: Hooks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hooks {
    /// This viewer does not take hooks.
    #[default]
    Off,
    /// Another viewer has them, or the socket cannot be made.
    Unavailable,
    Listening,
    Heard,
}

/// A prompt or a stopped call, exactly as the agent put it to us. An answer is to this, never to a
/// node of the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    pub id: OfferId,
    pub session: Key,
    pub wait: Key,
    pub since: Time,
    pub kind: OfferKind,
    pub tool: String,
    pub class: Option<ToolClass>,
    /// The call's whole input, usually as JSON.
    pub input: String,
    /// Labelled facts that bear on the decision, such as who asks and why.
    pub notes: Vec<(&'static str, String)>,
    /// What allowing it for the session would grant, if the agent offers that.
    pub for_session: Option<String>,
    pub can_edit: bool,
    /// Some agents take no refusal for a question.
    pub can_deny: bool,
    /// Whether the agent waits for us, and so can be handed the prompt back.
    pub is_held: bool,
    /// When it is handed back, unless the user deals with it.
    pub deadline: Option<Time>,
}

/// Never used twice by one viewer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OfferId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OfferKind {
    Permission,
    /// A call that a breakpoint holds.
    Stop,
    /// Never empty.
    Questions(Vec<Question>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// What the agent wants the answer filed under.
    pub id: String,
    pub text: String,
    pub choices: Vec<Choice>,
    pub takes_several: bool,
    pub takes_text: bool,
    /// The answer is neither shown nor recorded.
    pub is_secret: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub id: String,
    pub label: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Allow,
    AllowForSession,
    /// With this JSON object as the input.
    AllowEdited(String),
    /// With a reason, which may be empty.
    Deny(String),
    /// One for each question.
    Replies(Vec<Reply>),
    /// Lets a stopped call go on to the agent's own rules, which may still ask.
    Proceed,
    /// No answer: the agent's own dialog takes over.
    HandBack,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The ids of choices.
    Chosen(Vec<String>),
    Typed(String),
}

impl Control {
    pub fn offer(&self, id: OfferId) -> Option<&Arc<Offer>> {
        self.offers.iter().find(|offer| offer.id == id)
    }

    /// Whether this is a live session that the user wants stopped, with no sign of the hooks that
    /// it takes.
    pub fn cannot_stop(&self, session: &Session) -> bool {
        if session.state == State::Ended || !session.is_conversation() {
            return false;
        }
        if self.breakpoints.is_empty() && !self.paused.contains(&session.id()) {
            return false;
        }
        if !session.channels.contains(Channel::Hooks) {
            return true;
        }
        // A session that had hooks can be resumed without them.
        let Some(turn) = session.turns.back() else { return false };
        let has_hooks = turn.nodes().any(|node| node.entity().channels().contains(Channel::Hooks));
        !has_hooks && turn.nodes().any(|node| node.kind() == Kind::Tool)
    }

    pub fn offer_for(&self, wait: &Node) -> Option<&Arc<Offer>> {
        self.offers.iter().find(|offer| wait.entity().has_key(offer.wait))
    }

    pub fn why_unanswerable(&self, wait: &Node) -> Option<&str> {
        let (_, reason) = self.unanswerable.iter().rfind(|(key, _)| wait.entity().has_key(*key))?;
        Some(reason)
    }
}

impl Offer {
    /// One that can only be allowed or denied. It gets its id when it is posted.
    pub fn new(session: Key, wait: Key, since: Time, kind: OfferKind) -> Offer {
        Offer {
            id: OfferId::default(),
            session,
            wait,
            since,
            kind,
            tool: String::new(),
            class: None,
            input: String::new(),
            notes: Vec::new(),
            for_session: None,
            can_edit: false,
            can_deny: true,
            is_held: false,
            deadline: None,
        }
    }

    pub fn is_stop(&self) -> bool {
        self.kind == OfferKind::Stop
    }

    pub fn accepts(&self, answer: &Answer) -> bool {
        let is_question = matches!(self.kind, OfferKind::Questions(_));
        match answer {
            Answer::Allow => !is_question,
            Answer::AllowForSession => !is_question && self.for_session.is_some(),
            Answer::AllowEdited(_) => !is_question && self.can_edit,
            Answer::Deny(_) => self.can_deny,
            Answer::Replies(replies) => match &self.kind {
                OfferKind::Questions(questions) => replies.len() == questions.len(),
                OfferKind::Permission | OfferKind::Stop => false,
            },
            Answer::Proceed => self.is_stop(),
            Answer::HandBack => self.is_held,
        }
    }
}

impl Reply {
    pub fn words(&self) -> &[String] {
        match self {
            Reply::Chosen(ids) => ids,
            Reply::Typed(text) => std::slice::from_ref(text),
        }
    }
}
