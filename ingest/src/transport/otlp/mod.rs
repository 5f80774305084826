//! The OTLP receiver: HTTP and gRPC on the same ports, on a thread of its own.

mod answer;
mod body;
mod connections;
mod destination;
mod forward;
mod inflate;
mod limits;
mod ports;
mod route;
mod sending;
mod token;
mod verdict;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use spanwatch_model::Signal;
use tokio::sync::{oneshot, watch};

use self::answer::Refusal;
pub use self::destination::Destination;
use self::forward::Forwarder;
pub use self::limits::Limits;
use self::limits::{Memory, Share};
use self::ports::Bound;
pub use self::ports::is_port_taken;
use self::route::Route;
pub use self::token::Token;
use crate::api::{Delivery, Inlet, Reading, Sink, now};
use crate::storage::bodies::lock;
use crate::storage::recording::Payload;
use crate::transport::otlp_records::Readers;
use crate::wire::otlp;

/// `localhost` resolves to either loopback address, depending on the exporter.
pub const DEFAULT_ADDRESSES: [SocketAddr; 4] = [
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4318),
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4317),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::LOCALHOST), 4318),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::LOCALHOST), 4317),
];

const SOURCE: &str = "OTLP receiver";
/// Enough that small requests get past a few large ones. [`Limits::memory`] bounds what they hold
/// together.
const WORKERS: usize = 8;

/// Stops when it is dropped, once the requests in flight have been answered.
pub struct Receiver {
    pub listening: Vec<SocketAddr>,
    pub failed: Vec<(SocketAddr, io::Error)>,
    stop: watch::Sender<()>,
    thread: Option<std::thread::JoinHandle<()>>,
}

#[derive(Default)]
pub struct ReceiverOptions {
    /// If set, every request needs it, on loopback too.
    pub token: Option<Token>,
    pub forward: Option<Destination>,
    pub limits: Limits,
}

/// The answer to a GET of [`Identity::PATH`], which tells this receiver from another collector.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Identity {
    pub needs_token: bool,
    pub forwards: bool,
}

struct Shared {
    inlet: Inlet,
    readers: Mutex<Readers>,
    token: Option<Token>,
    forwarder: Option<Forwarder>,
    limits: Limits,
    memory: Memory,
}

impl Identity {
    pub const PATH: &str = "/spanwatch";
}

impl Receiver {
    /// Listens on every address whose port nobody else has.
    pub fn start(
        addresses: &[SocketAddr],
        options: ReceiverOptions,
        inlet: Inlet,
    ) -> io::Result<Receiver> {
        let ReceiverOptions { token, forward, limits } = options;
        let Bound { listeners, failed } = ports::bind(addresses);
        let mut listening = Vec::new();
        for listener in &listeners {
            listener.set_nonblocking(true)?;
            listening.push(listener.local_addr()?);
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(WORKERS)
            .build()?;
        let (stop, stopped) = watch::channel(());
        let forwarder = forward
            .map(|destination| Forwarder::start(destination, limits, inlet.clone()))
            .transpose()?;
        let memory = Memory::new(limits.memory);
        let shared =
            Arc::new(Shared { inlet, readers: Mutex::default(), token, forwarder, limits, memory });
        let thread = std::thread::spawn(move || {
            runtime.block_on(connections::serve(listeners, shared.clone(), stopped));
            // The forwarder, which takes its time to stop, goes last.
            drop((runtime, shared));
        });
        Ok(Receiver { listening, failed, stop, thread: Some(thread) })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.stop.send_replace(());
        self.thread.take().map(std::thread::JoinHandle::join);
    }
}

async fn handle(shared: Arc<Shared>, request: Request<Body>) -> Response {
    let (head, mut body) = request.into_parts();
    if head.method == Method::GET
        && head.uri.path() == Identity::PATH
        && route::refuse_web_pages(&head).is_ok()
    {
        let identity =
            Identity { needs_token: shared.token.is_some(), forwards: shared.forwarder.is_some() };
        return answer::typed(
            StatusCode::OK,
            "application/json",
            serde_json::json!(identity).to_string(),
        );
    }
    let protocol = route::protocol(&head);
    match receive(&shared, &head, &mut body).await {
        Ok((signal, rejected)) => answer::accepted(protocol, signal, rejected),
        Err(refusal) => {
            shared.report(&head, &refusal);
            body::discard(body).await;
            answer::refused(protocol, &refusal)
        }
    }
}

/// Returns the signal, and how many records were refused.
async fn receive(
    shared: &Arc<Shared>,
    head: &Parts,
    body: &mut Body,
) -> Result<(Signal, u64), Refusal> {
    route::refuse_web_pages(head)?;
    shared.token.iter().try_for_each(|token| token.check(head))?;
    shared.forwarder.iter().try_for_each(|forwarder| forwarder.refuse_loops(head))?;
    let route = Route::of(head)?;
    let mut share = shared.memory.share();
    let bytes = body::collect(body, &shared.limits, &mut share).await?;
    let (shared, head) = (shared.clone(), head.clone());
    // The work owns the share, since it goes on even if the client hangs up.
    let (answer, answered) = oneshot::channel();
    tokio::task::spawn_blocking(move || match shared.accept(&route, bytes.clone(), &mut share) {
        Ok((delivery, rejected)) => {
            if let Some(forwarder) = &shared.forwarder {
                forwarder.pass_on(&head, &route, bytes, shared.token.as_ref());
            }
            // The exporter need not wait for the model. Once every worker does, new requests wait
            // too.
            answer.send(Ok((route.signal, rejected))).ok();
            (shared.inlet.deliver)(Delivery::Reading(delivery));
        }
        Err(refusal) => drop(answer.send(Err(refusal))),
    });
    answered.await.map_err(|_| Refusal::unavailable("spanwatch is shutting down"))?
}

impl Shared {
    /// Returns what was read, and how many records were refused. The request is then in the spool
    /// and the recording.
    fn accept(
        &self,
        route: &Route,
        body: Bytes,
        share: &mut Share,
    ) -> Result<(Reading, u64), Refusal> {
        let body = body::unwrap(route, body, &self.limits, share)?;
        let request = otlp::Request::decode(Some(route.signal), route.wire, &body)
            .map_err(|error| route.undecodable(&body, &error))?;
        let mut out = Sink::new(&self.inlet, SOURCE, now());
        let kept =
            self.inlet.bodies.keep(Payload::Otlp(route.signal, route.wire), out.arrived, &body);
        let position = kept.map_err(|error| Refusal::unavailable(error.to_string()))?;
        let records = out.within(&body, position, |out| lock(&self.readers).read(request, out));
        let rejected = out.damaged_so_far();
        let (mut delivery, _) = out.finish(true);
        delivery.received = Some((route.signal, records));
        Ok((delivery, rejected))
    }

    fn report(&self, head: &Parts, refusal: &Refusal) {
        let path: String = head.uri.path().chars().take(80).collect();
        let mut out = Sink::new(&self.inlet, SOURCE, now());
        out.damaged(format!("a request was refused with {}", refusal.status.as_u16()));
        let method: String = head.method.as_str().chars().take(16).collect();
        out.notice(format!(
            "Refused {method} {path} with {}: {}",
            refusal.status.as_u16(),
            refusal.message
        ));
        out.deliver(true);
    }
}
