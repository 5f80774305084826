//! The names by which a tape and spans meet.

use spanwatch_model::{Key, Role};

pub const AGENT: &str = "bub";

pub fn tape_key(name: &str) -> Key {
    Key::new(Role::Session, name)
}

pub fn request_key(run: &str) -> Key {
    Key::new(Role::Request, run)
}
