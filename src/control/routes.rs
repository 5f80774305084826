//! Gives every route the same life: a thread, its offers on the desk, and an end.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::api::route::{Offers, Route, RouteEvent, Withdrawal};
use spanwatch_ingest::storage::lock;
use spanwatch_model::control::{Offer, OfferId};
use spanwatch_model::{Key, Snapshot};
use spanwatch_store::Engine;

use super::desk::{Desk, OpenRoute, RouteId};

pub(super) const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Routes {
    pub desk: Arc<Desk>,
    pub engine: Arc<Engine>,
    pub inlet: Inlet,
    /// How long a hook is held that hides the agent's own dialog.
    pub hidden_hold: Duration,
}

/// What one route is given for as long as it is served. Dropping it withdraws the route's offers.
struct RouteOffers {
    id: RouteId,
    events: Mutex<Receiver<RouteEvent>>,
    routes: Routes,
}

impl Routes {
    /// Serves a route until it ends. `name` is for the log.
    pub fn serve_once(&self, name: &'static str, mut route: Box<dyn Route>) {
        // It is opened here and not on its thread, so that it misses no snapshot.
        let Some(offers) = self.open(&*route) else { return };
        spawn(name, move || {
            if let Err(error) = route.serve(&offers) {
                log::warn!("{name}: {error}");
            }
        });
    }

    /// Serves a route again whenever it ends, until the viewer does.
    pub fn serve_repeatedly(&self, name: &'static str, mut route: Box<dyn Route>) {
        let routes = self.clone();
        spawn(name, move || {
            let mut last_error = None;
            while let Some(offers) = routes.open(&*route) {
                let error = route.serve(&offers).err().map(|error| error.to_string());
                drop(offers);
                // A socket that a dead server has left would otherwise add a line each second.
                if error != last_error
                    && let Some(error) = &error
                {
                    log::warn!("{name}: {error}");
                }
                last_error = error;
                std::thread::sleep(RECONNECT_PAUSE);
            }
        });
    }

    /// None if the viewer is ending.
    fn open(&self, route: &dyn Route) -> Option<RouteOffers> {
        let (sender, events) = mpsc::channel();
        let id = self.desk.open_route(OpenRoute {
            events: sender,
            wants_snapshots: route.wants_snapshots(),
            sessions: BTreeSet::new(),
        })?;
        Some(RouteOffers { id, events: Mutex::new(events), routes: self.clone() })
    }
}

/// If there is no thread to be had, the route is dropped, which lets go of its agent.
pub(super) fn spawn(name: &str, serve: impl FnOnce() + Send + 'static) {
    if let Err(error) = std::thread::Builder::new().spawn(serve) {
        log::warn!("{name}: cannot start a thread: {error}");
    }
}

impl Offers for RouteOffers {
    fn post(&self, offer: Offer) -> OfferId {
        self.routes.desk.post(offer, self.id)
    }

    fn withdraw(&self, offer: OfferId, why: Withdrawal) {
        self.routes.desk.withdraw(offer, why);
    }

    fn mark_unanswerable(&self, wait: Key, reason: &str) {
        self.routes.desk.mark_unanswerable(wait, reason);
    }

    fn next_event(&self, timeout: Duration) -> Option<RouteEvent> {
        self.routes.desk.hand_back_unattended();
        lock(&self.events).recv_timeout(timeout).ok()
    }

    fn report_failure(&self, sentence: String) {
        self.routes.inlet.notify(sentence);
    }

    fn set_sessions(&self, sessions: BTreeSet<Key>) {
        self.routes.desk.set_sessions(self.id, sessions);
    }

    fn snapshot(&self) -> Snapshot {
        self.routes.engine.snapshot()
    }
}

impl Drop for RouteOffers {
    fn drop(&mut self) {
        self.routes.desk.close_route(self.id);
    }
}
