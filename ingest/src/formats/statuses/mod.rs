//! What agents' status files showed, which they themselves overwrite.
//!
//! A status is written down only once the next has replaced it. So a record is about the past
//! alone, and whether a process lives or waits now is always read from its own file.

mod log;
mod record;

pub use self::log::StatusLog;
pub(super) use self::record::STATUSES;
