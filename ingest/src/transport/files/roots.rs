//! The files and folders in which a follower looks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use spanwatch_model::Watched;

use super::source::Found;
use crate::api::Home;

/// How long a missing path that a reader asked for is polled. Later, rescans and events find it.
const AWAITED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Roots(BTreeMap<PathBuf, Root>);

pub struct Root {
    pub kind: RootKind,
    pub exists: bool,
    /// Whatever appears after the first scan is news, and not history.
    pub scanned: bool,
    added: Instant,
    /// For a related one, the file whose reader asked for it last.
    asker: Option<PathBuf>,
}

pub enum RootKind {
    /// An agent's folder.
    Home(Home),
    /// The user named it.
    Named,
    /// The reader of a file that was found in this way asked for it.
    Related(Found),
}

impl Roots {
    pub fn add(&mut self, path: PathBuf, kind: RootKind) {
        let path = std::path::absolute(&path).unwrap_or(path);
        let root = Root { kind, exists: false, scanned: false, added: Instant::now(), asker: None };
        self.0.entry(path).or_insert(root);
    }

    /// Returns whether it is new.
    pub fn add_related(&mut self, path: &Path, asker: &Path, found: Found) -> bool {
        let is_new = self.get(path).is_none();
        self.add(path.to_owned(), RootKind::Related(found));
        if let Some(root) = self.get_mut(path).filter(|root| !root.is_listed()) {
            root.asker = Some(asker.to_owned());
        }
        is_new
    }

    /// Drops the related roots whose asker has no reader any more, if the scan of an agent's folder
    /// covers them. A new reader asks again.
    pub fn drop_unwanted(&mut self, has_reader: impl Fn(&Path) -> bool) {
        let homes = self.0.iter().filter(|(_, root)| matches!(root.kind, RootKind::Home(_)));
        let homes: Vec<PathBuf> = homes.map(|(path, _)| path.clone()).collect();
        self.0.retain(|path, root| {
            root.asker.as_deref().is_none_or(&has_reader)
                || !homes.iter().any(|home| path.starts_with(home))
        });
    }

    pub fn get(&self, path: &Path) -> Option<&Root> {
        self.0.get(path)
    }

    pub fn get_mut(&mut self, path: &Path) -> Option<&mut Root> {
        self.0.get_mut(path)
    }

    /// The nearest root at or above `path`.
    pub fn above(&self, path: &Path) -> Option<(&PathBuf, &Root)> {
        path.ancestors().find_map(|above| self.0.get_key_value(above))
    }

    pub fn below(&self, path: &Path) -> Vec<PathBuf> {
        let later = self.0.range(path.to_owned()..).map(|(root, _)| root);
        later.take_while(|root| root.starts_with(path)).cloned().collect()
    }

    /// Those that the scan of another root does not cover.
    pub fn outermost(&self) -> Vec<PathBuf> {
        let is_nested = |path: &Path| {
            path.ancestors().skip(1).any(|above| self.get(above).is_some_and(|root| root.exists))
        };
        self.0.keys().filter(|path| !is_nested(path)).cloned().collect()
    }

    /// Those that were missing at their last scan, and are there now.
    pub fn appeared(&self) -> Vec<PathBuf> {
        let mut appeared = Vec::new();
        for (path, root) in &self.0 {
            let is_awaited = root.is_listed() || root.added.elapsed() < AWAITED_FOR;
            if !root.exists && is_awaited && path.exists() {
                appeared.push(path.clone());
            }
        }
        appeared
    }

    /// The newest file of the current directory's sessions, of any agent.
    pub fn newest_local_session(&self) -> Option<PathBuf> {
        let mut files = Vec::new();
        for root in self.0.values() {
            if let RootKind::Home(home) = &root.kind
                && let Some(local) = &home.local
                && let Ok(entries) = local.read_dir()
            {
                files.extend(entries.flatten().filter(|entry| (home.holds)(&entry.path())));
            }
        }
        let newest = files
            .iter()
            .max_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok())?;
        Some(newest.path())
    }

    /// Those that the screen lists.
    pub fn listed(&self) -> Vec<Watched> {
        let listed = self.0.iter().filter(|(_, root)| root.is_listed());
        listed
            .map(|(path, root)| Watched { path: path.display().to_string(), exists: root.exists })
            .collect()
    }
}

impl Root {
    /// How the files in it count as found.
    pub fn found(&self) -> Found {
        match self.kind {
            RootKind::Home(_) => Found::Discovered,
            RootKind::Named => Found::Named,
            RootKind::Related(found) => found,
        }
    }

    fn is_listed(&self) -> bool {
        !matches!(self.kind, RootKind::Related(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_related_root_goes_with_its_asker_unless_only_it_covers_its_files() {
        let mut roots = Roots::default();
        let home = Home { folder: "/agent".into(), local: None, holds: |_| true, whole: false };
        roots.add(home.folder.clone(), RootKind::Home(home));
        let asked =
            [("/agent/old", "old"), ("/agent/new", "new"), ("/outside", "old"), ("/agent", "old")];
        for (path, asker) in asked {
            roots.add_related(Path::new(path), Path::new(asker), Found::Discovered);
        }
        roots.drop_unwanted(|asker| asker == "new");
        assert_eq!(
            roots.below(Path::new("/")),
            ["/agent", "/agent/new", "/outside"].map(PathBuf::from)
        );
    }
}
