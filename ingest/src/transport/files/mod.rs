//! Files and folders: read once, or followed as they grow.

mod archive;
mod confined;
mod follower;
mod once;
mod plain;
mod results;
mod source;
mod watcher;

use std::io;
use std::path::Path;

pub use archive::list_archived;
pub(crate) use confined::{Confined, Saved, head, name_of};
pub use follower::Follower;
pub use once::read_alone;
pub use once::{check_path, read_paths};
pub use source::read_document;

use crate::transport::decoder::Decoder;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read {name}")]
    Unreadable { name: String, source: io::Error },
    #[error("{name} is {what}")]
    Unknown { name: String, what: String },
}

impl OpenError {
    fn unreadable(path: &Path, source: io::Error) -> OpenError {
        OpenError::Unreadable { name: path.display().to_string(), source }
    }

    pub(crate) fn unknown(name: &str, decoder: &Decoder) -> OpenError {
        OpenError::Unknown {
            name: name.to_owned(),
            what: decoder.refusal().unwrap_or(UNKNOWN_FORMAT).to_owned(),
        }
    }
}

const UNKNOWN_FORMAT: &str = "not in a format that spanwatch knows";

/// Every file and folder under `root`, hidden ones too. Links are followed; a loop is an error like
/// any other. Whatever `claim` takes is left out, with all that is under it.
fn walk(
    root: &Path,
    mut claim: impl FnMut(&Path) -> bool,
) -> impl Iterator<Item = walkdir::Result<walkdir::DirEntry>> {
    let is_foreign = |entry: &walkdir::DirEntry| {
        entry.file_name() == ".git" || entry.file_name() == "node_modules"
    };
    let is_wanted = move |entry: &walkdir::DirEntry| {
        (entry.depth() == 0 || !is_foreign(entry)) && !claim(entry.path())
    };
    walkdir::WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_wanted)
}
