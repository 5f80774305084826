//! Listens to the agents' own servers for the journal's sake, in a process that cannot answer.

use std::collections::BTreeSet;
use std::time::Duration;

use spanwatch_ingest::api::route::{Offers, RouteEvent, Withdrawal};
use spanwatch_ingest::api::{Inlet, Places, Registry};
use spanwatch_model::control::{Offer, OfferId};
use spanwatch_model::{Key, Snapshot};

use super::routes::{RECONNECT_PAUSE, spawn};

/// A server's own dialog stays up beside an offer, so one that nobody sees holds nothing up.
struct Nobody;

/// Goes on until the process ends.
pub fn listen_to_servers(registry: &Registry, places: &Places, inlet: &Inlet) {
    for agent in registry.agents {
        let route = agent.route().and_then(|connector| connector.local(places, inlet));
        let Some(mut route) = route else { continue };
        let name = agent.title();
        spawn(name, move || {
            loop {
                if let Err(error) = route.serve(&Nobody) {
                    log::debug!("{name}: {error}");
                }
                std::thread::sleep(RECONNECT_PAUSE);
            }
        });
    }
}

impl Offers for Nobody {
    fn post(&self, _: Offer) -> OfferId {
        OfferId::default()
    }

    fn withdraw(&self, _: OfferId, _: Withdrawal) {}

    fn mark_unanswerable(&self, _: Key, _: &str) {}

    fn next_event(&self, timeout: Duration) -> Option<RouteEvent> {
        std::thread::sleep(timeout);
        None
    }

    fn report_failure(&self, _: String) {}

    fn set_sessions(&self, _: BTreeSet<Key>) {}

    fn snapshot(&self) -> Snapshot {
        Snapshot::default()
    }
}
