//! Reads sessions for the commands that print and exit.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use spanwatch_ingest::storage::Bodies;
use spanwatch_store::{Collection, Engine};

use crate::config::Config;
use crate::output;
use crate::progress::ProgressBar;
use crate::registry::registry;

/// Reads `paths` to their end. Every tree stays in memory.
pub fn load(paths: &[PathBuf], bodies: Bodies) -> Result<Arc<Engine>> {
    let engine = Engine::new(registry(), bodies);
    engine.read(paths, &Config::load()?.open_store())?;
    Ok(engine)
}

/// The same sessions, for a command that needs their trees one at a time or not at all.
pub fn collect(paths: &[PathBuf]) -> Result<Collection> {
    let bar = ProgressBar::new("Reading sessions");
    let collection = Collection::open(paths, &Config::load()?.open_store(), &|it| bar.show(it))?;
    drop(bar);
    for notice in &collection.intake.notices {
        output::warn(&notice.text);
    }
    Ok(collection)
}
