//! Which of a database's sessions are still to be read. News is read before more history.

use std::collections::VecDeque;

use rusqlite::Connection;
use rustc_hash::FxHashSet;
use spanwatch_model::{Key, Role};

use super::Problem;
use crate::api::{DatabaseFormat, Origin, Sink, Tables};

/// With this many observations in hand, no further session is begun before they are delivered.
const STEP: usize = 10_000;

pub struct Progress {
    pub format: &'static DatabaseFormat,
    tables: Box<dyn Tables>,
    /// Whether the sessions have been listed since the database last changed.
    pub is_listed: bool,
    /// How many sessions the first listing had. None before it.
    listed_at_first: Option<usize>,
    /// Whether anything has been read.
    has_begun: bool,
    queues: Queues,
}

/// Of the ids of sessions.
#[derive(Clone, Default)]
struct Queues {
    /// From the first listing.
    history: VecDeque<String>,
    /// From later ones.
    news: VecDeque<String>,
    /// These are tried again after the next listing.
    failed: FxHashSet<String>,
}

impl Progress {
    pub fn new(format: &'static DatabaseFormat, origin: &Origin) -> Progress {
        Progress {
            format,
            tables: (format.reader)(origin),
            is_listed: false,
            listed_at_first: None,
            has_begun: false,
            queues: Queues::default(),
        }
    }

    pub fn has_unread(&self) -> bool {
        !self.queues.history.is_empty() || !self.queues.news.is_empty()
    }

    /// About how many of the file's bytes are history that has not been read.
    pub fn unread_share_of(&self, len: u64) -> u64 {
        let all = self.listed_at_first.unwrap_or(0).max(1);
        len / all as u64 * self.queues.history.len() as u64
    }

    pub fn list(&mut self, database: &Connection, out: &Sink<'_>) -> rusqlite::Result<()> {
        let mut changed = self.tables.list_changed(database)?;
        changed.retain(|id| out.wants(Key::new(Role::Session, id)));
        self.is_listed = true;
        let Queues { history, news, failed } = &mut self.queues;
        if self.listed_at_first.is_none() {
            self.listed_at_first = Some(changed.len());
            *history = changed.into();
            return Ok(());
        }
        let queued: FxHashSet<&String> = news.iter().collect();
        changed.retain(|id| !queued.contains(id));
        news.extend(changed);
        history.extend(failed.drain());
        Ok(())
    }

    /// A session that cannot be read costs only itself. The last such problem is returned.
    pub fn read_some(&mut self, database: &Connection, out: &mut Sink<'_>) -> Result<(), Problem> {
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        let Queues { history, news, failed } = &mut self.queues;
        let read = read_queue(news, failed, &mut *self.tables, database, out);
        if out.addresses().len() > 0 || history.is_empty() || matches!(read, Err(Problem::Locked)) {
            return read;
        }
        // A commit has no bearing on the age of what was there before it.
        out.is_history |= has_begun;
        read_queue(history, failed, &mut *self.tables, database, out).and(read)
    }
}

impl Clone for Progress {
    fn clone(&self) -> Progress {
        Progress { tables: self.tables.copy(), queues: self.queues.clone(), ..*self }
    }
}

fn read_queue(
    queue: &mut VecDeque<String>,
    failed: &mut FxHashSet<String>,
    tables: &mut dyn Tables,
    database: &Connection,
    out: &mut Sink<'_>,
) -> Result<(), Problem> {
    let mut read = Ok(());
    while out.addresses().len() < STEP
        && let Some(id) = queue.pop_front()
    {
        match tables.read_session(&id, database, out).map_err(Problem::from) {
            Ok(()) => {}
            Err(Problem::Locked) => {
                queue.push_front(id);
                return Err(Problem::Locked);
            }
            Err(problem) => {
                failed.insert(id);
                read = Err(problem);
            }
        }
    }
    read
}
