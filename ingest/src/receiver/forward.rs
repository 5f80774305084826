//! Passes accepted requests on, from a bounded queue on a thread of its own. A slow back end never slows an agent.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use bytes::Bytes;
use spanwatch_model::Forwarding;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::answer::Refusal;
use super::destination::{Courier, Destination, Failure, Parcel};
use super::limits::Limits;
use super::route::Route;
use super::token::Token;
use crate::bodies::lock;
use crate::{Delivery, Inlet};

const AT_ONCE: usize = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How long what is still queued gets when the receiver stops.
const LAST_CHANCE: Duration = Duration::from_secs(3);
/// These describe one hop, and not the request.
const NOT_PASSED_ON: &str = "connection content-length expect grpc-timeout host http2-settings keep-alive \
                             proxy-authorization proxy-connection te trailer transfer-encoding upgrade";

/// When it is dropped, it sends what it still can.
pub struct Forwarder {
    destination: Destination,
    /// Our entry in the `Via` header, by which a request that comes round again is known.
    via: HeaderValue,
    room: Arc<Semaphore>,
    counts: Arc<Counts>,
    running: Option<Running>,
}

struct Running {
    queue: mpsc::UnboundedSender<Queued>,
    stop: oneshot::Sender<()>,
    thread: std::thread::JoinHandle<()>,
}

/// The permit is its room in the queue.
type Queued = (Parcel, OwnedSemaphorePermit);

struct Counts {
    current: Mutex<Forwarding>,
    inlet: Inlet,
}

impl Forwarder {
    pub fn start(destination: Destination, limits: Limits, inlet: Inlet) -> io::Result<Forwarder> {
        let courier = Arc::new(Courier::new(&destination)?);
        let current = Mutex::new(Forwarding { to: destination.name(), ..Forwarding::default() });
        let counts = Arc::new(Counts { current, inlet });
        counts.change(None, |_| {});
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((queue, queued), (stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
        let sending = send_all(queued, courier, counts.clone(), limits.forward_patience);
        let thread = std::thread::spawn(move || {
            let time_is_up = async {
                stopped.await.ok();
                sleep(LAST_CHANCE).await;
            };
            runtime.block_on(async {
                tokio::select! { () = sending => {}, () = time_is_up => {} }
            });
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
        });
        let via = format!("1.1 spanwatch-{:016x}", RandomState::new().hash_one(0));
        Ok(Forwarder {
            destination,
            via: HeaderValue::try_from(via).map_err(io::Error::other)?,
            room: Arc::new(Semaphore::new(limits.forward_queue)),
            counts,
            running: Some(Running { queue, stop, thread }),
        })
    }

    pub fn refuse_loops(&self, head: &Parts) -> Result<(), Refusal> {
        let is_ours = |via: &HeaderValue| memchr::memmem::find(via.as_bytes(), self.via.as_bytes()).is_some();
        if head.headers.get_all(header::VIA).iter().any(is_ours) {
            return Err(Refusal::new(StatusCode::LOOP_DETECTED, "--forward leads back to this receiver"));
        }
        Ok(())
    }

    /// `body` is as it arrived: still compressed, and in its gRPC frame.
    pub fn pass_on(&self, head: &Parts, route: &Route, body: Bytes, token: Option<&Token>) {
        let travels = |(name, value): &(&HeaderName, &HeaderValue)| {
            let is_ours = token.is_some_and(|token| token.occurs_in(value));
            !is_ours && !NOT_PASSED_ON.split_whitespace().any(|hop| hop == name.as_str())
        };
        // A header's value is a slice of the connection's buffer, which a clone would keep alive.
        let copy = |(name, value): (&HeaderName, &HeaderValue)| {
            Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?))
        };
        let mut headers: HeaderMap = head.headers.iter().filter(travels).filter_map(copy).collect();
        headers.append(header::VIA, self.via.clone());
        let Some((parcel, running)) = self.destination.parcel(head, route, headers, body).zip(self.running.as_ref())
        else {
            return;
        };
        match self.room.clone().try_acquire_many_owned(parcel.size() as u32) {
            Ok(room) => {
                self.counts.change(None, |counts| counts.waiting += 1);
                running.queue.send((parcel, room)).ok();
            }
            Err(_) => {
                let notice = "The forwarding queue is full, so new requests are kept here but not passed on.";
                self.counts.change(Some(notice.into()), |counts| counts.dropped += 1);
            }
        }
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        if let Some(Running { queue, stop, thread }) = self.running.take() {
            drop((queue, stop));
            thread.join().ok();
        }
        self.counts.change(None, |counts| counts.dropped += std::mem::take(&mut counts.waiting));
    }
}

impl Counts {
    fn change(&self, notice: Option<String>, change: impl FnOnce(&mut Forwarding)) {
        // The lock is held while delivering, so that an older count never overtakes a newer one.
        let mut current = lock(&self.current);
        change(&mut current);
        let (forwarding, notices) = (Some(current.clone()), notice.into_iter().collect());
        (self.inlet.deliver)(Delivery { forwarding, notices, ..Delivery::default() });
    }
}

async fn send_all(
    mut queued: mpsc::UnboundedReceiver<Queued>,
    courier: Arc<Courier>,
    counts: Arc<Counts>,
    patience: Duration,
) {
    let mut sending = JoinSet::new();
    while let Some(next) = queued.recv().await {
        if sending.len() == AT_ONCE {
            sending.join_next().await;
        }
        sending.spawn(send(next, courier.clone(), counts.clone(), patience));
        while sending.try_join_next().is_some() {}
    }
    sending.join_all().await;
}

async fn send((parcel, _room): Queued, courier: Arc<Courier>, counts: Arc<Counts>, patience: Duration) {
    let (give_up, mut wait, signal) = (Instant::now() + patience, FIRST_WAIT, parcel.signal.name());
    let (notice, counter): (_, fn(&mut Forwarding) -> &mut u64) = loop {
        match courier.send(&parcel).await {
            Ok(()) => break (None, |counts| &mut counts.sent),
            Err(Failure::Final(why)) => {
                break (Some(format!("Forwarded {signal} were refused: {why}.")), |counts| &mut counts.refused);
            }
            Err(Failure::Passing(why, _)) if Instant::now() >= give_up => {
                break (Some(format!("Gave up forwarding {signal}: {why}.")), |counts| &mut counts.dropped);
            }
            Err(Failure::Passing(why, asked)) => {
                counts.change(Some(format!("Cannot forward yet: {why}. Trying again.")), |counts| counts.retries += 1);
                sleep(asked.unwrap_or_default().max(wait).min(patience)).await;
                wait = LONGEST_WAIT.min(wait * 2);
            }
        }
    };
    counts.change(notice, |counts| {
        counts.waiting -= 1;
        *counter(counts) += 1;
    });
}
