//! Hermes Agent's `state.db`: a row for each prompt, reply and result, and each session's running
//! totals.

mod session;

use std::collections::VecDeque;

use rusqlite::{Connection, Params};
use rustc_hash::FxHashMap;

pub use self::session::AGENT;
use self::session::Session;
use crate::api::{DatabaseFormat, Home, Places, Sink, Tables};
use crate::transport::sqlite::{RECENT, each_row};

pub static DATABASE: DatabaseFormat = DatabaseFormat {
    producer: "Hermes",
    recognises: |tables| {
        ["sessions", "messages", "schema_version"]
            .iter()
            .all(|name| tables.iter().any(|table| table == name))
    },
    version: Some(("SELECT max(version) FROM schema_version", 22)),
    reader: |origin| Box::new(State { only_recent: origin.discovered, ..State::default() }),
};

/// Totals and titles change in place, with no new message, so this many of the latest sessions are
/// read each time.
const WATCHED: usize = 16;
/// A session that goes on after this many others is read again from its start.
const REMEMBERED: usize = 256;

#[derive(Clone, Default)]
struct State {
    /// At the first read, old sessions are left alone until they change.
    only_recent: bool,
    last_message: i64,
    sessions: FxHashMap<String, Session>,
    /// The sessions in which something new was read, the latest first.
    latest: VecDeque<String>,
}

pub fn homes(places: &Places) -> Vec<Home> {
    let Some(root) = places.folder("HERMES_HOME", ".hermes") else { return Vec::new() };
    // The rest of the folder is large: it holds Hermes itself.
    vec![Home { folder: root.join("state.db"), local: None, holds: |_| true, whole: true }]
}

impl Tables for State {
    fn list_changed(&mut self, database: &Connection) -> rusqlite::Result<Vec<String>> {
        let last: Option<i64> =
            database.query_row("SELECT max(id) FROM messages", [], |row| row.get(0))?;
        let since = if self.only_recent { (crate::api::now() - RECENT).millis() / 1000 } else { 0 };
        let changed = "SELECT DISTINCT session_id FROM messages
            WHERE id > ?1 AND (timestamp >= ?2 OR id = ?3)";
        let mut changed = ids(database, changed, (self.last_message, since, last))?;
        changed.extend(self.latest.iter().take(WATCHED).cloned());
        // Ids begin with the time, which puts a parent before its subagents.
        changed.sort_unstable();
        changed.dedup();
        self.last_message = last.unwrap_or(0);
        self.only_recent = false;
        Ok(changed)
    }

    /// The first time, its subagents are read with it, however old they are.
    fn read_session(
        &mut self,
        id: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        let mut queue = VecDeque::from([id.to_owned()]);
        while let Some(id) = queue.pop_front() {
            if !self.sessions.contains_key(&id) {
                let children =
                    "SELECT id FROM sessions WHERE parent_session_id = ? AND source = 'subagent'";
                let unread = |child: &String| !self.sessions.contains_key(child);
                queue.extend(ids(database, children, [&id])?.into_iter().filter(unread));
            }
            self.read_rows(&id, database, out)?;
        }
        // Its own subagents must not push it out.
        if self.latest.len() > REMEMBERED {
            self.move_to_front(id);
        }
        for id in self.latest.drain(REMEMBERED.min(self.latest.len())..) {
            if self.sessions.get(&id).is_some_and(|session| !session.has_skipped) {
                self.sessions.remove(&id);
            }
        }
        Ok(())
    }

    fn copy(&self) -> Box<dyn Tables> {
        Box::new(self.clone())
    }
}

impl State {
    fn read_rows(
        &mut self,
        id: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        let known = self.sessions.remove(id);
        let is_new = known.is_none();
        let mut session = known.unwrap_or_else(|| Session::new(id));
        let before = session.last_message;
        let read =
            each_row(database, "SELECT * FROM sessions WHERE id = ?", [id], out, |row, out| {
                session.describe(row, out);
            });
        let messages = "SELECT * FROM messages WHERE session_id = ? AND id > ? ORDER BY id";
        let read = read.and_then(|()| {
            each_row(database, messages, (id, before), out, |row, out| {
                session.message(row, &self.sessions, out)
            })
        });
        if is_new || session.last_message > before {
            self.move_to_front(id);
        }
        self.sessions.insert(id.into(), session);
        read
    }

    fn move_to_front(&mut self, id: &str) {
        self.latest.retain(|latest| latest != id);
        self.latest.push_front(id.into());
    }
}

fn ids(
    database: &Connection,
    query: &str,
    parameters: impl Params,
) -> rusqlite::Result<Vec<String>> {
    database.prepare(query)?.query_map(parameters, |row| row.get(0))?.collect()
}
