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
mod lines;
mod nodes;
mod prompts;
mod spans;
mod stream;
mod wire;

use std::path::Path;

pub use lines::STREAM;
pub use nodes::AGENT;
pub use spans::spans;
pub use wire::{Child, Greeting, Line};

use crate::api::{Home, Places};

/// eve keeps its traces in the app's folder, a file for each span.
pub fn homes(places: &Places) -> Vec<Home> {
    let Some(state) = places.cwd.as_ref().map(|cwd| cwd.join(".eve")) else { return Vec::new() };
    if !state.is_dir() {
        return Vec::new();
    }
    let holds = |path: &Path| path.extension().is_some_and(|extension| extension == "json");
    vec![Home { folder: state.join("traces"), local: None, holds, whole: true }]
}
