//! A file that `run` writes for the agent that it starts.
//!
//! The agent takes this process's place and its id, so nobody is left to remove the file. It is
//! named after that id, and the next run removes it if the process is gone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::hooks::folder::private_folder;
use crate::setup::file::write_atomically;

/// The path is `prefix`, the process id and `suffix`, in the private folder.
pub fn write(prefix: &str, suffix: &str, text: &str) -> io::Result<PathBuf> {
    let folder = private_folder()?;
    for entry in folder.read_dir()?.flatten() {
        let path = entry.path();
        if let Some(owner) = owner(&path, prefix)
            && test_kill_process(owner) == Err(Errno::SRCH)
            && let Err(error) = remove(&path)
        {
            log::debug!("cannot remove {}: {error}", path.display());
        }
    }
    let path = folder.join(format!("{prefix}{}{suffix}", std::process::id()));
    write_atomically(&path, text)?;
    Ok(path)
}

/// This one is not removed, and the next run writes over it.
pub fn write_lasting(name: &str, text: &str) -> io::Result<PathBuf> {
    let path = private_folder()?.join(name);
    write_atomically(&path, text)?;
    Ok(path)
}

fn owner(path: &Path, prefix: &str) -> Option<Pid> {
    let id = path.file_stem()?.to_str()?.strip_prefix(prefix)?;
    Pid::from_raw(id.parse().ok()?)
}

fn remove(path: &Path) -> io::Result<()> {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
