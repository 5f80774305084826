//! Which sessions the board lists for what has been typed. All of this runs off the drawing thread.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use spanwatch_model::insight::Archived;
use spanwatch_model::query::Search;
use spanwatch_model::{Key, Snapshot};
use spanwatch_report::events::Masking;
use spanwatch_report::period::Period;
use spanwatch_report::search::{Hit, Query, WantedFile};

use super::entry::{Catalog, Entry};
use super::ranking;
use crate::Host;
use crate::job::Progress;

const FILE_PREFIX: &str = "file:";
/// Fewer letters are in every session.
const SHORTEST_TEXT: usize = 3;
/// The content is not searched for each letter of a word that is being typed.
const TYPING_PAUSE: Duration = Duration::from_millis(120);
/// Sessions are searched in rounds, so that the newest hits show at once and a search that nobody
/// wants any more ends soon.
const FIRST_ROUND: usize = 4;
const LARGEST_ROUND: usize = 256;
/// Each session with a hit has to be read whole, and a common word is in all of them.
const MOST_FOUND: usize = 100;
const MOST_HITS: usize = 40;

/// What a listing is made for.
#[derive(Clone, Default, PartialEq)]
pub struct Request {
    pub typed: String,
    /// In the order of their numbers.
    pub live: Vec<Key>,
    pub sessions_in_memory: usize,
    pub catalogs_read: usize,
}

impl Request {
    pub fn has_history(&self) -> bool {
        self.catalogs_read > 0
    }
}

#[derive(Default)]
pub struct Listing {
    pub request: Request,
    /// The one that its entries point into.
    pub catalog: Option<Arc<Catalog>>,
    /// Empty once something has been typed, since matches are ranked all together.
    pub live: Vec<Arc<Entry>>,
    /// The history, or else the sessions that match by title, project, branch or agent.
    pub named: Vec<Arc<Entry>>,
    /// Those that match only with the letters spread out.
    pub loose: Vec<Arc<Entry>>,
    /// Those whose content is to be searched, the latest first.
    unnamed: Vec<Arc<Entry>>,
    pub query: Option<Query>,
}

/// How far a search of the content has come.
#[derive(Clone, Default)]
pub struct Contents {
    pub found: Vec<Arc<Found>>,
    pub extent: Extent,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Extent {
    Searching {
        percent: usize,
    },
    /// Older sessions were left out, since so many match.
    Latest,
    #[default]
    All,
}

pub struct Found {
    pub entry: Arc<Entry>,
    /// The latest few, and never none.
    pub hits: Vec<Hit>,
}

impl Listing {
    pub fn new(
        request: Request,
        snapshot: &Snapshot,
        catalog: Option<Arc<Catalog>>,
        cwd: Option<&str>,
        host: &dyn Host,
    ) -> Listing {
        let (live, history) = entries(&request.live, snapshot, catalog.as_deref());
        let typed = request.typed.trim().to_owned();
        if typed.is_empty() {
            return Listing { request, catalog, live, named: history, ..Listing::default() };
        }
        let all = [live, history].concat();
        let query = query(&typed, cwd, host);
        if typed.split_whitespace().any(|word| word.starts_with(FILE_PREFIX)) {
            return Listing { request, catalog, unnamed: all, query, ..Listing::default() };
        }
        let ranked = ranking::rank(&typed, all.iter().map(|entry| entry.words.as_str()));
        let pick = |indexes: &[usize]| indexes.iter().map(|&index| all[index].clone()).collect();
        let is_named: HashSet<usize> = ranked.together.iter().copied().collect();
        let unnamed: Vec<usize> = (0..all.len()).filter(|it| !is_named.contains(it)).collect();
        Listing {
            request,
            catalog,
            live: Vec::new(),
            named: pick(&ranked.together),
            loose: pick(&ranked.spread),
            unnamed: pick(&unnamed),
            query,
        }
    }

