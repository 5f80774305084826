//! Every session in a set of files, without having them all in memory.
//!
//! A survey gets each file's [index], gathers the files' parts into [clusters], and gets the
//! digests of each cluster's sessions. Indexes and digests come from the catalog where they can.
//! Otherwise they come from the same readers and the same derivation as the screen's trees.

mod cache;
mod clusters;
mod index;
mod load;
mod scan;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::storage::{Bodies, lock};
use spanwatch_ingest::transport::files::{Version, in_parallel, list_files};
use spanwatch_model::insight::{Archived, Digest};
use spanwatch_model::{Intake, Key, Prices, Ranked, Session, State, Time, hash};

use self::cache::Cache;
use self::clusters::{Cluster, clusters};
use self::index::{IndexedFile, Part};
use self::load::{batches, digests_by_cluster, load};
use self::scan::Scan;
use crate::catalog::{Catalog, CatalogError};
use crate::options::Options;
use crate::prices;

pub struct History {
    options: Options,
    prices: Prices,
    scope: Scope,
    /// Its lock also keeps two surveys from doing the same work side by side.
    catalog: Mutex<Catalog>,
}

enum Scope {
    /// The agents' folders and the journal.
    Homes,
    Paths(Vec<PathBuf>),
}

/// How many of a survey's files have been looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub done: usize,
    pub all: usize,
}

pub struct Survey {
    /// The conversations, oldest first.
    pub sessions: Vec<Archived>,
    /// What was skipped, and what went wrong with the catalog.
    pub intake: Intake,
    files: FxHashMap<Arc<Path>, IndexedFile>,
    clusters: Vec<Cluster>,
    now: Time,
}

impl Progress {
    pub fn percent(self) -> usize {
        self.done * 100 / self.all.max(1)
    }
}

impl History {
    /// Of the agents' folders and the journal.
    pub fn of_homes(options: &Options) -> History {
        let catalog = options.catalog.clone().map_or_else(Catalog::in_memory, Catalog::OnDisk);
        History::new(options, Scope::Homes, catalog)
    }

    /// Of files and folders that the user named. It leaves no trace of them on disk.
    pub fn of_paths(paths: Vec<PathBuf>, options: &Options) -> History {
        History::new(options, Scope::Paths(paths), Catalog::in_memory())
    }

    fn new(options: &Options, scope: Scope, catalog: Catalog) -> History {
        let prices = prices::all(&options.prices);
        History { options: options.clone(), prices, scope, catalog: Mutex::new(catalog) }
    }

