//! The names by which a transcript, its trajectory and spans meet.

use spanwatch_model::{Key, Role};

pub const AGENT: &str = "openclaw";

pub fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

/// What a transcript and a span both know of a reply.
pub fn reply_mark(model: &str, output_tokens: u64) -> Key {
    Key::new(Role::Request, model).and(output_tokens.to_le_bytes())
}
