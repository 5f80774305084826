//! Opens the routes by which this viewer can answer agents.

use std::sync::Arc;

use anyhow::{Result, bail};
use spanwatch_ingest::agents::codex::route::daemon::Daemon;
use spanwatch_ingest::agents::eve::route::Attachment;
use spanwatch_ingest::api::{Inlet, Places};
use spanwatch_store::Engine;

use super::sources::Sources;
use crate::control::{Attached, Desk, daemon};
use crate::hooks::server;
use crate::hooks::socket::Status;

/// A viewer of saved runs takes no hooks, so that they stay with the one that watches. The routes
/// that are returned have to be shown each snapshot.
pub fn open(
    sources: &Sources,
    desk: &Arc<Desk>,
    engine: &Arc<Engine>,
    inlet: Inlet,
) -> Result<Vec<Attached>> {
    let has_breakpoints = !desk.control().breakpoints.is_empty();
    if sources.receiver.is_some() || has_breakpoints {
        let otlp =
            sources.receiver.iter().flat_map(|receiver| receiver.listening.clone()).collect();
        match server::start(Status { pid: std::process::id(), otlp }, desk.clone(), inlet.clone()) {
            Err(cause) if has_breakpoints => {
                bail!("breakpoints need the agents' hooks, but {cause}.")
            }
            // A port that is taken has the same cause, and its notice says what to do.
            Err(_)
                if sources
                    .receiver
                    .as_ref()
                    .is_some_and(|receiver| receiver.listening.is_empty()) => {}
            Err(cause) => inlet.notify(format!("This viewer gets no hooks: {cause}.")),
            Ok(()) => {}
        }
    }
    if let Some(path) = Daemon::path(&Places::of_this_process()).filter(|_| sources.follows_homes) {
        daemon::start(path, desk.clone(), inlet.clone());
    }
    let route = |session: &Attachment| {
        Attached::new(session.answerer(), desk.clone(), engine.clone(), inlet.clone())
    };
    Ok(sources.attachments.iter().map(route).collect())
}
