//! Holds the one model that every source feeds, and takes snapshots of it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use spanwatch_ingest::agents::eve::route::{Address, TOKEN_VARIABLE, is_url};
use spanwatch_ingest::api::{Delivery, Inlet, Places, Registry, now};
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Forwarding, Intake, Key, Prices, Snapshot, World};

use crate::memory::Memory;
use crate::prices::Overrides;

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
        self.shown.lock().map(|mut shown| shown.replace(session)).ok();
    }

    /// Reads `paths` to their end, or the agents' folders if there are none.
    pub fn read(self: Arc<Self>, paths: &[PathBuf], prices: &Overrides) -> Result<Arc<Engine>> {
        let engine = self;
        engine.set_prices(crate::prices::all(prices));
        let inlet = engine.inlet(|_| {});
        let (stdin, files) = split_stdin(paths);
        let (sessions, files) = split_urls(files)?;
        sessions.into_iter().try_for_each(|session| {
            spanwatch_ingest::agents::eve::route::read_session(session, &inlet)
        })?;
        if stdin {
            spanwatch_ingest::transport::stream::read_stream(
                std::io::stdin(),
                "stdin",
                Some(0),
                false,
                &inlet,
            )?;
        }
        spanwatch_ingest::transport::files::read_paths(&files, &inlet)?;
        if paths.is_empty() {
            // An agent that has never run leaves an empty folder, which is no fault of the user's.
            for home in engine.registry.homes(&Places::of_this_process()) {
                spanwatch_ingest::transport::files::read_paths(&[home.folder], &inlet).ok();
            }
        }
        Ok(engine)
    }

    /// `changed` is told whether the change is news, as opposed to history.
    pub fn inlet(self: &Arc<Self>, changed: impl Fn(bool) + Send + Sync + 'static) -> Inlet {
        let engine = self.clone();
        let deliver = move |delivery: Delivery| {
            let arrived = delivery.arrived();
            let mut state = engine.lock();
            let is_time_to_trim =
                state.memory.as_mut().is_some_and(|memory| memory.note(&delivery));
            let batch = delivery.report_to(Arc::make_mut(&mut state.intake));
            state.world.add(batch, arrived);
            if is_time_to_trim {
                state.trim();
            }
            drop(state);
            changed(arrived.is_some());
        };
        Inlet { registry: self.registry, bodies: self.bodies.clone(), deliver: Arc::new(deliver) }
    }

    /// For whoever shows data as it comes. `inlet` announces the prices that follow later.
    pub fn price_in_background(self: &Arc<Self>, prices: &Overrides, inlet: Inlet) {
        let engine = self.clone();
        self.set_prices(crate::prices::without_waiting(prices, move |prices| {
            engine.set_prices(prices);
            inlet.wake();
        }));
    }

    fn set_prices(&self, prices: Prices) {
        self.lock().world.set_prices(prices);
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
        let shown = self.shown.lock().ok().and_then(|shown| *shown);
        let wanted =
            state.memory.as_mut().map(|memory| memory.take_restorations(shown, sessions.iter()));
        for restoration in wanted.unwrap_or_default() {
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
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn trim(&mut self) {
        let Some(memory) = &mut self.memory else { return };
        if memory.trim(&mut self.world) > 0 {
            self.notify("Memory is at its cap (max_nodes), so the oldest steps keep only their totals. A recording has them whole.".into());
        }
    }

    fn notify(&mut self, text: String) {
        Arc::make_mut(&mut self.intake).notify(text, now());
    }
}

/// Whether `-` is among the paths, and the others.
pub fn split_stdin(paths: &[PathBuf]) -> (bool, Vec<PathBuf>) {
    let files: Vec<PathBuf> =
        paths.iter().filter(|path| path.as_os_str() != "-").cloned().collect();
    (files.len() < paths.len(), files)
}

/// The sessions that URLs among the paths name, and the other paths.
pub fn split_urls(paths: Vec<PathBuf>) -> Result<(Vec<Address>, Vec<PathBuf>)> {
    let (urls, paths): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| is_url(&path.to_string_lossy()));
    let address =
        |url: &PathBuf| Address::parse(&url.to_string_lossy(), std::env::var(TOKEN_VARIABLE).ok());
    let sessions: Result<_, _> = urls.iter().map(address).collect();
    Ok((sessions.map_err(anyhow::Error::msg)?, paths))
}
