//! Change events. They only mean "look now": polling finds whatever they miss.

use std::path::{Path, PathBuf};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _, WatcherKind};
use rustc_hash::FxHashSet;

use crate::api::Inlet;

pub struct Watcher {
    inner: Option<RecommendedWatcher>,
    reach: Reach,
    watched: FxHashSet<PathBuf>,
    /// Ours, or the system's if that turns out to be lower.
    limit: usize,
}

pub enum Event {
    Changed(Vec<PathBuf>),
    /// Events were lost, so anything may have changed.
    Missed,
}

/// What one of the system's watches covers.
enum Reach {
    /// Linux: one folder. Watching a tree would walk it and spend a watch on every folder of every
    /// old session.
    Folder,
    /// macOS: a whole tree, whatever is asked for. One on the user's home would wake us for all
    /// that any program does.
    Tree { home: Option<PathBuf> },
}

impl Watcher {
    /// `report` is called on a thread of the watcher's.
    pub fn new(
        report: impl Fn(Event) + Send + 'static,
        home: Option<PathBuf>,
        inlet: &Inlet,
    ) -> Watcher {
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => report(Event::Changed(event.paths)),
            _ => report(Event::Missed),
        };
        // By default our own reads are events too, which would be a loop.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let inner = match RecommendedWatcher::new(handler, config) {
            Ok(inner) => Some(inner),
            Err(error) => {
                inlet.notify(polling_only(&error));
                None
            }
        };
        let reach = match RecommendedWatcher::kind() {
            WatcherKind::Fsevent => Reach::Tree { home },
            _ => Reach::Folder,
        };
        Watcher { inner, limit: reach.most_watches(), reach, watched: FxHashSet::default() }
    }

    /// Covers `folders`, which lie in or just above `roots`. Returns the paths whose watch is new.
    pub fn watch(
        &mut self,
        folders: Vec<PathBuf>,
        roots: Vec<PathBuf>,
        inlet: &Inlet,
    ) -> Vec<PathBuf> {
        let mut added = Vec::new();
        let Some(inner) = &mut self.inner else { return added };
        for path in self.reach.paths_to_watch(folders, roots) {
            if self.watched.len() >= self.limit || self.watched.contains(&path) {
                continue;
            }
            match inner.watch(&path, self.reach.mode()) {
                Ok(()) => {
                    self.watched.insert(path.clone());
                    added.push(path);
                }
                // The watches that exist go on working.
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    inlet.notify(polling_only(&error));
                    self.limit = self.watched.len();
                }
                // Most often it has gone since the scan.
                Err(error) => log::debug!("cannot watch {}: {error}", path.display()),
            }
        }
        added
    }

    /// A folder that was removed or replaced has lost its watch.
    pub fn forget(&mut self, folder: &Path) {
        self.watched.remove(folder);
    }
}

impl Reach {
    fn paths_to_watch(&self, folders: Vec<PathBuf>, mut roots: Vec<PathBuf>) -> Vec<PathBuf> {
        let Reach::Tree { home } = self else { return folders };
        if let Some(home) = home {
            roots.retain(|root| !home.starts_with(root));
        }
        roots
    }

    fn most_watches(&self) -> usize {
        match self {
            // Watches are shared with the user's editor and agents, and Linux may allow as few as
            // 8,192.
            Reach::Folder => 2048,
            // With the default of 256 open files, FSEvents takes 21.
            Reach::Tree { .. } => 16,
        }
    }

    fn mode(&self) -> RecursiveMode {
        match self {
            Reach::Folder => RecursiveMode::NonRecursive,
            Reach::Tree { .. } => RecursiveMode::Recursive,
        }
    }
}

fn polling_only(error: &notify::Error) -> String {
    format!(
        "Some files are polled, so their changes show a little later. \
         Events are not available: {error}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_macos_each_root_is_one_watch_and_the_home_is_none() {
        let mut folders: Vec<PathBuf> =
            (0..100).map(|n| format!("/Users/me/.agent/sessions/{n}").into()).collect();
        folders.push("/Users/me".into());
        let roots =
            ["/Users", "/Users/me", "/Users/me/.agent/sessions", "/runs"].map(PathBuf::from);
        let reach = Reach::Tree { home: Some("/Users/me".into()) };
        assert_eq!(reach.paths_to_watch(folders, roots.to_vec()), roots[2..]);
        assert_eq!(reach.mode(), RecursiveMode::Recursive);
    }
}
