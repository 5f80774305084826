//! The records that `spanwatch hook` makes, for any agent with a
//! [`HookProtocol`](crate::api::hooks::HookProtocol).
//!
//! A record is `{"at_unix_ms", "payload"}`, where the payload is what the agent gave the hook.
//! `spanwatch hook` adds an `id`, the `agent` if it was given one, and `stopped` when a breakpoint
//! holds the call. What became of a held hook follows as
//! `{"at_unix_ms", "settles": id, "outcome", "session", "was_stopped"}`, with the `input` if the
//! user changed it. `{"at_unix_ms", "exited": session}` says that a session's process has gone.

mod context;
pub(crate) mod convention;
mod dialogs;
mod envelope;
mod next_call;
mod open_calls;
mod progress;
mod reader;
mod record;
mod reply;
#[cfg(test)]
mod tests;

pub use envelope::{Envelope, exit_record};
pub use next_call::NextCall;
pub use reader::HOOKS;
pub use record::{HookRecord, RecordError};
pub(crate) use reply::json_object;
