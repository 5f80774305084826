//! Answers Codex through its daemon, where its own dialog stays up and the first answer wins.

mod daemon;
mod socket;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use self::daemon::Daemon;
use self::socket::Socket;
use crate::agents::codex::installation::INSTALLATION;
use crate::api::route::{Connector, Offers, Route, RouteError, RouteEvent};
use crate::api::tools::Tools;
use crate::api::{Inlet, Places};
use crate::transport::feed::Feed;

const SOCKET: &str = "app-server-control/app-server-control.sock";

pub struct CodexConnector;

/// Connects whenever a daemon is there. It never starts one.
struct DaemonRoute {
    path: PathBuf,
    feed: Feed,
    tools: Tools,
}

impl Connector for CodexConnector {
    fn local(&self, places: &Places, inlet: &Inlet) -> Option<Box<dyn Route>> {
        Some(Box::new(DaemonRoute {
            path: INSTALLATION.folder(places)?.join(SOCKET),
            feed: Feed::new("Codex's daemon", inlet.clone()),
            tools: Tools::of(inlet.registry),
        }))
    }
}

impl Route for DaemonRoute {
    /// Serves one connection, since a request's id means nothing on another.
    fn serve(&mut self, offers: &dyn Offers) -> Result<(), RouteError> {
        let socket = match Socket::connect(&self.path) {
            Ok(socket) => socket,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(format!("cannot connect to its daemon: {error}").into()),
        };
        log::debug!("connected to {}", self.path.display());
        self.feed.restart();
        let mut daemon = Daemon::greet(socket, &mut self.feed, self.tools, offers)?;
        let mut unreviewed = Some(offers.snapshot());
        loop {
            daemon.read()?;
            while let Some(event) = offers.next_event(Duration::ZERO) {
                match event {
                    RouteEvent::Answered(offer, answer) => daemon.answer(offer, &answer)?,
                    RouteEvent::Quit => return Ok(()),
                    RouteEvent::Snapshot(snapshot) => unreviewed = Some(snapshot),
                    RouteEvent::Withdrawn(_) => {}
                }
            }
            if let Some(snapshot) = unreviewed.take_if(|_| daemon.has_caught_up()) {
                daemon.close_missed_prompts(&snapshot);
            }
        }
    }

    fn wants_snapshots(&self) -> bool {
        true
    }
}
