//! Sends the forwarding queue: a few requests at once, each tried again for as long as that can
//! help.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use spanwatch_model::Forwarding;
use tokio::sync::{Notify, OwnedSemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::backend::Backend;
use super::destination::Outgoing;
use super::verdict::Verdict;
use crate::api::{Delivery, Inlet};
use crate::storage::lock;
use crate::wire::otlp::proto::PartialSuccess;

const AT_ONCE: usize = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// A request that is told to wait longer is dropped, so that one wrong date cannot stop forwarding
/// for good.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct Queued {
    pub outgoing: Outgoing,
    /// Its share of the queue's size.
    pub room: OwnedSemaphorePermit,
}

pub struct Sender {
    backend: Backend,
    /// How long one request is tried.
    patience: Duration,
    /// A back end that asks for a pause means all requests, not only the one that it answered.
    paused_until: Mutex<Instant>,
    hurry: Notify,
    counts: Mutex<Forwarding>,
    inlet: Inlet,
}

impl Sender {
    pub fn new(backend: Backend, to: String, patience: Duration, inlet: Inlet) -> Sender {
        let counts = Mutex::new(Forwarding { to, ..Forwarding::default() });
        Sender {
            backend,
            patience,
            paused_until: Mutex::new(Instant::now()),
            hurry: Notify::new(),
            counts,
            inlet,
        }
    }

    /// Returns once the queue is closed and empty.
    pub async fn send_all(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Queued>) {
        let mut sending = JoinSet::new();
        while let Some(Queued { outgoing, room }) = queue.recv().await {
            if sending.len() == AT_ONCE {
                sending.join_next().await;
            }
            let sender = self.clone();
            sending.spawn(async move {
                sender.send(&outgoing).await;
                drop(room);
            });
            while sending.try_join_next().is_some() {}
        }
        sending.join_all().await;
    }

    /// Cuts our own backoff short, for a last try. A pause that the back end asked for still holds.
    pub fn hurry(&self) {
        self.hurry.notify_waiters();
    }

    pub fn count(&self, notice: Option<String>, change: impl FnOnce(&mut Forwarding)) {
        // The lock is held while delivering, so that an older count never overtakes a newer one.
        let mut counts = lock(&self.counts);
        change(&mut counts);
        if let Some(notice) = notice {
            self.inlet.notify(notice);
        }
        self.inlet.send(Delivery::Forwarding(counts.clone()));
    }

    async fn send(&self, outgoing: &Outgoing) {
        let give_up = Instant::now() + self.patience;
        let mut backoff = FIRST_BACKOFF;
        loop {
            self.wait_out_pause().await;
            let (cause, pause) = match self.backend.send(outgoing).await {
                Verdict::Accepted(partial) => return self.accepted(outgoing, &partial),
                Verdict::Refused(cause) => return self.refused(outgoing, &cause),
                Verdict::Retry { cause, pause } => (cause, pause.unwrap_or_default()),
            };
            if pause > LONGEST_PAUSE {
                return self.give_up(outgoing, &format!("{cause}, with a wait of over an hour"));
            }
            if !pause.is_zero() {
                self.pause_for(pause + jittered(FIRST_BACKOFF));
            }
            if Instant::now() >= give_up {
                return self.give_up(outgoing, &cause);
            }
            let notice = format!("Cannot forward yet: {cause}. Trying again.");
            self.count(Some(notice), |counts| counts.retries += 1);
            timeout(jittered(backoff), self.hurry.notified()).await.ok();
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    fn pause_for(&self, pause: Duration) {
        let mut until = lock(&self.paused_until);
        *until = (*until).max(Instant::now() + pause);
    }

    async fn wait_out_pause(&self) {
        // Another request's answer can lengthen the pause meanwhile.
        loop {
            let until = *lock(&self.paused_until);
            if Instant::now() >= until {
                return;
            }
            sleep_until(until).await;
        }
    }

    fn accepted(&self, outgoing: &Outgoing, partial: &PartialSuccess) {
        let signal = outgoing.signal.name();
        let rejected = u64::try_from(partial.rejected).unwrap_or(0);
        let reason = outgoing.quotable(&partial.error_message);
        let notice = match (rejected, reason.as_str()) {
            (0, "") => None,
            (0, _) => Some(format!("Forwarded {signal} were taken with a warning: {reason}")),
            (_, "") => {
                Some(format!("Some forwarded {signal} were rejected, with no reason given."))
            }
            (_, _) => Some(format!("Some forwarded {signal} were rejected: {reason}")),
        };
        self.count(notice, |counts| {
            counts.waiting -= 1;
            counts.sent += 1;
            counts.rejected_records = counts.rejected_records.saturating_add(rejected);
        });
    }

    fn refused(&self, outgoing: &Outgoing, cause: &str) {
        let notice = format!("Forwarded {} were refused: {cause}.", outgoing.signal.name());
        self.count(Some(notice), |counts| {
            counts.waiting -= 1;
            counts.refused += 1;
        });
    }

    fn give_up(&self, outgoing: &Outgoing, cause: &str) {
        let notice = format!("Gave up forwarding {}: {cause}.", outgoing.signal.name());
        self.count(Some(notice), |counts| {
            counts.waiting -= 1;
            counts.dropped += 1;
        });
    }
}

/// Between half and one and a half times `wait`, so that clients that failed together do not return
/// together.
fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(0.5 + fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_differ_within_their_bounds() {
        let waits: Vec<Duration> = (0..100).map(|_| jittered(Duration::from_secs(2))).collect();
        assert!(
            waits
                .iter()
                .all(|wait| (Duration::from_secs(1)..=Duration::from_secs(3)).contains(wait))
        );
        assert!(waits.iter().any(|wait| *wait != waits[0]));
    }
}