    pub fn search(&self, snapshot: &Snapshot, catalog: &Catalog, progress: &Progress<Contents>) {
        let Some(query) = &self.query else { return };
        std::thread::sleep(TYPING_PAUSE);
        let mut found = Vec::new();
        let mut left = &self.unnamed[..];
        let mut size = FIRST_ROUND;
        while !left.is_empty() && found.len() < MOST_FOUND && progress.is_wanted() {
            let percent = 100 - left.len() * 100 / self.unnamed.len();
            let extent = Extent::Searching { percent };
            progress.publish(Contents { found: found.clone(), extent });
            let (round, rest) = left.split_at(size.min(left.len()));
            found.extend(search(round, query, snapshot, catalog, progress.host()));
            left = rest;
            size = (size * 2).min(LARGEST_ROUND);
        }
        let extent = if left.is_empty() { Extent::All } else { Extent::Latest };
        progress.publish(Contents { found, extent });
    }
}

/// The live sessions in their order, and all the others with the latest first.
fn entries(
    live: &[Key],
    snapshot: &Snapshot,
    catalog: Option<&Catalog>,
) -> (Vec<Arc<Entry>>, Vec<Arc<Entry>>) {
    let mut in_memory = HashMap::new();
    for session in &snapshot.sessions {
        in_memory.insert(session.key(), Arc::new(Entry::in_memory(session, catalog)));
    }
    let loaded: HashSet<usize> = in_memory.values().filter_map(|entry| entry.archived).collect();
    let live = live.iter().filter_map(|key| in_memory.remove(key)).collect();
    let mut history: Vec<Arc<Entry>> = in_memory.into_values().collect();
    for entry in catalog.map_or(&[][..], |catalog| &catalog.entries) {
        if entry.archived.is_none_or(|index| !loaded.contains(&index)) {
            history.push(entry.clone());
        }
    }
    history.sort_by_key(|entry| (Reverse(entry.last), entry.session));
    (live, history)
}

/// None while too little has been typed. Text that is no regex stands for itself.
fn query(typed: &str, cwd: Option<&str>, host: &dyn Host) -> Option<Query> {
    let mut file = None;
    let mut words = Vec::new();
    for word in typed.split_whitespace() {
        match word.strip_prefix(FILE_PREFIX) {
            Some("") => return None,
            Some(path) => file = Some(WantedFile::new(path.as_ref(), Path::new(cwd.unwrap_or("")))),
            None => words.push(word.strip_prefix('\'').unwrap_or(word)),
        }
    }
    let text = words.join(" ");
    if file.is_none() && text.chars().count() < SHORTEST_TEXT {
        return None;
    }
    let mut pattern = None;
    if !text.is_empty() {
        pattern = Some(Search::new(&text).or_else(|_| Search::new(&regex::escape(&text))).ok()?);
    }
    Some(Query { pattern, file, period: Period::default(), parse_input: host.input_parser() })
}

/// Those of the entries that have hits, in the same order.
fn search(
    entries: &[Arc<Entry>],
    query: &Query,
    snapshot: &Snapshot,
    catalog: &Catalog,
    host: &dyn Host,
) -> Vec<Arc<Found>> {
    let on_disk: Vec<_> = entries.iter().filter_map(|entry| catalog.archived(entry)).collect();
    let mut by_key: HashMap<Key, Vec<Hit>> =
        catalog.archive.search(on_disk, query).into_iter().collect();
    let mut found = Vec::new();
    for entry in entries {
        let mut hits = Vec::new();
        if let Some(Archived { digest, .. }) = catalog.archived(entry) {
            hits = digest.keys.iter().find_map(|key| by_key.remove(key)).unwrap_or_default();
        } else if let Some(session) = snapshot.session(entry.session) {
            hits = query.hits(session, host.bodies(), Masking::Off);
        }
        if !hits.is_empty() {
            hits.truncate(MOST_HITS);
            found.push(Arc::new(Found { entry: entry.clone(), hits }));
        }
    }
    found
}
