//! The files that are followed, and which is read next. New lines are always read before more
//! history.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{Key, Time};

use super::dormant::{Dormancy, Dormant};
use super::results::ResultsFolders;
use super::roots::{Root, RootKind, Roots};
use super::series::{SeriesByFolder, is_in_series};
use super::skipped::{count_damaged, count_unknown};
use super::source::{Found, Mode, Source};
use super::stamp::Stamp;
use super::walk::walk;
use super::watcher::Watcher;
use crate::api::{Delivery, FileStatus, Inlet, now};
use crate::transport::error::OpenError;
use crate::transport::sqlite;

/// How long ago a file may have been written to count as fresh, as hot and as recent.
const FRESH: Duration = Duration::from_secs(2);
const HOT: Duration = Duration::from_secs(60);
const RECENT: Duration = Duration::from_secs(30 * 60);
/// At the start, at most this many recent files of an agent's folder are read.
const MOST_AT_START: usize = 200;
/// A reader takes some kilobytes, so only those of the files that were written last are kept.
const MOST_READERS: usize = 500;
/// In one scan, at most this many folders are watched only in case an old session is resumed.
const MOST_OLD_FOLDERS: usize = 800;
/// Fewer unread bytes than this load too fast for a progress figure.
const WORTH_PROGRESS: u64 = 1 << 20;

pub struct Followed {
    inlet: Inlet,
    watcher: Option<Watcher>,
    roots: Roots,
    backlog: Backlog,
    sources: FxHashMap<PathBuf, Source>,
    dormant: Dormant,
    /// Sources with something to read, the most urgent first.
    queue: VecDeque<PathBuf>,
    /// Folders to watch once the first frame's data is in.
    unwatched: Vec<PathBuf>,
    status: FileStatus,
    results: ResultsFolders,
    series: SeriesByFolder,
}

/// Which files of the agents' folders are read though they have not changed since following began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    /// The recent ones, and the newest however old it is.
    Recent,
    WrittenSince(Time),
}

/// Where a new source joins the queue.
#[derive(Clone, Copy)]
enum Priority {
    First,
    Last,
}

impl Followed {
    pub fn new(roots: Roots, backlog: Backlog, inlet: Inlet) -> Followed {
        Followed {
            inlet,
            watcher: None,
            roots,
            backlog,
            sources: FxHashMap::default(),
            dormant: Dormant::default(),
            queue: VecDeque::new(),
            unwatched: Vec::new(),
            status: FileStatus::default(),
            results: ResultsFolders::default(),
            series: SeriesByFolder::default(),
        }
    }

    pub fn set_watcher(&mut self, watcher: Watcher) {
        self.watcher = Some(watcher);
    }

    pub fn has_unread(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Shows this folder's newest session before looking through everyone else's.
    pub fn show_local_session(&mut self) {
        if self.backlog == Backlog::Recent
            && let Some(newest) = self.roots.newest_local_session()
        {
            self.follow(newest, Found::Discovered, Priority::First);
            self.step();
        }
    }

    pub fn load(&mut self, attempt: Key) {
        self.results.load(attempt, &self.inlet);
    }

    pub fn refresh_results(&mut self) {
        self.results.refresh(&self.inlet);
    }

    pub fn rescan(&mut self) {
        for root in self.roots.outermost() {
            self.scan(&root);
        }
        self.dormant.sweep();
        self.let_go_of_old_files();
    }

    pub fn changed(&mut self, path: &Path) {
        if let Some(database) = sqlite::owner_of_log(path) {
            return self.changed(&database);
        }
        if self.sources.contains_key(path) {
            return self.poll(path);
        }
        if let Some(watcher) = &mut self.watcher {
            watcher.forget(path);
        }
        if self.roots.above(path).is_some() {
            return self.scan(path);
        }
        // A folder on the way to a root has appeared.
        for root in self.roots.below(path) {
            self.scan(&root);
        }
    }

    pub fn poll_hot(&mut self) {
        let since = now() - HOT;
        self.poll_where(|source| source.modified() > Some(since));
    }

    pub fn poll_recent(&mut self) {
        let since = now() - RECENT;
        self.poll_where(|source| source.modified() > Some(since) || source.needs_polling());
        for root in self.roots.appeared() {
            self.scan(&root);
        }
    }

    /// Reads a little of the most urgent source, which then goes to the back.
    pub fn step(&mut self) {
        let Some(path) = self.queue.pop_front() else { return };
        let Some(source) = self.sources.get_mut(&path) else { return };
        let step = match source.step(&self.inlet) {
            Ok(step) => step,
            Err(error) => {
                // A file can shrink or go between the look and the read. The next look says which.
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) {
                    count_damaged(&path, &format!("cannot be read: {error}"), &self.inlet);
                }
                return;
            }
        };
        if let Some(OpenError::Unknown { what, .. }) = source.newly_foreign() {
            count_unknown(&path, &what, &self.inlet);
        }
        let found = source.found();
        if step.has_more && is_in_series(&path) {
            self.queue.push_front(path.clone());
        } else if step.has_more {
            self.queue.push_back(path.clone());
        }
        for related in step.related {
            if self.roots.add_related(&related, &path, found) {
                self.scan(&related);
            }
        }
    }

