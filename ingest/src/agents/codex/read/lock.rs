//! `thread-writer-locks/<thread id>.lock`: an empty file that Codex locks while it has the thread
//! open. It is removed on exit, and left behind unlocked by a kill.
//!
//! It is never locked here, not even for a moment, since Codex would then refuse to open the thread.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use spanwatch_model::{Activity, Channel, Counted, Dialect, Key, Presence, Role, Time};

use super::home;
use super::nodes::session_key;
use crate::api::process::{Identity, Life};
use crate::api::{Change, Document, Origin, Sink, is_plain_name, now};

static DIALECT: Dialect = Dialect {
    name: "Codex thread lock",
    channel: Channel::Status,
    counts: Counted::empty(),
    expects: &[],
};

const FOLDER: &str = "thread-writer-locks";
/// Codex creates the file first, and locks it within this time.
const LOCKING: Duration = Duration::from_secs(1);
/// The pid namespace of processes that are in no container.
const HOST_NAMESPACE: &str = "pid:[4026531836]";
const NFS_MAGIC: i128 = 0x6969;
const MOST_LISTINGS: usize = 6;

struct Lock {
    path: PathBuf,
    session: Key,
    holder: Holder,
    /// The time of the last report. Each must be later than the one before.
    reported: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Process(i64),
    /// The file is new, and may be about to be locked.
    Expected,
    /// The system does not list locks, or may not list this one.
    Unknown,
    Nobody,
}

/// Whether the version that began a thread is known to take its lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Locking {
    Always,
    Unknown,
}

pub fn open_lock(origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    let path = origin.path.as_ref()?;
    if !head.is_empty() || !origin.folder()?.ends_with(FOLDER) {
        return None;
    }
    let thread = path.file_name()?.to_str()?.strip_suffix(".lock")?;
    if !is_plain_name(thread) {
        return None;
    }
    let session = session_key(thread);
    Some(Box::new(Lock { path: path.clone(), session, holder: Holder::Expected, reported: None }))
}

/// Follows a thread's lock, and ends a session that has none.
pub fn watch(thread: &str, locking: Locking, rollout: &Path, out: &mut Sink<'_>) {
    let Some(folder) = home::root_of(rollout).map(|root| root.join(FOLDER)) else { return };
    if !is_plain_name(thread) || !folder.is_dir() {
        return;
    }
    let lock = folder.join(format!("{thread}.lock"));
    // The time is taken first, so that a lock that is made meanwhile is later.
    if locking == Locking::Always
        && let Some(last_written) = modified(rollout)
        && lock.try_exists().is_ok_and(|exists| !exists)
    {
        let session = session_key(thread);
        out.presence(session, presence(session, Holder::Nobody, last_written));
    }
    out.follow(lock);
}

impl Document for Lock {
    fn read(&mut self, change: Change, out: &mut Sink<'_>) {
        let holder = match (change, self.holder) {
            (Change::Removed, _) => Holder::Nobody,
            // Listing the system's locks holds up everyone who takes one, so it is not polled.
            (Change::None, Holder::Process(pid)) if lives(pid) => return,
            _ => holder_of(&self.path),
        };
        if change == Change::None && holder == self.holder {
            return;
        }
        let since = if holder == Holder::Nobody { None } else { modified(&self.path) };
        let mut at = since.unwrap_or_else(now);
        if let Some(reported) = self.reported {
            at = at.max(reported + Duration::from_nanos(1));
        }
        self.holder = holder;
        self.reported = Some(at);
        out.presence(self.session, presence(self.session, holder, at));
    }

    fn needs_polling(&self) -> bool {
        matches!(self.holder, Holder::Process(_) | Holder::Expected)
    }
}

fn presence(session: Key, holder: Holder, at: Time) -> Presence {
    Presence {
        process: session.as_role(Role::Record),
        at,
        activity: if holder == Holder::Nobody { Activity::Gone } else { Activity::Unknown },
        started: Some(at),
        watched: matches!(holder, Holder::Process(_)),
        dialect: &DIALECT,
    }
}

fn holder_of(lock: &Path) -> Holder {
    let Ok(metadata) = lock.metadata() else { return Holder::Nobody };
    match listed_holder(metadata.ino()) {
        Ok(Some(pid)) => return Holder::Process(pid),
        Ok(None) => {}
        // Only Linux has the list.
        Err(_) => return Holder::Unknown,
    }
    if !is_every_holder_listed(lock, metadata.dev()) {
        return Holder::Unknown;
    }
    let is_new = modified(lock).is_some_and(|made| now().distance(made) < LOCKING);
    if is_new { Holder::Expected } else { Holder::Nobody }
}

/// The list shifts between two reads when any program takes a lock, so a line can be missed.
fn listed_holder(inode: u64) -> io::Result<Option<i64>> {
    let mut before = None;
    for _ in 0..MOST_LISTINGS {
        // With room to spare, each read takes a whole page of the list.
        let mut locks = String::with_capacity(1 << 16);
        File::open("/proc/locks")?.read_to_string(&mut locks)?;
        let holder = locks.lines().find_map(|line| pid_locking(inode, line));
        if holder.is_some() || before.as_ref() == Some(&locks) {
            return Ok(holder);
        }
        before = Some(locks);
    }
    Ok(None)
}

/// A line is `1: FLOCK  ADVISORY  WRITE <pid> <major>:<minor>:<inode> 0 EOF`. Its device is not
/// compared, since on btrfs and overlayfs it is not the one that the file reports.
fn pid_locking(inode: u64, line: &str) -> Option<i64> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [_, "FLOCK", _, "WRITE", pid, file, ..] = fields[..] else { return None };
    if file.rsplit(':').next()?.parse() != Ok(inode) {
        return None;
    }
    pid.parse().ok()
}

/// The list leaves out other machines, and inside a container whoever is outside it. Those can
/// reach only a folder that is mounted.
fn is_every_holder_listed(lock: &Path, device: u64) -> bool {
    if rustix::fs::statfs(lock).is_ok_and(|system| i128::from(system.f_type) == NFS_MAGIC) {
        return false;
    }
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    namespace.as_os_str() == HOST_NAMESPACE
        || std::fs::metadata("/").is_ok_and(|root| root.dev() == device)
}

fn lives(pid: i64) -> bool {
    Identity { pid, ..Identity::default() }.life() != Life::Dead
}

fn modified(path: &Path) -> Option<Time> {
    Some(path.metadata().ok()?.modified().ok()?.into())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_found_while_others_come_and_go() {
        let held = tempfile::tempfile().unwrap();
        held.lock().unwrap();
        let inode = held.metadata().unwrap().ino();
        let looker = std::thread::spawn(move || {
            (0..200).filter(|_| listed_holder(inode).unwrap().is_none()).count()
        });
        let others: Vec<File> = (0..20).map(|_| tempfile::tempfile().unwrap()).collect();
        while !looker.is_finished() {
            for other in &others {
                other.lock().unwrap();
            }
            for other in &others {
                other.unlock().unwrap();
            }
        }
        assert_eq!(looker.join().unwrap(), 0);
    }
}
