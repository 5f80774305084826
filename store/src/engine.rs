//! Holds the one model that every source feeds, and takes snapshots of it.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use spanwatch_ingest::api::{Delivery, Inlet, Places, Registry, now};
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::storage::lock;
use spanwatch_ingest::transport::files::{OpenError, read_paths};
use spanwatch_model::{Forwarding, Intake, Key, Snapshot, World};

use crate::arguments::Arguments;
use crate::error::Error;
use crate::memory::Memory;
use crate::prices::{self, Overrides};

/// Transports add to the model on their own threads, so a slow model slows them down and no queue
/// can grow.
pub struct Engine {
    registry: &'static Registry,
    pub bodies: Arc<Bodies>,
    state: Mutex<State>,
    /// The session on screen. It has a lock of its own so that the screen never waits for the
    /// model.
    shown: Mutex<Option<Key>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It came in just now.
    News,
    /// Anything else, such as a file's earlier lines or a notice.
    History,
}

#[derive(Default)]
struct State {
    world: World,
    intake: Arc<Intake>,
    /// None where every tree is needed.
    memory: Option<Memory>,
}

impl Engine {
    pub fn new(registry: &'static Registry, bodies: Bodies) -> Arc<Engine> {
        Arc::new(Engine {
            registry,
            bodies: Arc::new(bodies),
            state: Mutex::default(),
            shown: Mutex::default(),
        })
    }

    pub fn limit_memory(&self, memory: Memory) {
        self.lock().memory = Some(memory);
    }

    pub fn show(&self, session: Key) {
        *self.shown() = Some(session);
    }

    /// Reads `paths` to their end, or the agents' folders if there are none.
    pub fn read(self: &Arc<Self>, paths: &[PathBuf], overrides: &Overrides) -> Result<(), Error> {
        self.set_prices(overrides);
        let inlet = self.inlet(|_| {});
        if paths.is_empty() {
            read_homes(&inlet);
            return Ok(());
        }
        Arguments::sort(paths, self.registry)?.read(&inlet)
    }

    /// `changed` is called after each delivery, on the transport's thread.
    pub fn inlet(self: &Arc<Self>, changed: impl Fn(Change) + Send + Sync + 'static) -> Inlet {
        let engine = self.clone();
        let deliver = move |delivery: Delivery| {
            let change = if delivery.arrived().is_some() { Change::News } else { Change::History };
            engine.lock().add(delivery);
            changed(change);
        };
        Inlet { registry: self.registry, bodies: self.bodies.clone(), deliver: Arc::new(deliver) }
    }

    pub fn set_prices(&self, overrides: &Overrides) {
        self.lock().world.set_prices(prices::all(overrides));
    }

    pub fn set_listening(&self, addresses: Vec<String>) {
        Arc::make_mut(&mut self.lock().intake).listening = addresses;
    }

    pub fn forwarding(&self) -> Option<Forwarding> {
        self.lock().intake.forwarding.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        let unsaved = self.bodies.has_unsaved();
        let mut state = self.lock();
        if state.intake.unsaved != unsaved {
            Arc::make_mut(&mut state.intake).unsaved = unsaved;
        }
        let mut sessions = state.world.sessions(now());
        let shown = *self.shown();
        let restorations = match &mut state.memory {
            Some(memory) => memory.take_restorations(shown, sessions.iter()),
            None => Vec::new(),
        };
        for restoration in restorations {
            // Transports go on while the files are read.
            drop(state);
            let read = restoration.read(self.registry, &self.bodies);
            state = self.lock();
            match read {
                Ok(everything) => state.world.restore(restoration.session.key(), everything),
                Err(error) => state.notify(format!(
                    "Session {} cannot be read again: {error}.",
                    restoration.session.id()
                )),
            }
            sessions = state.world.sessions(now());
        }
        Snapshot { sessions, intake: state.intake.clone() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn shown(&self) -> MutexGuard<'_, Option<Key>> {
        lock(&self.shown)
    }
}

impl State {
    fn add(&mut self, delivery: Delivery) {
        let arrived = delivery.arrived();
        let is_time_to_trim = self.memory.as_mut().is_some_and(|memory| memory.note(&delivery));
        let batch = delivery.report_to(Arc::make_mut(&mut self.intake));
        self.world.add(batch, arrived);
        if is_time_to_trim {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let Some(memory) = &mut self.memory else { return };
        if memory.trim(&mut self.world) > 0 {
            let notice = "Memory is at its cap (max_nodes), so the oldest steps keep only their \
                          totals. A recording has them whole.";
            self.notify(notice.into());
        }
    }

    fn notify(&mut self, text: String) {
        Arc::make_mut(&mut self.intake).notify(text, now());
    }
}

/// One agent's folder that cannot be read does not keep the others from being read.
fn read_homes(inlet: &Inlet) {
    for home in inlet.registry.homes(&Places::of_this_process()) {
        match read_paths(&[home.folder], inlet) {
            Ok(()) => {}
            Err(OpenError::Unreadable { name, source }) => {
                if source.kind() != ErrorKind::NotFound {
                    log::warn!("cannot read {name}: {source}");
                }
            }
            // An agent that has had no session yet leaves a folder with nothing to read.
            Err(error) => log::debug!("{error}"),
        }
    }
}