    pub fn watch_new_folders(&mut self) {
        if self.unwatched.is_empty() {
            return;
        }
        let Some(watcher) = &mut self.watcher else { return };
        let mut roots = self.roots.outermost();
        roots.retain(|path| self.roots.get(path).is_some_and(|root| root.exists));
        // A file can be written between the scan and the watch, and would then raise no event.
        for folder in watcher.watch(std::mem::take(&mut self.unwatched), roots, &self.inlet) {
            let Ok(entries) = folder.read_dir() else { continue };
            for entry in entries.flatten() {
                if let Ok(metadata) = entry.metadata()
                    && Stamp::of(&metadata).modified > now() - FRESH
                {
                    self.changed(&entry.path());
                }
            }
        }
    }

    pub fn report_status(&mut self) {
        let queued = self.queue.iter().take(1000).filter_map(|path| self.sources.get(path));
        let unread: u64 = queued.map(Source::unread).sum();
        let all = self.status.loading.map_or(0, |(_, all)| all).max(unread);
        let status = FileStatus {
            watched: self.roots.listed(),
            followed: self.sources.len() + self.dormant.closed(),
            loading: (unread > 0 && all > WORTH_PROGRESS).then_some((all - unread, all)),
        };
        if status != self.status {
            self.status = status.clone();
            self.inlet.send(Delivery::Files(status));
        }
    }

    fn let_go_of_old_files(&mut self) {
        self.sources.retain(|_, source| !source.is_gone());
        let mut done = Vec::new();
        for (path, source) in &self.sources {
            done.extend(source.closed().map(|closed| (path.clone(), closed)));
        }
        done.sort_unstable_by_key(|(_, closed)| Reverse(closed.stamp.modified));
        for (path, closed) in done.into_iter().skip(MOST_READERS) {
            self.sources.remove(&path);
            self.dormant.add(path, Dormancy::Closed(closed));
        }
        self.roots.drop_unwanted(|asker| self.sources.contains_key(asker));
    }

    fn scan(&mut self, path: &Path) {
        let recently = now() - RECENT;
        let mut taken = 0;
        for (stamp, file) in self.files_under(path) {
            if self.sources.contains_key(&file) {
                self.poll(&file);
                continue;
            }
            let Some((_, root)) = self.roots.above(&file) else { continue };
            let is_news = root.scanned;
            let is_recent = stamp.modified > recently;
            let is_wanted = match (self.dormant.see(&file), &root.kind) {
                (Some(Dormancy::Closed(closed)), _) if closed.stamp == stamp => continue,
                (Some(Dormancy::Closed(_)), _) => true,
                (_, RootKind::Home(home)) if !(home.holds)(&file) => continue,
                (Some(Dormancy::Unread(known)), RootKind::Home(_)) => known != stamp,
                (None, RootKind::Home(home)) if !home.whole => match self.backlog {
                    Backlog::Recent => {
                        (taken == 0 && !is_news) || (taken < MOST_AT_START && is_recent)
                    }
                    Backlog::WrittenSince(since) => stamp.modified > since - FRESH,
                },
                _ => true,
            };
            if !is_wanted {
                self.dormant.add(file, Dormancy::Unread(stamp));
                continue;
            }
            taken += 1;
            let priority =
                if is_news && !is_in_series(&file) { Priority::First } else { Priority::Last };
            self.follow(file.clone(), root.found(), priority);
            if is_news
                && is_recent
                && let Some(source) = self.sources.get_mut(&file)
            {
                source.mark_live();
            }
        }
        if let Some(root) = self.roots.get_mut(path) {
            root.exists = path.exists();
            root.scanned = true;
            // A root can be replaced or made later, which only the folder above it sees.
            if let Some(above) = path.ancestors().skip(1).take(2).find(|above| above.exists()) {
                self.unwatched.push(above.to_owned());
            }
        }
    }

