//! What an observation can join its session to. Sessions with no tie between them come out the
//! same whether they are in one [`World`](super::World) or in two.

use crate::fact::{About, Fact, Handover, Hint, Key, Observation, Ranked, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    /// To every other session that has or names this key.
    Shares(Key),
    /// To a session that wants this mark. Two that only offer it stay apart.
    Offers(Key),
    Wants(Key),
    /// To a session that has the same mark from another library.
    Twin {
        mark: Key,
        library: Key,
    },
}

impl Observation {
    /// The key of the session that it is about, given the one that it was addressed to.
    pub fn home(&self, address: Key) -> Key {
        match self {
            Observation::Stray { trace, .. } => *trace,
            _ => address,
        }
    }

    pub fn tie(&self) -> Option<Tie> {
        match self {
            Observation::SameSession(other) => Some(Tie::Shares(*other)),
            Observation::Delegation(delegation) => Some(Tie::Shares(delegation.task)),
            Observation::Handover(Handover::Leaves { mark, .. }) => Some(Tie::Offers(*mark)),
            Observation::Handover(Handover::TakesUp { mark, .. }) => Some(Tie::Wants(*mark)),
            Observation::Twin(twin) => Some(Tie::Twin { mark: twin.mark, library: twin.library }),
            Observation::Fact(fact) | Observation::Stray { fact, .. } => {
                global_request(fact).map(Tie::Shares)
            }
            Observation::About(_)
            | Observation::Presence(_)
            | Observation::PastStatus(_)
            | Observation::Over(_)
            | Observation::Numbered { .. }
            | Observation::Continues { .. }
            | Observation::Report(_)
            | Observation::Gap(_) => None,
        }
    }

    /// For what is observed of a session that is left out. Returns whether it still matters to
    /// others, and if so addresses it to no real session.
    ///
    /// A process numbers its records on from one session into the next, which would otherwise seem
    /// to have lost the earlier ones.
    pub fn keep_without_session(&self, address: &mut Key) -> bool {
        let matters = matches!(self, Observation::Numbered { .. });
        if matters {
            *address = Key::new(Role::Session, "left out");
        }
        matters
    }

    /// False for what can never make a conversation of its session, such as a database's span.
    pub fn may_converse(&self) -> bool {
        match self {
            Observation::Fact(fact) | Observation::Stray { fact, .. } => {
                // An embedding is a plain span, and its tokens are spent all the same.
                let tokens = fact.usage().and_then(|usage| usage.tokens.total());
                !fact.hints().has(Hint::PlainSpan) || tokens > Some(0)
            }
            Observation::Report(_) => true,
            Observation::About(about) => about.eval.is_some(),
            _ => false,
        }
    }

    /// The title, if that is all that it says.
    pub fn only_title(&self) -> Option<&Ranked> {
        let Observation::About(about) = self else { return None };
        let is_all = **about == About { title: about.title.clone(), ..About::default() };
        is_all.then_some(&about.title)
    }
}

/// The key of a request that counts in only one of the sessions that have it.
pub(super) fn global_request(fact: &Fact) -> Option<Key> {
    let is_claimed = fact.hints().has(Hint::GlobalId) && !fact.hints().has(Hint::Copied);
    is_claimed.then(|| Key::new(Role::Request, fact.id()))
}
