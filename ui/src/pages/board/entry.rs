//! What the board says of a session without its tree, and all such entries of the history.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use spanwatch_model::insight::{Archived, Digest};
use spanwatch_model::{Key, Session, Time, Totals};
use spanwatch_report::{label, text};

use crate::Archive;

/// Its texts are cleaned, but for `id` and `cwd`, which go into the resume command.
#[derive(Clone)]
pub struct Entry {
    pub session: Key,
    /// Its index in the archive. None for one that is only in memory.
    pub archived: Option<usize>,
    pub id: String,
    pub agent: String,
    pub cwd: Option<String>,
    pub project: String,
    pub branch: String,
    pub title: String,
    pub last: Option<Time>,
    pub has_failed: bool,
    pub totals: Totals,
    /// What a query is matched against.
    pub words: String,
}

/// The history, ready to be listed.
pub struct Catalog {
    pub archive: Box<dyn Archive>,
    /// The latest first.
    pub entries: Vec<Arc<Entry>>,
    by_key: HashMap<Key, Arc<Entry>>,
}

impl Catalog {
    pub fn new(archive: Box<dyn Archive>) -> Catalog {
        let mut entries = Vec::new();
        let mut by_key = HashMap::new();
        for (index, Archived { digest, .. }) in archive.sessions().iter().enumerate() {
            let entry = Arc::new(Entry::archived(digest, index, &*archive));
            by_key.extend(digest.keys.iter().map(|key| (*key, entry.clone())));
            entries.push(entry);
        }
        entries.sort_by_key(|entry| Reverse(entry.last));
        Catalog { archive, entries, by_key }
    }

    pub fn entry_of(&self, session: &Session) -> Option<&Arc<Entry>> {
        session.keys.iter().find_map(|key| self.by_key.get(key))
    }

    pub fn archived(&self, entry: &Entry) -> Option<&Archived> {
        self.archive.sessions().get(entry.archived?)
    }
}

impl Entry {
    pub fn in_memory(session: &Session, catalog: Option<&Catalog>) -> Entry {
        // Only its latest part may be in memory, and its title is at its start.
        if let Some(known) = catalog.and_then(|catalog| catalog.entry_of(session)) {
            return Entry { session: session.key(), ..Entry::clone(known) };
        }
        let about = &session.about;
        let entry = Entry {
            session: session.key(),
            archived: None,
            id: session.id(),
            agent: cleaned(about.agent.get()),
            cwd: about.cwd.get().map(str::to_owned),
            project: String::new(),
            branch: cleaned(about.branch.get()),
            title: label::prose(session.title().unwrap_or_default()),
            last: session.last().or(session.heard),
            has_failed: session.has_failed(),
            totals: session.totals,
            words: String::new(),
        };
        entry.named(catalog.map(|catalog| &*catalog.archive))
    }

    fn archived(digest: &Digest, index: usize, archive: &dyn Archive) -> Entry {
        let entry = Entry {
            session: digest.key(),
            archived: Some(index),
            id: digest.id.clone(),
            agent: cleaned(digest.agent.as_deref()),
            cwd: digest.cwd.clone(),
            project: String::new(),
            branch: cleaned(digest.branch.as_deref()),
            title: label::prose(digest.title().unwrap_or_default()),
            last: digest.last,
            has_failed: digest.has_failed(),
            totals: digest.totals,
            words: String::new(),
        };
        entry.named(Some(archive))
    }

    /// Fills in the project, the words and a missing title.
    fn named(mut self, archive: Option<&dyn Archive>) -> Entry {
        self.project = match (&self.cwd, archive) {
            (Some(cwd), Some(archive)) => label::folder(&archive.project_of(cwd)),
            (Some(cwd), None) => label::folder(cwd),
            (None, _) => self.agent.clone(),
        };
        if self.title.is_empty() {
            self.title = text::line(&self.id);
        }
        let Entry { title, project, branch, agent, cwd, .. } = &self;
        self.words = format!("{title} {project} {branch} {agent} {}", cleaned(cwd.as_deref()));
        self
    }
}

fn cleaned(words: Option<&str>) -> String {
    text::line(words.unwrap_or_default())
}
