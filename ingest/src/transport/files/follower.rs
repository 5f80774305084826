//! Follows files and folders on a thread of its own. New lines are always read before more history.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use spanwatch_model::{Key, Time, Watched};

use super::once::{count, looks_like_records};
use super::results::Shelf;
use super::source::{Source, Stamp};
use super::watcher::Watcher;
use super::{OpenError, walk};
use crate::api::{Delivery, FileStatus, Home, Inlet, Places, now};

// macOS reports no change while the writer keeps the file open, nor do network mounts, so files are
// polled too.
const POLL: Duration = Duration::from_millis(100);
/// Files written within this time are polled every tick, and within the next at every fifth.
const HOT: Duration = Duration::from_secs(60);
const RECENT: Duration = Duration::from_secs(30 * 60);
const RESCAN: Duration = Duration::from_secs(2);
/// Rescans wait this many times as long as the last one took, which holds them to 0.1% of a core.
const RESCAN_REST: u32 = 1000;
/// At the start, at most this many recent files of an agent's folder are read.
const MOST_AT_START: usize = 200;

/// Following ends when this is dropped.
pub struct Follower(Sender<Message>);

pub enum Message {
    Changed(Vec<PathBuf>),
    Rescan,
    Open(PathBuf),
    Load(Key),
    Stop,
}

struct Following {
    inlet: Inlet,
    watcher: Option<Watcher>,
    roots: BTreeMap<PathBuf, Root>,
    sources: FxHashMap<PathBuf, Source>,
    /// Files in the agents' folders that nobody has written to or asked for.
    dormant: FxHashMap<PathBuf, Stamp>,
    /// Sources with something to read, the most urgent first.
    queue: VecDeque<PathBuf>,
    /// Folders to watch once the first frame's data is in.
    unwatched: Vec<PathBuf>,
    status: FileStatus,
    shelf: Shelf,
}

struct Root {
    /// None where every file is read.
    home: Option<Home>,
    /// Named by the user or an agent's own, and so listed on screen.
    listed: bool,
    /// Part of a session in an agent's folder.
    discovered: bool,
    exists: bool,
    scanned: bool,
    added: Instant,
}

impl Follower {
    /// Follows `paths` and, with `places`, the agents' own folders.
    pub fn start(paths: Vec<PathBuf>, places: Option<Places>, inlet: Inlet) -> Follower {
        let (sender, messages) = mpsc::channel();
        let events = sender.clone();
        std::thread::spawn(move || {
            let (roots, sources, dormant, queue, unwatched, status, shelf) = Default::default();
            let mut following = Following {
                inlet,
                watcher: None,
                roots,
                sources,
                dormant,
                queue,
                unwatched,
                status,
                shelf,
            };
            let registry = following.inlet.registry;
            for home in places.iter().flat_map(|places| registry.homes(places)) {
                following.add_root(home.folder.clone(), Some(home), true, true);
            }
            paths.into_iter().for_each(|path| following.add_root(path, None, true, false));
            following.show_local_session();
            following.rescan();
            following.step();
            following.watcher = Some(Watcher::new(events, std::env::home_dir(), &following.inlet));
            following.run(&messages);
        });
        Follower(sender)
    }

    /// Reads a session that was left alone because it is old.
    pub fn open(&self, path: PathBuf) {
        self.0.send(Message::Open(path)).ok();
    }

    /// Reads an attempt that an eval run lists.
    pub fn load(&self, attempt: Key) {
        self.0.send(Message::Load(attempt)).ok();
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.0.send(Message::Stop).ok();
    }
}

impl Following {
    fn run(&mut self, messages: &Receiver<Message>) {
        let (mut next_poll, mut next_rescan) = (Instant::now(), Instant::now() + RESCAN);
        let mut ticks = 0u64;
        loop {
            self.watch_new_folders();
            self.report_status();
            let wait = if self.queue.is_empty() {
                next_poll.saturating_duration_since(Instant::now())
            } else {
                Duration::ZERO
            };
            let first = match messages.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for message in first.into_iter().chain(messages.try_iter().take(256)) {
                match message {
                    Message::Changed(paths) => paths.iter().for_each(|path| self.changed(path)),
                    Message::Rescan => next_rescan = Instant::now(),
                    Message::Open(path) => self.follow(path, true, true),
                    Message::Load(attempt) => self.shelf.load(attempt, &self.inlet),
                    Message::Stop => return,
                }
            }
            self.step();
            let started = Instant::now();
            if started >= next_rescan {
                self.rescan();
                next_rescan = Instant::now()
                    + RESCAN.max(started.elapsed() * RESCAN_REST).min(Duration::from_secs(60));
            } else if started >= next_poll {
                ticks += 1;
                self.poll_active(ticks.is_multiple_of(5));
                self.shelf.refresh(&self.inlet);
                next_poll = started + POLL;
            }
        }
    }

