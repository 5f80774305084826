//! Lists the sessions in the agents' folders from their first lines alone.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use spanwatch_model::{Archived, Batch, Time, World};

use super::source::{Source, Stamp};
use super::walk;
use crate::api::{Delivery, Inlet, Places, Registry};
use crate::storage::Bodies;
use crate::storage::bodies::lock;

/// Calls `found` for each session, newest first, until it breaks.
pub fn list_archived(
    registry: &'static Registry,
    places: &Places,
    found: &mut dyn FnMut(Archived) -> ControlFlow<()>,
) {
    let mut files: Vec<(Time, PathBuf)> = Vec::new();
    for home in registry.homes(places).into_iter().filter(|home| !home.whole) {
        let entries = walk(&home.folder, |_| false)
            .flatten()
            .filter(|entry| entry.file_type().is_file() && (home.holds)(entry.path()));
        files.extend(entries.filter_map(|entry| {
            Some((Stamp::of(&entry.metadata().ok()?).modified, entry.into_path()))
        }));
    }
    files.sort_unstable_by(|a, b| b.cmp(a));
    let _ = files
        .into_iter()
        .flat_map(|(modified, path)| describe(registry, path, modified))
        .try_for_each(found);
}

/// Nothing for a file in which nobody asks anything, such as a subagent's.
fn describe(registry: &'static Registry, path: PathBuf, modified: Time) -> Vec<Archived> {
    let batch = Arc::new(Mutex::new(Batch::new()));
    let collected = batch.clone();
    let deliver =
        Arc::new(move |delivery: Delivery| lock(&collected).extend(delivery.into_batch()));
    let inlet = Inlet { registry, bodies: Arc::new(Bodies::new(None, None)), deliver };
    Source::new(path.clone(), false, false).step(&inlet).ok();

    let mut world = World::default();
    world.add(std::mem::take(&mut lock(&batch)), None);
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
