//! The OTLP receiver: HTTP and gRPC on the same ports, on a thread of its own.

mod answer;
mod body;
mod route;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Response;
use bytes::Bytes;
use tokio::sync::{Semaphore, watch};

use self::answer::Refusal;
use self::route::Route;
use crate::bodies::lock;
use crate::delivery::now;
use crate::recording::Payload;
use crate::sink::Sink;
use crate::{Inlet, otlp};

/// `localhost` resolves to either loopback address, depending on the exporter.
pub const DEFAULT_ADDRESSES: [SocketAddr; 4] = [
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4318),
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4317),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::LOCALHOST), 4318),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::LOCALHOST), 4317),
];

const SOURCE: &str = "OTLP receiver";
/// How long requests in flight get to finish when the receiver stops.
const GRACE: Duration = Duration::from_millis(500);

/// Stops when it is dropped, once the requests in flight have been answered.
pub struct Receiver {
    pub listening: Vec<SocketAddr>,
    pub failed: Vec<(SocketAddr, io::Error)>,
    stop: watch::Sender<()>,
    thread: Option<std::thread::JoinHandle<()>>,
}

struct Shared {
    inlet: Inlet,
    readers: Mutex<otlp::Readers>,
    /// Bytes of request bodies that may be in memory at once.
    memory: Semaphore,
}

impl Receiver {
    /// Listens on every address that is free.
    pub fn start(addresses: &[SocketAddr], inlet: Inlet) -> io::Result<Receiver> {
        let (mut listeners, mut listening, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for &address in addresses {
            match TcpListener::bind(address) {
                Ok(listener) => {
                    listener.set_nonblocking(true)?;
                    listening.push(listener.local_addr()?);
                    listeners.push(listener);
                }
                Err(error) => failed.push((address, error)),
            }
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let (stop, stopped) = watch::channel(());
        let shared = Shared { inlet, readers: Mutex::default(), memory: Semaphore::new(body::MEMORY) };
        let thread = std::thread::spawn(move || runtime.block_on(serve(listeners, Arc::new(shared), stopped)));
        Ok(Receiver { listening, failed, stop, thread: Some(thread) })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.stop.send_replace(());
        self.thread.take().map(std::thread::JoinHandle::join);
    }
}

async fn serve(listeners: Vec<TcpListener>, shared: Arc<Shared>, mut stopped: watch::Receiver<()>) {
    use axum::serve::ListenerExt;

    let router = axum::Router::new().fallback(handle).with_state(shared);
    let mut servers = tokio::task::JoinSet::new();
    for listener in listeners.into_iter().filter_map(|listener| tokio::net::TcpListener::from_std(listener).ok()) {
        let mut stopped = stopped.clone();
        // Without this, a gRPC answer's trailer waits 40 ms for an acknowledgement.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server =
            axum::serve(listener, router.clone()).with_graceful_shutdown(async move { drop(stopped.changed().await) });
        servers.spawn(server.into_future());
    }
    stopped.changed().await.ok();
    tokio::time::timeout(GRACE, servers.join_all()).await.ok();
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let protocol = route::protocol(&head);
    let received = async {
        let route = Route::of(&head)?;
        let (bytes, _memory) = body::collect(&head, body, &shared.memory).await?;
        let (worker, signal) = (shared.clone(), route.signal);
        let rejected = tokio::task::spawn_blocking(move || worker.accept(&route, bytes)).await;
        Ok((signal, rejected.map_err(|_| Refusal::unavailable("spanwatch is shutting down"))??))
    };
    match received.await {
        Ok((signal, rejected)) => answer::accepted(protocol, signal, rejected),
        Err(refusal) => {
            shared.report(&head, &refusal);
            answer::refused(protocol, &refusal)
        }
    }
}

impl Shared {
    /// Returns how many records were refused. The rest are in the model, and in the recording, before the answer.
    fn accept(&self, route: &Route, body: Bytes) -> Result<u64, Refusal> {
        let body = body::unwrap(route, body)?;
        let request = otlp::Request::decode(Some(route.signal), route.wire, &body)
            .map_err(|error| route.undecodable(&body, &error))?;
        let mut out = Sink::new(&self.inlet, SOURCE, now());
        let kept = self.inlet.bodies.keep(Payload::Otlp(route.signal, route.wire), out.arrived, &body);
        let position = kept.map_err(|error| Refusal::unavailable(error.to_string()))?;
        let records = out.within(&body, position, |out| lock(&self.readers).read(request, out));
        let rejected = out.damaged_so_far();
        let (mut delivery, _) = out.finish(true);
        delivery.received = Some((route.signal, records));
        (self.inlet.deliver)(delivery);
        Ok(rejected)
    }

    fn report(&self, head: &axum::http::request::Parts, refusal: &Refusal) {
        let path: String = head.uri.path().chars().take(80).collect();
        let mut out = Sink::new(&self.inlet, SOURCE, now());
        out.damaged(format!("a request was refused with {}", refusal.status.as_u16()));
        out.notice(format!("Refused {} {path} with {}: {}", head.method, refusal.status.as_u16(), refusal.message));
        out.deliver(true);
    }
}