    fn add_root(&mut self, path: PathBuf, home: Option<Home>, listed: bool, discovered: bool) {
        let path = std::path::absolute(&path).unwrap_or(path);
        let root =
            Root { home, listed, discovered, exists: false, scanned: false, added: Instant::now() };
        self.roots.entry(path).or_insert(root);
    }

    /// Shows this folder's newest session before looking through everyone else's.
    fn show_local_session(&mut self) {
        let homes = self.roots.values().filter_map(|root| root.home.as_ref());
        let local = homes.flat_map(|home| {
            let entries =
                home.local.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
            entries.filter(|entry| (home.holds)(&entry.path()))
        });
        if let Some(newest) =
            local.max_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok())
        {
            self.follow(newest.path(), true, true);
            self.step();
        }
    }

    fn rescan(&mut self) {
        for root in self.outermost_roots() {
            self.scan(&root);
        }
    }

    fn outermost_roots(&self) -> Vec<PathBuf> {
        let is_nested = |path: &Path| {
            path.ancestors()
                .skip(1)
                .any(|above| self.roots.get(above).is_some_and(|root| root.exists))
        };
        self.roots.keys().filter(|path| !is_nested(path)).cloned().collect()
    }

    fn changed(&mut self, path: &Path) {
        if let Some(database) = crate::transport::sqlite::owner_of_log(path) {
            return self.changed(&database);
        }
        if self.sources.contains_key(path) {
            return self.poll(path);
        }
        self.watcher.iter_mut().for_each(|watcher| watcher.forget(path));
        if self.root_of(path).is_some() {
            return self.scan(path);
        }
        // A folder on the way to a root has appeared.
        let below = self
            .roots
            .range(path.to_owned()..)
            .map(|(root, _)| root)
            .take_while(|root| root.starts_with(path));
        below.cloned().collect::<Vec<_>>().iter().for_each(|root| self.scan(root));
    }

    fn root_of(&self, path: &Path) -> Option<&Root> {
        path.ancestors().find_map(|above| self.roots.get(above))
    }

    fn scan(&mut self, path: &Path) {
        let mut found: Vec<(Stamp, PathBuf)> = Vec::new();
        let recently = now() - RECENT;
        // Results are looked for only where the user pointed, which spares the agents' large
        // folders.
        let nearest = path.ancestors().find_map(|above| self.roots.get_key_value(above));
        let named = nearest.filter(|(_, root)| !root.discovered).map(|(named, _)| named);
        let claim =
            |found: &Path| named.is_some_and(|named| self.shelf.claim(found, named, &self.inlet));
        for entry in walk(path, claim).flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let stamp = Stamp::of(&metadata).with_log(entry.path());
            if metadata.is_file() {
                found.push((stamp, entry.into_path()));
            } else if metadata.is_dir() && (entry.depth() <= 1 || stamp.modified > recently) {
                self.unwatched.push(entry.into_path());
            }
        }
        found.sort_unstable_by_key(|(stamp, _)| std::cmp::Reverse(stamp.modified));
        let mut taken = 0;
        for (stamp, file) in found {
            if self.sources.contains_key(&file) {
                self.poll(&file);
                continue;
            }
            let Some(root) = self.root_of(&file) else { continue };
            let (discovered, is_news) = (root.discovered, root.scanned);
            let wanted = match &root.home {
                Some(home) if !(home.holds)(&file) => continue,
                Some(home) if !home.whole => match self.dormant.get(&file) {
                    Some(known) => *known != stamp,
                    None => {
                        (taken == 0 && !is_news)
                            || (taken < MOST_AT_START && stamp.modified > recently)
                    }
                },
                _ => true,
            };
            if wanted {
                taken += 1;
                self.follow(file.clone(), discovered, is_news);
                if let Some(source) =
                    self.sources.get_mut(&file).filter(|_| is_news && stamp.modified > recently)
                {
                    source.mark_live();
                }
            } else {
                self.dormant.insert(file, stamp);
            }
        }
        if let Some(root) = self.roots.get_mut(path) {
            (root.exists, root.scanned) = (path.exists(), true);
            // A root can be replaced or made later, which only the folder above it sees.
            self.unwatched.extend(
                path.ancestors().skip(1).take(2).find(|above| above.exists()).map(Path::to_owned),
            );
        }
    }

    fn follow(&mut self, path: PathBuf, discovered: bool, urgent: bool) {
        if self.sources.contains_key(&path) {
            return;
        }
        self.dormant.remove(&path);
        let mut source = Source::new(path.clone(), discovered, true);
        if source.poll().is_ok() {
            self.unwatched.extend(path.parent().map(Path::to_owned));
            self.sources.insert(path.clone(), source);
            if urgent { self.queue.push_front(path) } else { self.queue.push_back(path) }
        }
    }

    fn poll(&mut self, path: &Path) {
        if self.sources.get_mut(path).is_some_and(|source| source.poll().unwrap_or(false)) {
            self.queue.retain(|queued| queued != path);
            self.queue.push_front(path.to_owned());
        }
    }

    fn poll_active(&mut self, all_recent: bool) {
        let since: Time = now() - if all_recent { RECENT } else { HOT };
        let is_active = |source: &Source| {
            source.modified() > Some(since) || (all_recent && source.is_restless())
        };
        let active: Vec<PathBuf> = self
            .sources
            .iter()
            .filter(|(_, source)| is_active(source))
            .map(|(path, _)| path.clone())
            .collect();
        active.iter().for_each(|path| self.poll(path));
        if all_recent {
            let awaited = self
                .roots
                .iter()
                .filter(|(_, root)| !root.exists && (root.listed || root.added.elapsed() < HOT));
            let appeared: Vec<PathBuf> =
                awaited.map(|(path, _)| path).filter(|path| path.exists()).cloned().collect();
            appeared.iter().for_each(|root| self.scan(root));
        }
    }

    /// Reads a little of the most urgent source, which then goes to the back.
    fn step(&mut self) {
        let Some(path) = self.queue.pop_front() else { return };
        let Some(source) = self.sources.get_mut(&path) else { return };
        let (more, related) = match source.step(&self.inlet) {
            Ok(stepped) => stepped,
            // It shrank or went away between the look and the read, and the next look will say
            // which.
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) =>
            {
                return;
            }
            Err(error) => {
                return count(&path, &format!("cannot be read: {error}"), true, &self.inlet);
            }
        };
        if let Some(OpenError::Unknown { what, .. }) =
            source.newly_foreign().filter(|_| looks_like_records(&path))
        {
            count(&path, &what, false, &self.inlet);
        }
        let discovered = source.is_discovered();
        self.queue.extend(more.then_some(path));
        for path in
            related.into_iter().filter(|path| !self.roots.contains_key(path)).collect::<Vec<_>>()
        {
            self.add_root(path.clone(), None, false, discovered);
            self.scan(&path);
        }
    }

    fn watch_new_folders(&mut self) {
        if self.unwatched.is_empty() {
            return;
        }
        let mut roots = self.outermost_roots();
        roots.retain(|root| self.roots[root].exists);
        let Some(watcher) = &mut self.watcher else { return };
        let folders = watcher.watch(std::mem::take(&mut self.unwatched), roots, &self.inlet);
        // A file can be written between the scan and the watch, and would then raise no event.
        for entry in folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten()
        {
            let is_fresh =
                |metadata: std::fs::Metadata| Stamp::of(&metadata).modified > now() - RESCAN;
            if entry.metadata().is_ok_and(is_fresh) {
                self.changed(&entry.path());
            }
        }
    }

    fn report_status(&mut self) {
        let unread: u64 = self
            .queue
            .iter()
            .take(1000)
            .filter_map(|path| self.sources.get(path))
            .map(Source::unread)
            .sum();
        let all = self.status.loading.map_or(0, |(_, all)| all).max(unread);
        let listed = self.roots.iter().filter(|(_, root)| root.listed);
        let status = FileStatus {
            watched: listed
                .map(|(path, root)| Watched {
                    path: path.display().to_string(),
                    exists: root.exists,
                })
                .collect(),
            followed: self.sources.len(),
            loading: (unread > 0 && all > 1 << 20).then_some((all - unread, all)),
        };
        if status != self.status {
            self.status = status.clone();
            (self.inlet.deliver)(Delivery::Files(status));
        }
    }
}
