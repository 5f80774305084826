//! The Unix sockets that hooks reach, each with a lock that says whether its process lives.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::{Domain, SockAddr, Socket, Type};

use super::folder::{check_private, existing_folder, open_lock};
use super::messages::{Request, Status};

const LINKED_SOCKET: &str = "viewer.sock";
const QUERY_TIMEOUT: Duration = Duration::from_secs(1);
/// Connecting and writing wait only when the socket's buffers are full and nobody reads.
const WRITE_TIMEOUT: Duration = Duration::from_millis(250);

/// A socket and its lock. One process at a time has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    /// The keeper takes the hooks' records into the journal, and holds no prompt.
    Keeper,
    /// Each viewer has a slot, where it holds prompts. They are numbered from 1.
    Slot(u32),
}

/// Tells a socket from those that its endpoint had before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SocketId {
    inode: u64,
    made: (i64, i64),
}

impl Endpoint {
    /// Those whose viewers exist, even if they are suspended. Lowest first.
    pub fn live_slots() -> Vec<Endpoint> {
        let Ok(folder) = existing_folder() else { return Vec::new() };
        let mut live = Vec::new();
        for slot in (1..).map(Endpoint::Slot) {
            let Ok(lock) = File::open(folder.join(slot.file("lock"))) else { break };
            if is_held(&lock) {
                live.push(slot);
            }
        }
        live
    }

    /// Tells every viewer that they have changed, except the one that changed them.
    pub fn tell_of_breakpoints(editor: Option<Endpoint>) {
        for slot in Endpoint::live_slots() {
            if Some(slot) != editor
                && let Err(error) = slot.tell(&Request::BreakpointsChanged)
            {
                log::debug!("cannot tell a viewer of the breakpoints: {error}");
            }
        }
    }

    pub fn is_live(self) -> bool {
        let lock = existing_folder().and_then(|folder| File::open(folder.join(self.file("lock"))));
        lock.is_ok_and(|lock| is_held(&lock))
    }

    pub fn open_lock(self) -> io::Result<File> {
        open_lock(&self.file("lock"))
    }

    /// Only for the process that has the lock.
    pub fn listen(self) -> io::Result<UnixListener> {
        listen(&existing_folder()?.join(self.file("sock")))
    }

    pub fn connect(self) -> io::Result<UnixStream> {
        let mut path = existing_folder()?.join(self.file("sock"));
        if let Ok(target) = fs::read_link(&path) {
            check_private(target.parent().unwrap_or(&target))?;
            path = target;
        }
        // The standard library cannot set a timeout before it connects, and Linux waits while the
        // backlog is full.
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        socket.connect(&SockAddr::unix(path)?)?;
        Ok(std::os::fd::OwnedFd::from(socket).into())
    }

    pub fn socket_id(self) -> io::Result<SocketId> {
        let found = fs::symlink_metadata(existing_folder()?.join(self.file("sock")))?;
        Ok(SocketId { inode: found.ino(), made: (found.mtime(), found.mtime_nsec()) })
    }

    /// Sends a request that has no reply.
    pub fn tell(self, request: &Request) -> io::Result<()> {
        send(&self.connect()?, request)
    }

    /// None if nobody replies within a second.
    pub fn query<T: DeserializeOwned>(self, request: &Request) -> Option<T> {
        let stream = self.connect().ok()?;
        stream.set_read_timeout(Some(QUERY_TIMEOUT)).ok()?;
        send(&stream, request).ok()?;
        receive(&mut BufReader::new(stream)).ok()
    }

    pub fn status(self) -> Option<Status> {
        self.query(&Request::Status)
    }

    fn file(self, extension: &str) -> String {
        match self {
            Endpoint::Keeper => format!("viewer.{extension}"),
            Endpoint::Slot(number) => format!("{number}.{extension}"),
        }
    }
}

/// None if no viewer runs, or if none replies. A recorder is no viewer.
pub fn running_viewer() -> Option<Status> {
    Endpoint::live_slots().into_iter().find_map(Endpoint::status)
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    // A blocking write is short only when its timeout has passed, and trying again would wait as
    // long once more.
    if stream.write(&line)? < line.len() {
        return Err(io::ErrorKind::TimedOut.into());
    }
    Ok(())
}

pub fn receive<T: DeserializeOwned>(reader: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

fn is_held(lock: &File) -> bool {
    matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock))
}

/// A socket's path has room for about 100 bytes. If this one is longer, it becomes a link to a
/// socket under `/tmp`.
fn listen(path: &Path) -> io::Result<UnixListener> {
    // With the lock in hand, a socket that is there belongs to a process that has gone.
    if let Ok(target) = fs::read_link(path)
        && let Some(folder) = target.parent()
        && check_private(folder).is_ok()
    {
        fs::remove_file(&target).ok();
        fs::remove_dir(folder).ok();
    }
    fs::remove_file(path).ok();
    if SockAddr::unix(path).is_ok() {
        return UnixListener::bind(path);
    }
    // `TMPDIR` can be as long as the home.
    let private = PermissionsExt::from_mode(0o700);
    let folder =
        tempfile::Builder::new().prefix("spanwatch-").permissions(private).tempdir_in("/tmp")?;
    let listener = UnixListener::bind(folder.path().join(LINKED_SOCKET))?;
    symlink(folder.keep().join(LINKED_SOCKET), path)?;
    Ok(listener)
}
