//! OpenCode's channels. All but the spans have its ids for messages, which is how they are joined.

mod call;
mod conversation;
mod database;
mod events;
pub mod keys;
mod shell_report;
mod step;
mod stream;
mod telemetry;

pub use database::DATABASE;
pub use events::{EVENTS, STATUS_EVENT, is_read};
pub use stream::STREAM;
pub use telemetry::telemetry;
