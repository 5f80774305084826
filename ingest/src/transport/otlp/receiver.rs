//! Starts and stops the receiver.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::connections;
use super::destination::Destination;
use super::forward::Forwarder;
use super::handler::Handler;
use super::limits::Limits;
use super::ports::{self, Bound};
use super::token::Token;
use crate::api::Inlet;

/// `localhost` resolves to either loopback address, depending on the exporter.
pub const DEFAULT_ADDRESSES: [SocketAddr; 4] = [
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4318),
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 4317),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::LOCALHOST), 4318),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::LOCALHOST), 4317),
];

/// Enough that small requests get past a few large ones. [`Limits::memory`] bounds what they hold
/// together.
const WORKERS: usize = 8;

/// Stops when it is dropped, once the requests in flight have been answered.
pub struct Receiver {
    pub listening: Vec<SocketAddr>,
    pub failed: Vec<(SocketAddr, io::Error)>,
    binder: Binder,
    stop: watch::Sender<()>,
    thread: Option<std::thread::JoinHandle<()>>,
}

/// Gives a running receiver more addresses.
#[derive(Clone)]
pub struct Binder(mpsc::UnboundedSender<TcpListener>);

/// What came of some addresses.
pub struct Added {
    pub listening: Vec<SocketAddr>,
    pub failed: Vec<(SocketAddr, io::Error)>,
}

#[derive(Default)]
pub struct ReceiverOptions {
    /// If set, every request needs it, on loopback too.
    pub token: Option<Token>,
    pub forward: Option<Destination>,
    pub limits: Limits,
}

impl Receiver {
    /// Listens on every address whose port nobody else has.
    pub fn start(
        addresses: &[SocketAddr],
        options: ReceiverOptions,
        inlet: Inlet,
    ) -> io::Result<Receiver> {
        let ReceiverOptions { token, forward, limits } = options;
        let (sender, listeners) = mpsc::unbounded_channel();
        let binder = Binder(sender);
        let Added { listening, failed } = binder.listen(addresses).expect("its other end is here");
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(WORKERS)
            .build()?;
        let (stop, stopped) = watch::channel(());
        let forwarder = forward
            .map(|destination| Forwarder::start(destination, limits, inlet.clone()))
            .transpose()?;
        let handler = Arc::new(Handler::new(inlet, token, forwarder, limits));
        let thread = std::thread::spawn(move || {
            runtime.block_on(connections::serve(listeners, handler.clone(), stopped));
            // The forwarder, which takes its time to stop, goes last.
            drop(runtime);
            drop(handler);
        });
        Ok(Receiver { listening, failed, binder, stop, thread: Some(thread) })
    }

    pub fn binder(&self) -> Binder {
        self.binder.clone()
    }

    /// Lets go of the ports, and does not wait for the requests in flight.
    pub fn stop_listening(&self) {
        self.stop.send_replace(());
    }
}

impl Binder {
    /// Listens on every address whose port nobody else has. None once the receiver has stopped.
    pub fn listen(&self, addresses: &[SocketAddr]) -> Option<Added> {
        if self.0.is_closed() {
            return None;
        }
        let Bound { listeners, failed } = ports::bind(addresses);
        let mut listening = Vec::new();
        for (address, listener) in listeners {
            self.0.send(listener).ok()?;
            listening.push(address);
        }
        Some(Added { listening, failed })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.stop_listening();
        if let Some(thread) = self.thread.take()
            && thread.join().is_err()
        {
            log::error!("the OTLP receiver ended in a panic");
        }
    }
}