    /// Newest first, and then those of a series by name. On the way, results are claimed and
    /// folders are noted for the watcher.
    fn files_under(&mut self, path: &Path) -> Vec<(Stamp, PathBuf)> {
        let recently = now() - RECENT;
        // Results are looked for only where the user pointed, which spares the agents' large
        // folders.
        let named = self.roots.above(path).filter(|(_, root)| root.found() == Found::Named);
        let mut claim = |found: &Path| {
            named.is_some_and(|(named, _)| self.results.claim(found, named, &self.inlet))
        };
        // A run's folder is empty when it appears, and only what comes later shows what it is.
        let is_inside = |above: &&Path| named.is_some_and(|(named, _)| *above != named);
        if path.ancestors().take_while(is_inside).skip(1).any(&mut claim) {
            return Vec::new();
        }
        let holds = match self.roots.above(path) {
            Some((_, Root { kind: RootKind::Home(home), .. })) => home.holds,
            _ => |_: &Path| true,
        };
        let mut files = Vec::new();
        let mut old_folders = Vec::new();
        let mut depth_of_sessions = usize::MAX;
        for entry in walk(path, claim).flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let stamp = Stamp::of(&metadata).with_log(entry.path());
            if metadata.is_file() {
                if entry.depth() < depth_of_sessions && holds(entry.path()) {
                    depth_of_sessions = entry.depth();
                }
                files.push((stamp, entry.into_path()));
            } else if metadata.is_dir() && (entry.depth() == 0 || stamp.modified > recently) {
                self.unwatched.push(entry.into_path());
            } else if metadata.is_dir() {
                old_folders.push((stamp, entry));
            }
        }

        // A session begins or resumes at the depth of the others. Below it lie only their side
        // files, which are many.
        old_folders.retain(|(_, folder)| folder.depth() < depth_of_sessions.max(2));
        old_folders
            .sort_unstable_by_key(|(stamp, folder)| (folder.depth(), Reverse(stamp.modified)));
        old_folders.truncate(MOST_OLD_FOLDERS);
        self.unwatched.extend(old_folders.into_iter().map(|(_, folder)| folder.into_path()));

        files.sort_unstable_by_key(|(stamp, _)| Reverse(stamp.modified));
        files.sort_by_cached_key(|(_, file)| is_in_series(file).then(|| file.clone()));
        files
    }

    fn follow(&mut self, path: PathBuf, found: Found, priority: Priority) {
        if self.sources.contains_key(&path) {
            return;
        }
        let mut source =
            Source::new(path.clone(), Mode::Follow(found)).in_series(self.series.of(&path));
        if let Some(Dormancy::Closed(closed)) = self.dormant.take(&path) {
            source = source.reopening(closed);
        }
        let polled = match source.poll(&self.inlet) {
            Ok(polled) => polled,
            Err(error) => return log::debug!("cannot follow {}: {error}", path.display()),
        };
        if let Some(folder) = path.parent() {
            self.unwatched.push(folder.to_owned());
        }
        self.sources.insert(path.clone(), source);
        match priority {
            Priority::First => self.queue.push_front(path),
            Priority::Last => self.queue.push_back(path),
        }
        if let Some(rotated) = polled.rotated {
            self.follow_rotated(rotated);
        }
    }

    fn poll_where(&mut self, is_wanted: impl Fn(&Source) -> bool) {
        let wanted = self.sources.values().filter(|source| is_wanted(source));
        let paths: Vec<PathBuf> = wanted.map(|source| source.path().to_owned()).collect();
        for path in paths {
            self.poll(&path);
        }
    }

    fn poll(&mut self, path: &Path) {
        let Some(source) = self.sources.get_mut(path) else { return };
        // A file that has been deleted fails at every look.
        let Ok(polled) = source.poll(&self.inlet) else { return };
        if polled.has_unread {
            self.read_next(path);
        }
        if let Some(rotated) = polled.rotated {
            self.follow_rotated(rotated);
        }
    }

    /// Goes on under the new name, since a writer keeps writing there until it reopens its file.
    fn follow_rotated(&mut self, source: Source) {
        let path = source.path().to_owned();
        // Where `log` becomes `log.1`, the earlier `log.1` has become `log.2`.
        self.poll(&path);
        self.sources.insert(path.clone(), source);
        self.read_next(&path);
    }

    fn read_next(&mut self, path: &Path) {
        self.queue.retain(|queued| queued != path);
        self.queue.push_front(path.to_owned());
    }
}

#[cfg(test)]
mod tests;
