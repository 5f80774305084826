//! Lists the sessions in the agents' folders from their first lines alone.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use spanwatch_model::{Archived, Time, World};

use super::source::{Mode, Source};
use super::stamp::Stamp;
use super::walk::walk;
use crate::api::{Inlet, Places, Registry, collect_batch};
use crate::storage::Bodies;

/// Calls `found` for each session, newest first, until it breaks.
pub fn list_archived(
    registry: &'static Registry,
    places: &Places,
    found: &mut dyn FnMut(Archived) -> ControlFlow<()>,
) {
    let mut files: Vec<(Time, PathBuf)> = Vec::new();
    for home in registry.homes(places).into_iter().filter(|home| !home.whole) {
        for entry in walk(&home.folder, |_| false).flatten() {
            if entry.file_type().is_file()
                && (home.holds)(entry.path())
                && let Ok(metadata) = entry.metadata()
            {
                files.push((Stamp::of(&metadata).modified, entry.into_path()));
            }
        }
    }
    files.sort_unstable_by(|a, b| b.cmp(a));
    for (modified, path) in files {
        for session in describe(registry, path, modified) {
            if found(session).is_break() {
                return;
            }
        }
    }
}

/// Nothing for a file in which nobody asks anything, such as a subagent's.
fn describe(registry: &'static Registry, path: PathBuf, modified: Time) -> Vec<Archived> {
    let read_start = |inlet: &Inlet| Source::new(path.clone(), Mode::Once).step(inlet).map(drop);
    let bodies = Arc::new(Bodies::new(None, None));
    let mut world = World::default();
    match collect_batch(registry, bodies, |_| true, read_start) {
        Ok(batch) => world.add(batch, None),
        Err(error) => log::debug!("cannot read {}: {error}", path.display()),
    }
    let sessions = world.sessions(Time::MAX);
    let described =
        sessions.iter().filter(|session| session.totals.user_prompts > 0).map(|session| Archived {
            path: path.clone(),
            session: session.key(),
            agent: session.about.agent.get().unwrap_or_default().to_owned(),
            title: session.title().unwrap_or_default().to_owned(),
            cwd: session.about.cwd.get().map(str::to_owned),
            modified,
        });
    described.collect()
}
