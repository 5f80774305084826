//! Reads sessions for the commands that print and exit.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use spanwatch_ingest::storage::Bodies;
use spanwatch_store::Engine;

use crate::config::Config;
use crate::registry::registry;

/// Reads `paths` to their end, or the agents' folders if there are none.
pub fn load(paths: &[PathBuf], bodies: Bodies) -> Result<Arc<Engine>> {
    load_into(Engine::new(registry(), bodies), paths)
}

/// [`load`], for an engine that has been set up.
pub fn load_into(engine: Arc<Engine>, paths: &[PathBuf]) -> Result<Arc<Engine>> {
    engine.read(paths, &Config::load()?.prices)?;
    Ok(engine)
}
