//! Watches and answers version 2 through its background server. OpenCode's own dialog stays up, and
//! the first answer wins.

mod connection;
mod prompt;
mod service;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use self::connection::Connection;
use self::service::{Service, ServiceError};
use super::installation::state_folder;
use crate::api::route::{Connector, Offers, Route, RouteError, RouteEvent};
use crate::api::tools::Tools;
use crate::api::{Inlet, Places};
use crate::transport::feed::Feed;

/// How long an event is waited for, before the user's answers are looked at.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(50);
/// A process that is killed closes its connections a moment before it is gone.
const DYING: Duration = Duration::from_millis(300);

pub struct OpenCodeConnector;

/// Connects whenever a server is there.
struct ServerRoute {
    folder: PathBuf,
    inlet: Inlet,
    feed: Feed,
    /// The sessions that were at work when the last connection ended.
    were_busy: Vec<String>,
    /// The version of a server that has turned us away, which is said once.
    refused_by: Option<String>,
    /// How long to wait after the next refusal. Each try leaves a thread that waits for an event.
    pause: Duration,
    next_try: Instant,
}

type Received = Result<String, ServiceError>;

impl Connector for OpenCodeConnector {
    fn local(&self, places: &Places, inlet: &Inlet) -> Option<Box<dyn Route>> {
        Some(Box::new(ServerRoute {
            folder: state_folder(places)?,
            inlet: inlet.clone(),
            feed: Feed::new("OpenCode's server", inlet.clone()),
            were_busy: Vec::new(),
            refused_by: None,
            pause: Duration::ZERO,
            next_try: Instant::now(),
        }))
    }
}

impl Route for ServerRoute {
    fn serve(&mut self, offers: &dyn Offers) -> Result<(), RouteError> {
        if Instant::now() < self.next_try {
            return Ok(());
        }
        let Some(service) = Service::find(&self.folder) else { return Ok(()) };
        // The server cuts off a slow reader, so its events have a thread of their own.
        let (sender, events) = mpsc::channel();
        let listening = service.clone();
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = listen(&listening, &sender) {
                sender.send(Err(error)).ok();
            }
        })?;

        let tools = Tools::of(self.inlet.registry);
        let were_busy = std::mem::take(&mut self.were_busy);
        let mut connection = Connection::new(&service, &mut self.feed, tools, offers, were_busy);
        let ended = converse(&mut connection, &events, offers);
        std::thread::sleep(DYING);
        self.were_busy = connection.close();
        if let Err(ServiceError::Status(status @ 400..500)) = ended {
            self.explain_refusal(&service, status);
            self.next_try = Instant::now() + self.pause;
            self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        } else {
            self.pause = Duration::ZERO;
        }
        Ok(ended?)
    }
}

impl ServerRoute {
    fn explain_refusal(&mut self, service: &Service, status: u16) {
        let version = &service.version;
        if self.refused_by.replace(version.clone()).as_ref() != Some(version) {
            self.inlet.notify(format!(
                "The server of OpenCode {version} answers with status {status}, so its prompts \
                 are not seen. Its database is still read."
            ));
        }
    }
}

/// Passes on each event's JSON until the stream ends, or nobody takes them.
fn listen(service: &Service, events: &Sender<Received>) -> Result<(), ServiceError> {
    for line in BufReader::new(service.events()?).lines() {
        if let Some(json) = line?.strip_prefix("data:")
            && events.send(Ok(json.trim().to_owned())).is_err()
        {
            break;
        }
    }
    Ok(())
}

fn converse(
    connection: &mut Connection<'_>,
    events: &Receiver<Received>,
    offers: &dyn Offers,
) -> Result<(), ServiceError> {
    loop {
        match events.recv_timeout(POLL) {
            Ok(event) => connection.take_event(&event?)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        connection.keep_alive();
        while let Some(event) = offers.next_event(Duration::ZERO) {
            match event {
                RouteEvent::Answered(offer, answer) => connection.answer(offer, &answer),
                RouteEvent::Quit => return Ok(()),
                RouteEvent::Withdrawn(_) | RouteEvent::Snapshot(_) => {}
            }
        }
    }
}
