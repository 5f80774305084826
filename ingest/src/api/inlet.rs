//! The way in, for transports and for the readers of eval results, which open files themselves.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use spanwatch_model::insight::Whereabouts;
use spanwatch_model::{Batch, EvalRun, Key, Time};

use super::delivery::{Age, Delivery};
use super::family::Family;
use super::format::Lookup;
use super::guard::unguarded;
use super::sink::Sink;
use crate::storage::{Bodies, lock};

#[derive(Clone)]
pub struct Inlet {
    pub registry: &'static dyn ResultsLookup,
    pub bodies: Arc<Bodies>,
    /// Called on the transport's thread. Once it returns, the data counts as kept.
    pub deliver: Arc<dyn Fn(Delivery) + Send + Sync>,
    /// The addresses whose observations are passed on, sorted. None for all.
    wanted: Option<Arc<[Key]>>,
}

/// A [`Lookup`] that also finds the reader of an eval framework's results.
pub trait ResultsLookup: Lookup {
    fn open_results(&self, path: &Path, named: &Path) -> Option<Box<dyn Results>>;
}

/// Claims an eval framework's results, given a file or folder and the path that the user named,
/// which is at or above it. Every path of a search is offered, so a look at its name should turn
/// most away.
pub type OpenResults = fn(path: &Path, named: &Path) -> Option<Box<dyn Results>>;

pub trait Results: Send {
    /// The canonical path of what is listed.
    fn scope(&self) -> &Path;

    /// The runs as they stand. It is called again and again, so it should remember those that are
    /// finished.
    fn list(&mut self, inlet: &Inlet) -> Vec<EvalRun>;

    /// Reads a listed attempt into the session with that key.
    fn load(&mut self, session: Key, inlet: &Inlet, out: &mut Sink<'_>);

    /// Where the experiment's other runs lie, if the scope is one run or a part of one.
    fn siblings(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Inlet {
    pub fn new(
        registry: &'static dyn ResultsLookup,
        bodies: Arc<Bodies>,
        deliver: impl Fn(Delivery) + Send + Sync + 'static,
    ) -> Inlet {
        Inlet { registry, bodies, deliver: Arc::new(deliver), wanted: None }
    }

    /// The same, but for where its deliveries go.
    pub fn delivering_to(&self, deliver: impl Fn(Delivery) + Send + Sync + 'static) -> Inlet {
        Inlet { deliver: Arc::new(deliver), ..self.clone() }
    }

    /// `arrived` is when the bytes to be read came in.
    pub(crate) fn sink<'a>(&'a self, source: &'a str, arrived: Time) -> Sink<'a> {
        Sink::new(self.registry, &self.bodies, self.wanted.as_deref(), source, arrived)
    }

    /// Delivers what a sink has collected, and returns the paths that readers asked for.
    pub(crate) fn hand_over(&self, mut out: Sink<'_>, age: Age) -> Vec<PathBuf> {
        let related = out.take_related();
        let reading = out.into_reading(age);
        if !reading.is_empty() {
            self.send(Delivery::Reading(reading));
        }
        related
    }

    pub(crate) fn send(&self, delivery: Delivery) {
        // Readers of eval results deliver as they go, and a fault of the model is not theirs.
        unguarded(|| (self.deliver)(delivery));
    }

    pub fn notify(&self, text: String) {
        self.send(Delivery::Notice(text));
    }

    /// An inlet that passes on only what is observed of these addresses, which must be sorted.
    pub fn only(&self, addresses: Arc<[Key]>) -> Inlet {
        let wanted = Some(addresses.clone());
        let pass_on = self.deliver.clone();
        let deliver = move |mut delivery: Delivery| {
            if let Delivery::Reading(reading) = &mut delivery {
                retain_wanted(&mut reading.batch, |key| addresses.binary_search(&key).is_ok());
            }
            pass_on(delivery);
        };
        Inlet { wanted, ..self.delivering_to(deliver) }
    }

    /// The same for a session that may go on. What joins it later, such as a new subagent's thread,
    /// is passed on too. If some of that came before the join, `read_again` is told where it lies.
    pub fn only_with_later_parts(
        &self,
        session: &Whereabouts,
        read_again: impl Fn(&Whereabouts) + Send + Sync + 'static,
    ) -> Inlet {
        let family = Mutex::new(Family::new(session));
        let pass_on = self.deliver.clone();
        self.delivering_to(move |mut delivery: Delivery| {
            if let Delivery::Reading(reading) = &mut delivery {
                let mut family = lock(&family);
                family.note_joins(&reading.batch);
                if let Some(file) = &reading.file {
                    family.note_file(&reading.batch, file);
                    if !family.is_in(file) {
                        reading.skipped.clear();
                    }
                }
                retain_wanted(&mut reading.batch, |key| family.has(key));
            }
            pass_on(delivery);
            let missed = lock(&family).take_missed();
            if !missed.files.is_empty() {
                read_again(&missed);
            }
        })
    }

    pub fn wake(&self) {
        self.send(Delivery::Wake);
    }
}

fn retain_wanted(batch: &mut Batch, is_wanted: impl Fn(Key) -> bool) {
    batch.retain_mut(|(address, seen)| {
        is_wanted(seen.home(*address)) || seen.keep_without_session(address)
    });
}
