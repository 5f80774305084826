//! Reads each client's request without waiting for any one of them.
//!
//! One thread reads the connections oldest first. An agent fires a hook only after the last has
//! written all it has, so its hooks come out in the order in which they fired.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::hooks::messages::Request;
use crate::hooks::socket;

/// A client writes as soon as it has connected, so one that is silent for this long has been
/// stopped.
const SILENCE: Duration = Duration::from_secs(10);
/// macOS gives a process 256 descriptors.
const MOST_UNFINISHED: usize = 100;
const RETRY: Duration = Duration::from_secs(1);

pub enum Incoming {
    Request(Request, UnixStream),
    /// A client said more before its request was read, as a hook does that has given up on us.
    Outdated,
    /// A client sent a part of a request, or something else.
    Broken,
}

struct Connection {
    stream: UnixStream,
    received: Vec<u8>,
    last_heard: Instant,
}

pub fn serve(listener: &UnixListener, mut handle: impl FnMut(Incoming)) -> ! {
    loop {
        // It fails when descriptors run out, which passes.
        if let Err(error) = serve_until_failure(listener, &mut handle) {
            log::warn!("cannot accept hooks: {error}");
        }
        std::thread::sleep(RETRY);
    }
}

/// For a request that has one short reply.
pub fn reply(stream: &UnixStream, message: &impl serde::Serialize) {
    if let Err(error) = socket::send(stream, message) {
        log::debug!("cannot reply to a client: {error}");
    }
}

fn serve_until_failure(
    listener: &UnixListener,
    mut handle: impl FnMut(Incoming),
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut unfinished: Vec<Connection> = Vec::new();
    loop {
        wait(listener, &unfinished)?;
        match listener.accept() {
            Ok((stream, _)) => {
                stream.set_nonblocking(true)?;
                unfinished.push(Connection {
                    stream,
                    received: Vec::new(),
                    last_heard: Instant::now(),
                });
            }
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::ConnectionAborted => {}
                _ => return Err(error),
            },
        }
        let mut finished: Vec<Connection> = unfinished.extract_if(.., Connection::read).collect();
        if unfinished.len() > MOST_UNFINISHED {
            finished.push(unfinished.remove(0));
        }
        for Connection { stream, received, .. } in finished {
            if received.is_empty() {
                continue;
            }
            let mut lines = serde_json::Deserializer::from_slice(&received).into_iter();
            match lines.next() {
                Some(Ok(_)) if lines.byte_offset() + 1 < received.len() => {
                    handle(Incoming::Outdated)
                }
                Some(Ok(request)) => handle(Incoming::Request(request, stream)),
                _ => handle(Incoming::Broken),
            }
        }
    }
}

fn wait(listener: &UnixListener, connections: &[Connection]) -> io::Result<()> {
    let mut watched = vec![PollFd::new(listener, PollFlags::IN)];
    watched.extend(
        connections.iter().map(|connection| PollFd::new(&connection.stream, PollFlags::IN)),
    );
    let timeout = if connections.is_empty() { None } else { Timespec::try_from(SILENCE).ok() };
    rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
    Ok(())
}

impl Connection {
    /// Takes what has arrived. Returns whether no more is to be waited for.
    fn read(&mut self) -> bool {
        let known = self.received.len();
        let result = self.stream.read_to_end(&mut self.received);
        if self.received.len() > known {
            self.last_heard = Instant::now();
        }
        let is_open = result.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        !is_open || self.received.ends_with(b"\n") || self.last_heard.elapsed() >= SILENCE
    }
}
