//! What `stat` says about a file, which is the truth where change events are only hints.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use spanwatch_model::Time;

use crate::transport::sqlite;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    pub len: u64,
    pub modified: Time,
    /// None where the file system does not know.
    pub born: Option<Time>,
    /// The length of a database's write-ahead log.
    logged: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        Stamp {
            device: metadata.dev(),
            inode: metadata.ino(),
            len: metadata.len(),
            modified: metadata.modified().map_or(Time::MIN, Time::from),
            born: metadata.created().ok().map(Time::from),
            logged: 0,
        }
    }

    /// Counts a write to a database's log as a write to the database.
    pub fn with_log(self, path: &Path) -> Stamp {
        let Some(log) = sqlite::log_of(path).and_then(|log| log.metadata().ok()) else {
            return self;
        };
        Stamp { modified: self.modified.max(Stamp::of(&log).modified), logged: log.len(), ..self }
    }

    /// A deleted file's inode can pass to a new one, so this alone is no proof.
    pub fn has_inode_of(self, other: Stamp) -> bool {
        self.device == other.device && self.inode == other.inode
    }

    /// The file in the folder of `path`, but of another name, that has this inode.
    pub fn find_beside(self, path: &Path) -> Option<(PathBuf, Stamp)> {
        files_beside(path).into_iter().find(|(_, stamp)| stamp.has_inode_of(self))
    }
}

/// What else is in the folder of `path`.
pub fn files_beside(path: &Path) -> Vec<(PathBuf, Stamp)> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let Ok(entries) = folder.unwrap_or(Path::new(".")).read_dir() else { return Vec::new() };
    let mut files = Vec::new();
    for entry in entries.flatten() {
        if path.file_name() != Some(&entry.file_name())
            && let Ok(metadata) = entry.metadata()
        {
            files.push((entry.path(), Stamp::of(&metadata)));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_shows_through_a_link_to_its_database() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link.db");
        std::fs::write(folder.path().join("state.db"), "pages").unwrap();
        std::os::unix::fs::symlink("state.db", &link).unwrap();
        let look = || Stamp::of(&link.metadata().unwrap()).with_log(&link);
        let before = look();
        std::fs::write(folder.path().join("state.db-wal"), "a commit").unwrap();
        assert_ne!(look(), before);
    }
}
