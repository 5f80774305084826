//! eve: session streams of versions 16 to 27, and the dev server's trace files. They share these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | session | its id, and the trace of each turn |
//! | turn | its root span; without tracing, the stream and the turn id |
//! | subagent | the id of the call that started it, and its span |
//! | call, wait | the call id; the interaction id |
//!
//! A stream does not hold its own session's id, so the transport puts a [`Greeting`] before it.

mod events;
mod facts;
mod prompts;
mod stream;
mod wire;

use spanwatch_model::{Key, Role};

pub use stream::STREAM;
pub use wire::{Child, Greeting, Line};

const AGENT: &str = "eve";

fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}
