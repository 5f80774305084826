//! What the board says of a session without its tree, and all such entries of the history.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use spanwatch_model::insight::{Archived, Digest};
use spanwatch_model::{Key, Session, Time};
use spanwatch_report::{figures, label, text};

use crate::Archive;

/// Its texts are cleaned, but for `id` and `cwd`.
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
    /// Empty if it is unknown.
    pub cost: String,
    pub prompts: u64,
    pub calls: u64,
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
            let entry = Arc::new(Entry::new(digest, Some(index), Some(&*archive)));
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
        let entry = Entry::new(&session.digest(), None, catalog.map(|catalog| &*catalog.archive));
        Entry { last: entry.last.or(session.heard), ..entry }
    }

    fn new(digest: &Digest, archived: Option<usize>, archive: Option<&dyn Archive>) -> Entry {
        let cwd = digest.cwd.as_deref().unwrap_or_default();
        let project = match archive {
            Some(archive) if !cwd.is_empty() => label::folder(&archive.project_of(cwd)),
            _ => label::folder(cwd),
        };
        let title = text::line(digest.title().unwrap_or(&digest.id));
        let agent = text::line(digest.agent.as_deref().unwrap_or_default());
        let branch = text::line(digest.branch.as_deref().unwrap_or_default());
        let totals = &digest.totals;
        Entry {
            session: digest.key(),
            archived,
            words: format!("{title} {project} {branch} {agent} {}", text::line(cwd)),
            id: digest.id.clone(),
            cwd: digest.cwd.clone(),
            project: if project.is_empty() { agent.clone() } else { project },
            agent,
            branch,
            title,
            last: digest.last,
            has_failed: digest.has_failed(),
            cost: if totals.cost().is_known() { figures::cost(totals) } else { String::new() },
            prompts: totals.user_prompts,
            calls: totals.tool_calls,
        }
    }
}
