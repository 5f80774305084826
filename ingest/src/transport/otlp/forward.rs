//! Passes accepted requests on, from a bounded queue on a thread of its own. A slow back end never
//! slows an agent.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use bytes::Bytes;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::sleep;

use super::answer::Refusal;
use super::destination::{Courier, Destination};
use super::limits::Limits;
use super::route::Route;
use super::sending::{Queued, Sender};
use super::token::Token;
use crate::api::Inlet;

/// How long what is still queued gets when the receiver stops.
const LAST_CHANCE: Duration = Duration::from_secs(3);
/// These describe one hop, and not the request. The answer comes to us, so the encodings that the
/// exporter reads go too.
const NOT_PASSED_ON: &str = "accept-encoding connection content-length expect grpc-accept-encoding grpc-timeout host \
                             http2-settings keep-alive proxy-authorization proxy-connection te trailer \
                             transfer-encoding upgrade";

/// When it is dropped, it sends what it still can.
pub struct Forwarder {
    destination: Destination,
    /// Our entry in the `Via` header, by which a request that comes round again is known.
    via: HeaderValue,
    room: Arc<Semaphore>,
    sender: Arc<Sender>,
    running: Option<Running>,
}

struct Running {
    queue: mpsc::UnboundedSender<Queued>,
    stop: oneshot::Sender<()>,
    thread: std::thread::JoinHandle<()>,
}

impl Forwarder {
    pub fn start(destination: Destination, limits: Limits, inlet: Inlet) -> io::Result<Forwarder> {
        let courier = Courier::new(&destination)?;
        let sender =
            Arc::new(Sender::new(courier, destination.name(), limits.forward_patience, inlet));
        sender.count(None, |_| {});
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (queue, queued) = mpsc::unbounded_channel();
        let (stop, stopped) = oneshot::channel();
        let on_thread = sender.clone();
        let thread = std::thread::spawn(move || {
            let sending = on_thread.clone().send_all(queued);
            let time_is_up = async {
                stopped.await.ok();
                on_thread.hurry();
                sleep(LAST_CHANCE).await;
            };
            runtime.block_on(async {
                tokio::select! { () = sending => {}, () = time_is_up => {} }
            });
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
        });
        let via = format!("1.1 spanwatch-{:016x}", fastrand::u64(..));
        Ok(Forwarder {
            destination,
            via: HeaderValue::try_from(via).map_err(io::Error::other)?,
            room: Arc::new(Semaphore::new(limits.forward_queue)),
            sender,
            running: Some(Running { queue, stop, thread }),
        })
    }

    pub fn refuse_loops(&self, head: &Parts) -> Result<(), Refusal> {
        let is_ours =
            |via: &HeaderValue| memchr::memmem::find(via.as_bytes(), self.via.as_bytes()).is_some();
        if head.headers.get_all(header::VIA).iter().any(is_ours) {
            return Err(Refusal::new(
                StatusCode::LOOP_DETECTED,
                "--forward leads back to this receiver",
            ));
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
        let Some((parcel, running)) =
            self.destination.parcel(head, route, headers, body).zip(self.running.as_ref())
        else {
            return;
        };
        match self.room.clone().try_acquire_many_owned(parcel.size() as u32) {
            Ok(room) => {
                self.sender.count(None, |counts| counts.waiting += 1);
                running.queue.send((parcel, room)).ok();
            }
            Err(_) => {
                let notice = "The forwarding queue is full, so new requests are kept here but not passed on.";
                self.sender.count(Some(notice.into()), |counts| counts.dropped += 1);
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
        self.sender.count(None, |counts| counts.dropped += std::mem::take(&mut counts.waiting));
    }
}
