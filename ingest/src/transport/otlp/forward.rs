//! Passes accepted requests on, from a bounded queue on a thread of its own. A slow back end never
//! slows an agent.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use bytes::Bytes;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::sleep;

use super::backend::Backend;
use super::destination::Destination;
use super::limits::Limits;
use super::refusal::Refusal;
use super::route::Route;
use super::sending::{Queued, Sender};
use super::token::Token;
use crate::api::Inlet;

/// How long what is still queued gets when the receiver stops.
const LAST_CHANCE: Duration = Duration::from_secs(3);
/// These describe one hop, and not the request. The answer comes to us, so the encodings that the
/// exporter reads go too.
const NOT_PASSED_ON: &[&str] = &[
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "grpc-accept-encoding",
    "grpc-timeout",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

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
        let backend = Backend::new(&destination)?;
        let sender =
            Arc::new(Sender::new(backend, destination.name(), limits.forward_patience, inlet));
        // The destination is shown before anything is sent there.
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
        let mut headers = HeaderMap::new();
        for (name, value) in &head.headers {
            let has_our_token = token.is_some_and(|token| token.occurs_in(value));
            if has_our_token || NOT_PASSED_ON.contains(&name.as_str()) {
                continue;
            }
            // The value is a slice of the connection's buffer, which a clone would keep alive.
            if let Ok(copy) = HeaderValue::from_bytes(value.as_bytes()) {
                headers.append(name.clone(), copy);
            }
        }
        headers.append(header::VIA, self.via.clone());
        let Some(outgoing) = self.destination.outgoing(head, route, headers, body) else { return };
        let Some(running) = &self.running else { return };
        match self.room.clone().try_acquire_many_owned(outgoing.size() as u32) {
            Ok(room) => {
                self.sender.count(None, |counts| counts.waiting += 1);
                // What is never sent stays counted as waiting, and at the end as dropped.
                running.queue.send(Queued { outgoing, room }).ok();
            }
            Err(_) => {
                let notice = "The forwarding queue is full, \
                              so new requests are kept here but not passed on.";
                self.sender.count(Some(notice.into()), |counts| counts.dropped += 1);
            }
        }
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        if let Some(Running { queue, stop, thread }) = self.running.take() {
            drop(queue);
            drop(stop);
            if thread.join().is_err() {
                log::error!("forwarding ended in a panic");
            }
        }
        self.sender.count(None, |counts| counts.dropped += std::mem::take(&mut counts.waiting));
    }
}
