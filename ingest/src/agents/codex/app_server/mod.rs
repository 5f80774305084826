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
pub use self::reader::APP_SERVER;
pub use self::request::Request;
