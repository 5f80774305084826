//! The names by which the channels meet. OpenCode's own ids are unique across sessions.

use spanwatch_model::{Key, Role};

pub fn session(id: &str) -> Key {
    Key::new(Role::Session, id)
}

/// A subagent is a session.
pub fn subagent(session: &str) -> Key {
    Key::new(Role::Agent, session)
}

pub fn turn(message: &str) -> Key {
    Key::new(Role::Turn, message)
}

pub fn request(message: &str) -> Key {
    Key::new(Role::Request, message)
}

/// A call's id is the model's, and a later message can have it again.
pub fn call(message: &str, id: &str) -> Key {
    Key::new(Role::Tool, message).and(id)
}

/// For a permission request or a form.
pub fn wait(id: &str) -> Key {
    Key::new(Role::Wait, id)
}
