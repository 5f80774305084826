//! The viewer's Unix socket, and the lines of JSON that cross it.
//!
//! Nothing that a client sends can answer a prompt: answers only ever travel from the viewer to a hook.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::control::jump::Pane;

const SOCKET: &str = "viewer.sock";
const LOCK: &str = "viewer.lock";
const STATUS_PATIENCE: Duration = Duration::from_secs(1);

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
    stream.set_read_timeout(Some(STATUS_PATIENCE)).ok()?;
    send(&stream, &Request::Status).ok()?;
    receive(&mut BufReader::new(stream)).ok()
}

/// Whether a viewer exists, even one that is suspended. The system frees the lock however a viewer ends.
pub fn is_claimed() -> bool {
    let lock = folder().and_then(|folder| check_private(&folder).and_then(|()| File::open(folder.join(LOCK))));
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

pub fn connect() -> io::Result<UnixStream> {
    let folder = folder()?;
    check_private(&folder)?;
    UnixStream::connect(folder.join(SOCKET))
}

/// None while another viewer has the socket.
pub fn claim() -> io::Result<Option<Claim>> {
    let folder = private_folder()?;
    let lock = File::create(folder.join(LOCK))?;
    // A hook takes the lock for an instant, to see whether anyone else has it.
    let again = |_| {
        std::thread::sleep(Duration::from_millis(20));
        lock.try_lock()
    };
    match lock.try_lock().or_else(again) {
        Err(fs::TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    // With the lock in hand, a socket that is there belongs to a viewer that has gone.
    fs::remove_file(folder.join(SOCKET)).ok();
    Ok(Some(Claim { listener: UnixListener::bind(folder.join(SOCKET))?, _lock: lock }))
}

/// Makes the socket's folder, which only this user can enter.
pub fn private_folder() -> io::Result<PathBuf> {
    let folder = folder()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    check_private(&folder).map(|()| folder)
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(reader: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// `$XDG_RUNTIME_DIR/spanwatch`, or else `~/.local/state/spanwatch`.
pub(super) fn folder() -> io::Result<PathBuf> {
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = runtime.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    base.map(|base| base.join("spanwatch")).ok_or_else(|| io::Error::other("there is no home folder"))
}

/// Whoever can enter the folder can read every call and approve any of them.
fn check_private(folder: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(io::Error::other(format!("{} must be a folder of your own with mode 700", folder.display())))
}
