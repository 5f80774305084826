//! The viewer's Unix socket, and the lines of JSON that cross it.
//!
//! Nothing that a client sends can answer a prompt: answers only ever travel from the viewer to a
//! hook.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};

use super::pane::Pane;

const SOCKET: &str = "viewer.sock";
const LOCK: &str = "viewer.lock";
const STATUS_TIMEOUT: Duration = Duration::from_secs(1);
/// Connecting and writing wait only when the socket's buffers are full and the viewer does not
/// read.
const WRITE_TIMEOUT: Duration = Duration::from_millis(250);

/// A client's first line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    Hook(Arrival),
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub record: String,
    pub pane: Option<Pane>,
    /// The agent is run by a script, and has no terminal to ask in.
    pub is_scripted: bool,
}

/// What the viewer says to a hook that awaits an answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Hold,
    Print(String),
}

/// What a running viewer says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub pid: u32,
    /// Where it takes OTLP. Empty if it could have no port.
    pub otlp: Vec<SocketAddr>,
}

/// The listening end. Only one viewer has it at a time.
pub struct Claim {
    pub listener: UnixListener,
    _lock: File,
}

/// None if no viewer runs, or if it does not reply within a second.
pub fn running_viewer() -> Option<Status> {
    let stream = connect().ok()?;
    stream.set_read_timeout(Some(STATUS_TIMEOUT)).ok()?;
    send(&stream, &Request::Status).ok()?;
    receive(&mut BufReader::new(stream)).ok()
}

/// Whether a viewer exists, even one that is suspended. The system frees the lock however a viewer
/// ends.
pub fn is_claimed() -> bool {
    let lock = existing_folder().and_then(|folder| File::open(folder.join(LOCK)));
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

pub fn connect() -> io::Result<UnixStream> {
    let mut path = existing_folder()?.join(SOCKET);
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

/// None while another viewer has the socket.
pub fn claim() -> io::Result<Option<Claim>> {
    let folder = private_folder()?;
    let lock = File::create(folder.join(LOCK))?;
    // A hook takes the lock for an instant, to see whether anyone else has it.
    if lock.try_lock().is_err() {
        std::thread::sleep(Duration::from_millis(20));
        match lock.try_lock() {
            Ok(()) => {}
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            Err(fs::TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(Some(Claim { listener: listen(&folder.join(SOCKET))?, _lock: lock }))
}

/// A socket's path has room for about 100 bytes. If this one is longer, it becomes a link to a
/// socket under `/tmp`.
fn listen(path: &Path) -> io::Result<UnixListener> {
    // With the lock in hand, a socket that is there belongs to a viewer that has gone.
    if let Ok(target) = fs::read_link(path)
        && let Some(folder) = target.parent()
        && check_private(folder).is_ok()
    {
        fs::remove_file(folder.join(SOCKET)).ok();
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
    let listener = UnixListener::bind(folder.path().join(SOCKET))?;
    symlink(folder.keep().join(SOCKET), path)?;
    Ok(listener)
}

/// Makes the socket's folder, which only this user can enter.
pub fn private_folder() -> io::Result<PathBuf> {
    let folder = folder()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    check_private(&folder)?;
    Ok(folder)
}

/// The socket's folder, if a viewer has made it and it is still private.
pub(super) fn existing_folder() -> io::Result<PathBuf> {
    let folder = folder()?;
    check_private(&folder)?;
    Ok(folder)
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

/// It depends on the home alone. The XDG variables differ between a desktop, SSH, tmux, cron and an
/// editor, and an agent that looked elsewhere would pass every breakpoint.
fn folder() -> io::Result<PathBuf> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("there is no home folder"))?;
    Ok(home.join(".local/state/spanwatch/hooks"))
}

/// Whoever can enter the folder can read every call and approve any of them.
fn check_private(folder: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir()
        && found.uid() == rustix::process::geteuid().as_raw()
        && found.mode() & 0o077 == 0
    {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{} must be a folder of your own with mode 700",
        folder.display()
    )))
}
