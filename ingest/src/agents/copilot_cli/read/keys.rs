//! The keys by which the events and the spans know the same thing.

use spanwatch_model::{Key, Role};

pub fn session(id: &str) -> Key {
    Key::new(Role::Session, id)
}

pub fn turn(interaction_id: &str) -> Key {
    Key::new(Role::Turn, interaction_id)
}

/// By the id of the provider's response.
pub fn response(id: &str) -> Key {
    Key::new(Role::Request, id)
}
