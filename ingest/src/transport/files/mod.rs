//! Files and folders: read once, or followed as they grow.

mod confined;
mod dormant;
mod followed;
mod follower;
mod listing;
mod once;
mod plain;
mod results;
mod roots;
mod series;
mod skipped;
mod source;
mod stamp;
mod walk;
mod watcher;

pub(crate) use confined::{Confined, Saved, head, name_of};
pub use followed::Backlog;
pub use follower::Follower;
pub use listing::{Version, is_read_file_by_file, list_files};
pub use once::{
    FileRead, Order, check_path, in_parallel, read_alone, read_counted, read_document, read_files,
    read_in_series, read_paths,
};
pub use results::ResultsFolders;

pub use super::error::OpenError;
