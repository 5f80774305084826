//! Gets the index of every file: from the catalog, or by reading the file.
//!
//! A file is read together with those that its reader asks for, such as its subagents'. That is
//! most often a whole cluster, so its digests are made on the spot and nothing is read twice.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_ingest::api::{Delivery, Inlet, Registry};
use spanwatch_ingest::storage::{Bodies, journal, lock};
use spanwatch_ingest::transport::files::{Order, Version, list_files, read_counted};
use spanwatch_model::insight::Digest;
use spanwatch_model::{Prices, Time, World, hash};

use super::cache::Cache;
use super::clusters::clusters;
use super::index::{Index, IndexedFile, Indexer};
use super::load::digests_by_cluster;

/// Some file systems date a change to two seconds, so a file this fresh could change again and keep
/// its version.
const TOO_FRESH: Duration = Duration::from_secs(2);
/// A family with more observations is only indexed, and its sessions are read a batch at a time.
const MOST_OBSERVATIONS: usize = 1_000_000;

pub(super) struct Scan<'a> {
    pub registry: &'static Registry,
    pub prices: &'a Prices,
    pub cache: &'a Cache,
    pub now: Time,
    /// Counts the folders that cannot be listed.
    pub inlet: &'a Inlet,
    /// The folders that were listed.
    pub roots: &'a [PathBuf],
    /// The files in them that no thread has taken yet.
    pub untaken: Mutex<BTreeSet<PathBuf>>,
    /// The paths outside them that readers have asked for.
    pub outside: Mutex<BTreeSet<PathBuf>>,
}

/// A file and those that belong with it.
#[derive(Default)]
pub(super) struct Family {
    pub files: Vec<IndexedFile>,
    /// By the fingerprint of a cluster, if it were to consist of these files alone.
    pub digests: FxHashMap<u64, Vec<Digest>>,
    /// Whether any file was read.
    pub has_changed: bool,
}

#[derive(Default)]
struct Progress {
    indexer: Indexer,
    /// None before a file is read, and once it has grown too large.
    world: Option<World>,
    observations: usize,
    has_notices: bool,
}

impl Scan<'_> {
    /// Empty if another family has taken the file.
    pub fn family_of(&self, first: &Path) -> Family {
        let mut family = Family::default();
        let mut queue = Vec::from_iter(lock(&self.untaken).take(first));
        let progress = Arc::new(Mutex::new(Progress::default()));
        while let Some(path) = queue.pop() {
            let Some(version) = Version::of(&path) else { continue };
            let key = hash(path.as_os_str().as_encoded_bytes()).wrapping_add(version.hash);
            let known = self.cache.take(key).filter(Index::is_current);
            let mut is_reliable = true;
            let index = match known {
                Some(index) if !family.has_changed => index,
                known => {
                    if !family.has_changed && family.files.is_empty() {
                        lock(&progress).world = Some(World::with_prices(self.prices.clone()));
                    }
                    family.has_changed = true;
                    let (index, is_repeatable) = self.read(&path, &progress);
                    is_reliable = is_repeatable && version.changed + TOO_FRESH < self.now;
                    if known.is_none() && is_reliable {
                        self.cache.add(key, &index);
                    }
                    index
                }
            };
            for related in &index.related {
                queue.extend(self.take_under(related));
            }
            let is_growing = journal::is_open(&path);
            let path = path.into();
            family.files.push(IndexedFile { path, version, is_reliable, is_growing, index });
        }

        if let Some(mut world) = lock(&progress).world.take() {
            let clusters = clusters(&family.files);
            let clusters: Vec<_> = clusters.iter().collect();
            family.digests = digests_by_cluster(&mut world, &clusters, self.now);
        }
        family
    }

    /// Also returns whether reading it again would give the same.
    fn read(&self, path: &Path, progress: &Arc<Mutex<Progress>>) -> (Index, bool) {
        let shared = progress.clone();
        let inlet = Inlet::new(self.registry, Arc::new(Bodies::new(None, None)), move |delivery| {
            lock(&shared).add(delivery)
        });
        let read = read_counted(path, Order::StartFirst, &inlet, |_| {});
        let mut progress = lock(progress);
        let has_failed = read.has_failed || std::mem::take(&mut progress.has_notices);
        let is_plain = read.is_plain;
        let index = std::mem::take(&mut progress.indexer).finish(read);
        // A database that its writer had locked counts as damaged.
        let is_damaged = index.skipped.iter().any(|(_, _, records)| records.damaged);
        (index, !has_failed && (is_plain || !is_damaged))
    }

    /// The files at or under a path that no thread has taken.
    fn take_under(&self, path: &Path) -> Vec<PathBuf> {
        if self.roots.iter().any(|root| path.starts_with(root)) {
            let mut untaken = lock(&self.untaken);
            let from = untaken.range(path.to_owned()..);
            let under: Vec<PathBuf> =
                from.take_while(|file| file.starts_with(path)).cloned().collect();
            for file in &under {
                untaken.remove(file);
            }
            return under;
        }
        let mut outside = lock(&self.outside);
        if !outside.insert(path.to_owned()) {
            return Vec::new();
        }
        let mut files = list_files(path, self.inlet);
        files.retain(|file| {
            let is_listed = self.roots.iter().any(|root| file.starts_with(root));
            !is_listed && (file == path || outside.insert(file.clone()))
        });
        files
    }
}

impl Progress {
    fn add(&mut self, delivery: Delivery) {
        self.has_notices |= !delivery.notices().is_empty();
        let Delivery::Reading(mut reading) = delivery else { return };
        self.indexer.note(&mut reading);
        self.observations += reading.batch.len();
        if self.observations > MOST_OBSERVATIONS {
            self.world = None;
        }
        if let Some(world) = &mut self.world {
            world.add(reading.batch, None);
        }
    }
}
