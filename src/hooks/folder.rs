//! The private folder in which one user's processes meet, and the locks in it. The system frees a
//! lock however its process ends.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A brief lock is held for longer only by a process that has been stopped.
const LONGEST_BRIEF_LOCK: Duration = Duration::from_secs(1);

/// Makes the folder, which only this user can enter.
pub fn private_folder() -> io::Result<PathBuf> {
    let folder = folder()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    check_private(&folder)?;
    Ok(folder)
}

/// The folder, if it has been made and is still private.
pub(super) fn existing_folder() -> io::Result<PathBuf> {
    let folder = folder()?;
    check_private(&folder)?;
    Ok(folder)
}

/// Opens a lock's file, and does not take it. These files are never removed, since two processes
/// could then lock different files of one name.
pub fn open_lock(name: &str) -> io::Result<File> {
    let path = private_folder()?.join(name);
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Returns false if another process has the lock.
pub fn try_lock(lock: &File) -> io::Result<bool> {
    match lock.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Takes a lock that nobody keeps for more than an instant.
pub fn lock_briefly(name: &str) -> io::Result<File> {
    let lock = open_lock(name)?;
    let started = Instant::now();
    while !try_lock(&lock)? {
        if started.elapsed() > LONGEST_BRIEF_LOCK {
            return Err(io::Error::other(format!("a spanwatch that is stopped holds {name}")));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(lock)
}

/// It depends on the home alone. The XDG variables differ between a desktop, SSH, tmux, cron and an
/// editor, and an agent that looked elsewhere would pass every breakpoint.
fn folder() -> io::Result<PathBuf> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("there is no home folder"))?;
    Ok(home.join(".local/state/spanwatch/hooks"))
}

/// Whoever can enter the folder can read every call and approve any of them.
pub(super) fn check_private(folder: &Path) -> io::Result<()> {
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
