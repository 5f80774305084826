//! Work that grows with the data runs off the drawing thread, and the newest request wins.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Host;

/// The latest result of some work, and the request `K` that it is wanted for.
pub struct Job<K, T> {
    wanted: Option<K>,
    shared: Arc<Shared<T>>,
}

/// Lets work show partial results, and notice that nobody wants them any more.
pub struct Progress<T> {
    shared: Arc<Shared<T>>,
    generation: u64,
    host: Arc<dyn Host>,
}

type Work<T> = Box<dyn FnOnce(&Progress<T>) + Send>;

struct Shared<T> {
    /// Goes up whenever work is cancelled or replaced.
    generation: AtomicU64,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// The work that waits for the thread, and its generation.
    next: Option<(u64, Work<T>)>,
    running: bool,
    result: Option<T>,
}

impl<K: PartialEq, T: Send + 'static> Job<K, T> {
    /// Starts `work` unless `request` is the one already wanted. Returns whether it did.
    pub fn request(
        &mut self,
        request: K,
        host: &Arc<dyn Host>,
        work: impl FnOnce(&Progress<T>) + Send + 'static,
    ) -> bool {
        if self.wanted.as_ref() == Some(&request) {
            return false;
        }
        self.cancel();
        self.wanted = Some(request);
        let mut state = self.shared.lock();
        state.next = Some((self.shared.generation.load(Ordering::Relaxed), Box::new(work)));
        if !state.running {
            state.running = true;
            drop(state);
            let (shared, owner) = (self.shared.clone(), host.clone());
            host.spawn(Box::new(move || {
                while let Some((generation, work)) = shared.take_next() {
                    work(&Progress { shared: shared.clone(), generation, host: owner.clone() });
                }
            }));
        }
        true
    }

    /// A result for the current request that has not been taken yet.
    pub fn take(&mut self) -> Option<T> {
        self.shared.lock().result.take()
    }
}

impl<K, T> Job<K, T> {
    pub fn cancel(&mut self) {
        let mut state = self.shared.lock();
        self.shared.generation.fetch_add(1, Ordering::Relaxed);
        self.wanted = None;
        state.next = None;
        state.result = None;
    }
}

impl<K, T> Default for Job<K, T> {
    fn default() -> Self {
        let state = Mutex::new(State { next: None, running: false, result: None });
        Job { wanted: None, shared: Arc::new(Shared { generation: AtomicU64::new(0), state }) }
    }
}

impl<K, T> Drop for Job<K, T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl<T> Progress<T> {
    pub fn host(&self) -> &dyn Host {
        &*self.host
    }

    pub fn is_wanted(&self) -> bool {
        self.shared.generation.load(Ordering::Relaxed) == self.generation
    }

    pub fn publish(&self, result: T) {
        let mut state = self.shared.lock();
        if self.is_wanted() {
            state.result = Some(result);
            drop(state);
            self.host.wake();
        }
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_next(&self) -> Option<(u64, Work<T>)> {
        let mut state = self.lock();
        state.running = state.next.is_some();
        state.next.take()
    }
}

/// Compares by address, so that "the same snapshot" can be a request.
pub struct Same<T>(pub Arc<T>);

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