    /// `others` are files beyond its scope to take in too.
    pub fn survey(
        &self,
        others: &[Arc<Path>],
        now: Time,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Survey {
        let mut catalog = lock(&self.catalog);
        let intake = Arc::new(Mutex::new(Intake::default()));
        let inlet = self.counting_inlet(intake.clone());
        let listing = self.list(others, &inlet);
        // A look at a home with no sessions leaves nothing in it.
        let has_use = !listing.all.is_empty() || catalog.exists();
        let found = if has_use { catalog.rows() } else { Ok(Default::default()) };
        let (rows, edition) = found.unwrap_or_else(|error| {
            do_without(&mut catalog, &error, &mut lock(&intake), now);
            Default::default()
        });
        let cache = Cache::new(rows, self.salt());

        let (files, mut fresh) = self.scan(listing, &cache, &inlet, now, progress);
        let clusters = clusters(&files);
        let mut digests = self.digests(&clusters, &mut fresh, &cache, now);
        let titles = titles_in(&files);
        let mut sessions = Vec::new();
        for cluster in &clusters {
            for mut digest in digests.remove(&cluster.fingerprint).unwrap_or_default() {
                for title in digest.keys.iter().filter_map(|key| titles.get(key)) {
                    digest.given_title.absorb(title.clone());
                }
                sessions.push(Archived { digest, whereabouts: cluster.whereabouts.clone() });
            }
        }
        sessions.sort_by_key(|session| (session.digest.start, session.digest.key()));

        let mut intake = std::mem::take(&mut *lock(&intake));
        for (source, reason, records) in files.iter().flat_map(|file| &file.index.skipped) {
            intake.skip(source.clone(), reason.clone(), records.clone());
        }
        let (added, unused) = cache.into_changes();
        if let Err(error) = catalog.update(edition, added, &unused) {
            do_without(&mut catalog, &error, &mut intake, now);
        }
        let files = files.into_iter().map(|file| (file.path.clone(), file)).collect();
        Survey { sessions, intake, files, clusters, now }
    }

    /// Gives `work` the tree of each of these sessions, on several threads. The results are in no
    /// order.
    pub fn visit<T: Send>(
        &self,
        survey: &Survey,
        sessions: &[&Archived],
        work: impl Fn(&Session, &Bodies) -> T + Sync,
    ) -> Vec<T> {
        let wanted: FxHashSet<Key> = sessions.iter().map(|it| it.digest.key()).collect();
        let places: FxHashSet<_> = sessions.iter().map(|it| Arc::as_ptr(&it.whereabouts)).collect();
        let is_wanted = |cluster: &&Cluster| places.contains(&Arc::as_ptr(&cluster.whereabouts));
        let batches = batches(survey.clusters.iter().filter(is_wanted).collect());
        let results = in_parallel(&batches, |batch| {
            let bodies = Arc::new(Bodies::new(Some(Bodies::DEFAULT_CAP), None));
            let mut world = load(batch, self.options.registry, &self.prices, bodies.clone());
            let mut results = Vec::new();
            for session in world.sessions(survey.now) {
                if session.keys.iter().any(|key| wanted.contains(key)) {
                    results.push(work(&session, &bodies));
                }
            }
            results
        });
        results.into_iter().flatten().collect()
    }

    /// It drops the facts.
    fn counting_inlet(&self, intake: Arc<Mutex<Intake>>) -> Inlet {
        let deliver = move |delivery: Delivery| drop(delivery.report_to(&mut lock(&intake)));
        Inlet::new(self.options.registry, Arc::new(Bodies::new(None, None)), deliver)
    }

    /// Also returns the digests that were made on the way.
    fn scan(
        &self,
        listing: Listing,
        cache: &Cache,
        inlet: &Inlet,
        now: Time,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> (Vec<IndexedFile>, FxHashMap<u64, Vec<Digest>>) {
        let registry = self.options.registry;
        let Listing { roots, mut firsts, all } = listing;
        // A session's own file lies above those that belong with it.
        firsts.sort_by_cached_key(|path| path.components().count());

        let untaken = Mutex::new(all);
        let (prices, outside) = (&self.prices, Mutex::default());
        let scan = Scan { registry, prices, cache, now, inlet, roots: &roots, untaken, outside };
        let done = AtomicUsize::new(0);
        let families = in_parallel(&firsts, |first| {
            let family = scan.family_of(first);
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if family.has_changed {
                progress(Progress { done, all: firsts.len() });
            }
            family
        });

        let mut files = Vec::new();
        let mut digests = FxHashMap::default();
        for family in families {
            files.extend(family.files);
            digests.extend(family.digests);
        }
        (files, digests)
    }

    fn list(&self, others: &[Arc<Path>], inlet: &Inlet) -> Listing {
        let mut listing = Listing::default();
        match &self.scope {
            Scope::Homes => {
                for home in self.options.homes() {
                    listing.add(&home.folder, home.holds, inlet);
                }
            }
            Scope::Paths(paths) => {
                for path in paths {
                    listing.add(path, |_| true, inlet);
                }
            }
        }
        for path in others {
            listing.add(path, |_| true, inlet);
        }
        listing
    }

    /// By fingerprint. Only the sessions that are over are cached, since time alone changes others.
    fn digests(
        &self,
        clusters: &[Cluster],
        fresh: &mut FxHashMap<u64, Vec<Digest>>,
        cache: &Cache,
        now: Time,
    ) -> FxHashMap<u64, Vec<Digest>> {
        let mut known = FxHashMap::default();
        let mut made = FxHashMap::default();
        let mut missing = Vec::new();
        for cluster in clusters {
            if let Some(digests) = cache.take(cluster.fingerprint) {
                known.insert(cluster.fingerprint, digests);
            } else if let Some(digests) = fresh.remove(&cluster.fingerprint) {
                made.insert(cluster.fingerprint, digests);
            } else {
                missing.push(cluster);
            }
        }
        for digests in in_parallel(&batches(missing), |batch| {
            let bodies = Arc::new(Bodies::new(None, None));
            let mut world = load(batch, self.options.registry, &self.prices, bodies);
            digests_by_cluster(&mut world, batch, now)
        }) {
            made.extend(digests);
        }

        let is_final = |digest: &Digest| digest.state == State::Ended && digest.eval.is_none();
        for cluster in clusters {
            if let Some(digests) = made.get(&cluster.fingerprint)
                && digests.iter().all(is_final)
                && cluster.is_reliable
            {
                cache.add(cluster.fingerprint, digests);
            }
        }
        known.extend(made);
        known
    }

    /// What any row depends on besides its files: the program, and the user's prices.
    fn salt(&self) -> u64 {
        // Only once, since the path may later lead to a newer build. A program that was replaced
        // before that cannot know whose rows it finds.
        static BUILD: LazyLock<u64> = LazyLock::new(|| {
            let program = std::env::current_exe().ok().and_then(|path| Version::of(&path));
            program.map_or(u64::from(std::process::id()), |version| version.hash)
        });
        hash(format!("{} {:?}", *BUILD, self.options.prices).as_bytes())
    }
}

impl Survey {
    /// The files that may hold any text of a session's. None if some of it is not in them as it
    /// stands.
    pub(crate) fn texts_of<'a>(&'a self, session: &'a Archived) -> Option<Vec<&'a Path>> {
        let mut paths = Vec::new();
        for path in &session.whereabouts.files {
            let index = &self.files.get(path)?.index;
            if !index.is_verbatim && !index.parts.is_empty() {
                return None;
            }
            paths.push(&**path);
            paths.extend(index.side_files.iter().map(PathBuf::as_path));
        }
        Some(paths)
    }

    pub(crate) fn files_of(&self, session: &Archived) -> Vec<Arc<Path>> {
        let is_own = |part: &Part| session.digest.keys.contains(&part.address);
        let mut files = session.whereabouts.files.clone();
        files.retain(|path| {
            self.files.get(path).is_some_and(|it| it.index.parts.iter().any(is_own))
        });
        files
    }

    /// Whether a file at or under a path is in a known format.
    pub(crate) fn recognises_any_under(&self, path: &Path) -> bool {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut recognised = self.files.values().filter(|file| file.index.is_recognised);
        recognised
            .any(|file| std::path::absolute(&file.path).is_ok_and(|file| file.starts_with(&path)))
    }
}

#[derive(Default)]
struct Listing {
    roots: Vec<PathBuf>,
    /// The files that are read whether or not another one's reader asks for them.
    firsts: Vec<PathBuf>,
    all: BTreeSet<PathBuf>,
}

impl Listing {
    fn add(&mut self, root: &Path, holds: fn(&Path) -> bool, inlet: &Inlet) {
        self.roots.push(root.to_owned());
        for file in list_files(root, inlet) {
            if holds(&file) {
                self.firsts.push(file.clone());
            }
            self.all.insert(file);
        }
    }
}

fn titles_in(files: &[IndexedFile]) -> FxHashMap<Key, Ranked> {
    let mut titles: FxHashMap<Key, Ranked> = FxHashMap::default();
    for (session, title) in files.iter().flat_map(|file| &file.index.titles) {
        titles.entry(*session).or_default().absorb(title.clone());
    }
    titles
}

/// From now on the rows are kept in memory, unless the catalog was only busy.
fn do_without(catalog: &mut Catalog, error: &CatalogError, intake: &mut Intake, now: Time) {
    if error.is_busy() {
        return log::debug!("the catalog is busy");
    }
    *catalog = Catalog::in_memory();
    intake
        .notify(format!("Cannot use the catalog, so all files are read each time: {error}."), now);
}
