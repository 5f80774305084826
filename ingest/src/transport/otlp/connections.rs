//! Accepts connections, and closes those that stall, so that they cannot keep others out.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::handler::Handler;
use crate::storage::lock;

/// How long requests in flight get to finish when the receiver stops.
const GRACE: Duration = Duration::from_millis(500);
/// Accepting fails at once, again and again, while the process is out of files.
const AFTER_FAILURE: Duration = Duration::from_millis(100);
const LARGEST_HEAD: usize = 128 << 10;
const STREAMS: u32 = 64;

struct Connection {
    accepted: Instant,
    last_request: Arc<Mutex<Option<Instant>>>,
    task: AbortHandle,
}

/// Runs until `stopped` changes.
pub async fn serve(
    mut added: mpsc::UnboundedReceiver<std::net::TcpListener>,
    handler: Arc<Handler>,
    mut stopped: watch::Receiver<()>,
) {
    let mut listeners = Vec::new();
    let mut tasks = JoinSet::new();
    let mut open = Vec::new();
    loop {
        let stream = tokio::select! {
            stream = accept(&listeners) => stream,
            Some(listener) = added.recv() => {
                match TcpListener::from_std(listener) {
                    Ok(listener) => listeners.push(listener),
                    Err(error) => log::warn!("cannot listen for OTLP: {error}"),
                }
                continue;
            }
            Some(_) = tasks.join_next() => continue,
            _ = stopped.changed() => break,
        };
        make_room(&mut open, &handler);
        let last_request = Arc::<Mutex<_>>::default();
        let task = tasks.spawn(serve_connection(
            stream,
            handler.clone(),
            last_request.clone(),
            stopped.clone(),
        ));
        open.push(Connection { accepted: Instant::now(), last_request, task });
        // The connection that gave way is closed only once its task has run.
        tokio::task::yield_now().await;
    }
    // Another process may be waiting for the ports.
    drop((added, listeners));
    timeout(GRACE, async { while tasks.join_next().await.is_some() {} }).await.ok();
}

async fn accept(listeners: &[TcpListener]) -> TcpStream {
    loop {
        let any = std::future::poll_fn(|cx| {
            let mut polled = listeners.iter().map(|listener| listener.poll_accept(cx));
            polled.find(std::task::Poll::is_ready).unwrap_or(std::task::Poll::Pending)
        });
        match any.await {
            Ok((stream, _)) => return stream,
            Err(error) => {
                log::debug!("cannot accept an OTLP connection: {error}");
                sleep(AFTER_FAILURE).await;
            }
        }
    }
}

/// An exporter whose idle connection was closed opens another, while one that is turned away loses
/// data.
fn make_room(open: &mut Vec<Connection>, handler: &Handler) {
    open.retain(|connection| !connection.task.is_finished());
    let limit = handler.limits.connections;
    if open.len() < limit {
        return;
    }
    let quiet_since =
        |&index: &usize| lock(&open[index].last_request).unwrap_or(open[index].accepted);
    if let Some(quietest) = (0..open.len()).min_by_key(quiet_since) {
        open.swap_remove(quietest).task.abort();
        handler.inlet.notify(format!(
            "More than {limit} OTLP connections were open, so the quietest was closed."
        ));
    }
}

async fn serve_connection(
    stream: TcpStream,
    handler: Arc<Handler>,
    last_request: Arc<Mutex<Option<Instant>>>,
    mut stopped: watch::Receiver<()>,
) {
    // Without this, a gRPC answer's trailer waits 40 ms for an acknowledgement.
    stream.set_nodelay(true).ok();
    let limits = handler.limits;
    let accepted = Instant::now();
    let deadline =
        || lock(&last_request).map_or(accepted + limits.patience, |last| last + limits.idle);
    let service = hyper::service::service_fn(|request: hyper::Request<_>| {
        *lock(&last_request) = Some(Instant::now());
        let answer = handler.clone().handle(request.map(Body::new));
        async { Ok::<_, Infallible>(answer.await) }
    });
    let mut server = auto::Builder::new(TokioExecutor::new());
    server.http1().max_buf_size(LARGEST_HEAD).half_close(true);
    server.http2().max_concurrent_streams(STREAMS);
    let mut connection = pin!(server.serve_connection(TokioIo::new(stream), service));
    while Instant::now() < deadline() {
        // A first request can bring the deadline forward.
        let wake = deadline().min(Instant::now() + limits.idle);
        tokio::select! {
            _ = connection.as_mut() => return,
            () = sleep_until(wake) => {}
            _ = stopped.changed() => break,
        }
    }
    connection.as_mut().graceful_shutdown();
    timeout(GRACE, connection).await.ok();
}
