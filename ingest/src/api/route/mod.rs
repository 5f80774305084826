//! The ways by which answers reach an agent.
//!
//! Every route has the same life. The viewer calls [`Route::serve`] on a thread of its own. The
//! route posts the agent's prompts to [`Offers`], withdraws those that close, and takes the user's
//! answers from [`Offers::next_event`]. When it returns, its error is logged and the offers that
//! are still open are withdrawn.

use std::collections::BTreeSet;
use std::time::Duration;

use spanwatch_model::control::{Answer, Offer, OfferId};
use spanwatch_model::{Key, Snapshot};

use super::inlet::Inlet;
use super::places::Places;

/// It is logged or shown, so it holds neither content nor a secret.
pub type RouteError = Box<dyn std::error::Error + Send + Sync>;

/// Finds an agent's servers.
pub trait Connector: Sync {
    /// The route to a server on this machine, for a viewer that follows the agents' folders. The
    /// server may come and go, so whenever the route ends, it is served again a second later.
    fn local(&self, _places: &Places, _inlet: &Inlet) -> Option<Box<dyn Route>> {
        None
    }

    /// The session that a URL on the command line names. It makes no request.
    ///
    /// Agents are asked in turn until one takes the URL. If none does, their errors are shown.
    fn remote(
        &self,
        _url: &str,
        _places: &Places,
    ) -> Result<Option<Box<dyn RemoteSession>>, RouteError> {
        Ok(None)
    }
}

/// A session on a server.
pub trait RemoteSession {
    /// Reads it as far as it has got.
    fn read(&self, inlet: &Inlet) -> Result<(), RouteError>;

    /// Reads it on other threads until the route is dropped, whether or not that is ever served.
    fn follow(&self, inlet: &Inlet) -> Box<dyn Route>;
}

pub trait Route: Send {
    /// Returns when there is nothing more to answer, or after [`RouteEvent::Quit`].
    fn serve(&mut self, offers: &dyn Offers) -> Result<(), RouteError>;

    /// Whether it wants [`RouteEvent::Snapshot`], because it finds its prompts in the tree.
    fn wants_snapshots(&self) -> bool {
        false
    }
}

/// The viewer, as one route sees it.
pub trait Offers: Sync {
    /// Shows a prompt. It leads to at most one [`RouteEvent::Answered`] or
    /// [`RouteEvent::Withdrawn`].
    fn post(&self, offer: Offer) -> OfferId;

    /// Does nothing if the offer has been answered or withdrawn already.
    fn withdraw(&self, offer: OfferId, why: Withdrawal);

    /// Says in a wait's row why it cannot be answered here: "it is done in a browser".
    fn mark_unanswerable(&self, wait: Key, reason: &str);

    /// None if nothing happens in that time. This is also when held offers are handed back, if
    /// their deadline has passed or the screen hangs, so a route that holds one calls it often.
    fn next_event(&self, timeout: Duration) -> Option<RouteEvent>;

    /// Tells the user that an answer did not get through, in a sentence.
    fn report_failure(&self, sentence: String);

    /// Names the sessions whose prompts all come by this route, so that their hooks are not held.
    fn set_sessions(&self, sessions: BTreeSet<Key>);

    /// The model as it is now, which can be ahead of the screen.
    fn snapshot(&self) -> Snapshot;
}

pub enum RouteEvent {
    Answered(OfferId, Answer),
    /// The offer has closed with no answer, at the route's wish or the viewer's.
    Withdrawn(OfferId),
    /// What the screen shows from now on.
    Snapshot(Snapshot),
    /// The viewer is ending.
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withdrawal {
    AnsweredElsewhere,
    /// The agent's own dialog takes over.
    HandedBack,
}
