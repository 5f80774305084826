//! Ports that one user's viewers and recorders share. One of them listens and writes the journal,
//! which the others follow, and one of those takes the port over when it ends.
//!
//! Whoever listens holds the port's lock, whose file lists the addresses. A port that is taken while
//! its lock is free belongs to another program, and is never waited for.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::storage::lock;
use spanwatch_ingest::transport::otlp::{Binder, Receiver, is_port_taken};

use super::{Network, problems};
use crate::hooks::folder::{lock_briefly, open_lock, try_lock};
use crate::hooks::messages::Status;

/// Held while a process tries its ports, so that nobody sees a lock that is about to be given up.
const STARTING_LOCK: &str = "ports.lock";
/// A process that ends can let go of its lock a moment before its port.
const HANDOVER: Duration = Duration::from_secs(2);

/// Stops listening when it is dropped.
pub struct Ports {
    pub listening: Listening,
    /// Which addresses could not be had, or not with this process's options.
    pub problems: Vec<String>,
    /// Those on which another of our processes listened at the start.
    pub shared: Vec<SocketAddr>,
    locks: Locks,
    receiver: Receiver,
}

/// Where OTLP reaches this process, be it through another one.
#[derive(Clone, Default)]
pub struct Listening(Arc<Mutex<Vec<SocketAddr>>>);

type Locks = Arc<Mutex<Vec<File>>>;
type OnChange = Arc<dyn Fn(&[SocketAddr]) + Send + Sync>;

/// A port that another of our processes has.
struct Awaited {
    port: u16,
    lock: File,
    /// The addresses that this process wants on it.
    asked: Vec<SocketAddr>,
}

/// What a takeover changes.
#[derive(Clone)]
struct Successor {
    binder: Binder,
    listening: Listening,
    locks: Locks,
    inlet: Inlet,
    on_change: OnChange,
}

impl Ports {
    /// `on_change` is told where OTLP reaches this process, now and after each takeover.
    pub fn open(
        network: Network,
        inlet: Inlet,
        on_change: impl Fn(&[SocketAddr]) + Send + Sync + 'static,
    ) -> Result<Ports> {
        // Without the private folder nothing is shared, and a free port is still taken.
        let starting = lock_briefly(STARTING_LOCK).inspect_err(|error| log::debug!("{error}"));
        let asked = network.addresses.clone();
        let mut awaited = ports_of_others(&asked);
        let mut free = asked.clone();
        free.retain(|address| awaited.iter().all(|other| other.port != address.port()));
        let has_options = network.has_options();
        let receiver = Receiver::start(&free, network.options, inlet.clone())
            .context("cannot start the OTLP receiver")?;
        let locks = Arc::new(Mutex::new(claim(&receiver.listening)));
        drop(starting);

        let shared: Vec<SocketAddr> = awaited.iter_mut().flat_map(Awaited::addresses).collect();
        let mut problems = problems(&receiver.failed, &asked);
        if has_options && let Some(address) = shared.first() {
            problems.push(format!(
                "another spanwatch listens on {address}, so --forward and the token apply only \
                 once it ends. Pick a free port with --listen."
            ));
        }
        let mut addresses = [&receiver.listening[..], &shared].concat();
        addresses.sort_by_key(|address| rank(address, &asked));
        on_change(&addresses);

        let listening = Listening(Arc::new(Mutex::new(addresses)));
        let successor = Successor {
            binder: receiver.binder(),
            listening: listening.clone(),
            locks: locks.clone(),
            inlet,
            on_change: Arc::new(on_change),
        };
        for port in awaited {
            let successor = successor.clone();
            std::thread::spawn(move || successor.take_over(port));
        }
        Ok(Ports { listening, problems, shared, locks, receiver })
    }
}

impl Drop for Ports {
    /// The successor does not wait for what is still to be forwarded.
    fn drop(&mut self) {
        self.receiver.stop_listening();
        lock(&self.locks).clear();
    }
}

impl Listening {
    pub fn addresses(&self) -> Vec<SocketAddr> {
        lock(&self.0).clone()
    }

    pub fn status(&self) -> Status {
        Status { otlp: self.addresses() }
    }
}

impl Awaited {
    /// Where the other process listens. During a takeover its list is empty for a moment.
    fn addresses(&mut self) -> Vec<SocketAddr> {
        let mut list = String::new();
        self.lock.read_to_string(&mut list).ok();
        let listed: Vec<SocketAddr> = list.lines().filter_map(|line| line.parse().ok()).collect();
        if listed.is_empty() { self.asked.clone() } else { listed }
    }
}

impl Successor {
    fn take_over(self, Awaited { port, lock: port_lock, asked }: Awaited) {
        if let Err(error) = port_lock.lock() {
            return log::warn!("cannot wait for port {port}: {error}");
        }
        let started = Instant::now();
        while is_port_taken(port) && started.elapsed() < HANDOVER {
            std::thread::sleep(Duration::from_millis(2));
        }
        let Some(added) = self.binder.listen(&asked) else { return };
        if !added.listening.is_empty() {
            write_list(&port_lock, &added.listening);
            lock(&self.locks).push(port_lock);
        }
        for problem in problems(&added.failed, &asked) {
            self.inlet.notify(format!("OTLP: {problem}"));
        }

        let mut addresses = lock(&self.listening.0);
        addresses.retain(|known| known.port() != port || added.listening.contains(known));
        for address in added.listening {
            if !addresses.contains(&address) {
                addresses.push(address);
            }
        }
        let addresses = addresses.clone();
        (self.on_change)(&addresses);
    }
}

fn ports_of_others(asked: &[SocketAddr]) -> Vec<Awaited> {
    let mut awaited = Vec::new();
    for (port, asked) in by_port(asked) {
        if port != 0
            && let Ok(lock) = open_port_lock(port)
            && try_lock(&lock).is_ok_and(|is_free| !is_free)
        {
            awaited.push(Awaited { port, lock, asked });
        }
    }
    awaited
}

/// Takes the locks of the ports that this process has bound.
fn claim(bound: &[SocketAddr]) -> Vec<File> {
    let mut locks = Vec::new();
    for (port, addresses) in by_port(bound) {
        if let Ok(lock) = open_port_lock(port)
            && try_lock(&lock).unwrap_or(false)
        {
            write_list(&lock, &addresses);
            locks.push(lock);
        }
    }
    locks
}

fn open_port_lock(port: u16) -> io::Result<File> {
    open_lock(&format!("port-{port}.lock"))
}

fn write_list(mut lock: &File, addresses: &[SocketAddr]) {
    let lines: Vec<String> = addresses.iter().map(SocketAddr::to_string).collect();
    let emptied = lock.set_len(0).and_then(|()| lock.rewind());
    if let Err(error) = emptied.and_then(|()| lock.write_all(lines.join("\n").as_bytes())) {
        log::debug!("cannot list a port's addresses: {error}");
    }
}

fn by_port(addresses: &[SocketAddr]) -> BTreeMap<u16, Vec<SocketAddr>> {
    let mut ports: BTreeMap<u16, Vec<SocketAddr>> = BTreeMap::new();
    for address in addresses {
        ports.entry(address.port()).or_default().push(*address);
    }
    ports
}

/// The first address is the one that agents are wired to, so the ports keep the order in which
/// they were asked for.
fn rank(address: &SocketAddr, asked: &[SocketAddr]) -> Option<usize> {
    asked.iter().position(|it| it.port() == address.port())
}
