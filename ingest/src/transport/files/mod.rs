//! Files and folders: read once, or followed as they grow.

mod archive;
mod confined;
mod followed;
mod follower;
mod once;
mod plain;
mod results;
mod roots;
mod skipped;
mod source;
mod stamp;
mod walk;
mod watcher;

pub use archive::list_archived;
pub(crate) use confined::{Confined, Saved, head, name_of};
pub use follower::Follower;
pub use once::{check_path, read_alone, read_document, read_paths};
pub use results::ResultsFolders;

pub use super::error::OpenError;
