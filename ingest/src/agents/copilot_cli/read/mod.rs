//! Copilot CLI's records as facts.

pub(super) mod answers;
mod events;
mod folder;
mod keys;
mod remedies;
pub(super) mod shell_output;
mod spans;

pub use events::{EVENTS_FILE, STREAM};
pub use folder::{open_lock, open_workspace};
pub use spans::spans;
