//! How much the receiver takes on, and for how long.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::Refusal;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// One body, before and after inflating.
    pub body: usize,
    /// The spans, log records or metrics in one request. Each takes a kilobyte once it is read.
    pub records: usize,
    /// All bodies together, inflated copies included. Past it the answer is 503, which exporters
    /// retry.
    pub memory: usize,
    /// Past it, the connection that has been quiet for longest is closed.
    pub connections: usize,
    /// For a new connection's first headers, and for each body.
    pub patience: Duration,
    /// Between two requests on one connection.
    pub idle: Duration,
    /// Bytes that may wait to be forwarded.
    pub forward_queue: usize,
    /// How long forwarding one request is tried.
    pub forward_patience: Duration,
}

/// The bytes of request bodies that may be held at once.
pub struct Memory {
    free: Arc<Semaphore>,
    /// Large requests leave this much free, so that a few stalled ones do not shut out everybody
    /// else.
    reserve: usize,
}

/// One request's part of the [`Memory`], given back when it is dropped.
pub struct Share {
    held: Option<OwnedSemaphorePermit>,
    free: Arc<Semaphore>,
    reserve: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        // The other half of the process's files is left for following sessions.
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Limits {
            // Model spans repeat the whole history, so exports of tens of MB are real.
            body: 128 << 20,
            // The Collector's batches have 8,192.
            records: 200_000,
            memory: 320 << 20,
            connections: (files / 2).min(512) as usize,
            // Exporters give up after 10 seconds by default.
            patience: Duration::from_secs(30),
            // Metrics come once a minute by default.
            idle: Duration::from_secs(300),
            forward_queue: 128 << 20,
            // The same as the OpenTelemetry Collector.
            forward_patience: Duration::from_secs(300),
        }
    }
}

impl Memory {
    pub fn new(bytes: usize) -> Memory {
        Memory { free: Arc::new(Semaphore::new(bytes)), reserve: bytes / 8 }
    }

    pub fn share(&self) -> Share {
        Share { held: None, free: self.free.clone(), reserve: self.reserve }
    }
}

impl Share {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let size = self.held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits) + bytes;
        let is_large = size > self.reserve / 8;
        let overloaded = || Refusal::unavailable("too much is arriving at once");
        if is_large && self.free.available_permits() < bytes + self.reserve {
            return Err(overloaded());
        }
        let taken =
            self.free.clone().try_acquire_many_owned(bytes as u32).map_err(|_| overloaded())?;
        match &mut self.held {
            Some(held) => held.merge(taken),
            None => self.held = Some(taken),
        }
        Ok(())
    }
}
