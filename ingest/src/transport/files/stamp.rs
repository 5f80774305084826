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
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        for entry in folder.unwrap_or(Path::new(".")).read_dir().ok()?.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let stamp = Stamp::of(&metadata);
            if stamp.has_inode_of(self) && path.file_name() != Some(&entry.file_name()) {
                return Some((entry.path(), stamp));
            }
        }
        None
    }
}
