//! What Codex's daemon tells a second client: requests for approval, questions, and the calls that
//! they are about.
//!
//! A record is `{"at_unix_ms", "direction", "message"}`, and the message is JSON-RPC.

mod elicitation;
mod form;
mod item;
mod reader;
mod request;
mod unanswerable;

pub use self::item::{CALL_ITEMS, patch};
pub use self::reader::{APP_SERVER, has_asked, missed_answer};
pub use self::request::Request;

/// The daemon makes a client's name the `originator` and part of the `User-Agent` of every
/// session's requests to the model provider, unless the name is in its
/// `NON_ORIGINATING_CLIENT_NAMES`, as this one is. The title says who we are.
pub const CLIENT_NAME: &str = "codex_app_server_daemon";
