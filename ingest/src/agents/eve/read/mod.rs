//! eve: session streams of versions 16 to 27, and the dev server's trace files. They share these
//! keys:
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
mod spans;
mod stream;
mod wire;

use spanwatch_model::{Key, Role};

pub use spans::spans;
pub use stream::STREAM;
pub use wire::{Child, Greeting, Line};

use crate::api::{Home, Places};

pub const AGENT: &str = "eve";

/// eve keeps its traces in the app's folder, a file for each span.
pub fn homes(places: &Places) -> Vec<Home> {
    let state = places.cwd.as_ref().map(|cwd| cwd.join(".eve")).filter(|state| state.is_dir());
    let holds =
        |path: &std::path::Path| path.extension().is_some_and(|extension| extension == "json");
    state
        .map(|state| Home { folder: state.join("traces"), local: None, holds, whole: true })
        .into_iter()
        .collect()
}

fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}
