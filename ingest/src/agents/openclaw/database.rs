//! `openclaw-agent.sqlite`: one agent's sessions, with an entry or a trajectory event in each row.

use std::io::{self, Read};

use rusqlite::{Connection, OptionalExtension, Row};
use rustc_hash::FxHashMap;

use super::keys::session_key;
use super::trajectory;
use super::transcript::{Transcript, is_subagent};
use crate::api::{DatabaseFormat, Reader, Sink, Tables};
use crate::transport::decoder::LONGEST_RECORD;
use crate::transport::sqlite::RECENT;
use crate::wire::json::Raw;

pub static DATABASE: DatabaseFormat = DatabaseFormat {
    producer: "OpenClaw",
    recognises: |tables| tables.iter().any(|table| table == "transcript_events"),
    version: Some(("PRAGMA user_version", 23)),
    reader: |origin| {
        Box::new(Sessions { only_recent: origin.discovered, known: FxHashMap::default() })
    },
};

/// The sessions, newest first, each with what shows that it has changed. The subqueries only look
/// at an index's end.
const SESSIONS: &str = "SELECT session_id, session_key, updated_at,
    (SELECT max(seq) FROM transcript_events e WHERE e.session_id = w.session_id)
    FROM session_windows w ORDER BY updated_at DESC";

#[derive(Clone)]
struct Sessions {
    /// At the first read, old sessions are left alone until they change.
    only_recent: bool,
    known: FxHashMap<String, Session>,
}

#[derive(Clone, Default)]
struct Session {
    name: String,
    seen: Version,
    is_recent: bool,
    has_skipped: bool,
    /// None until it has been read, and again once it is old.
    cursor: Option<Box<Cursor>>,
}

#[derive(Clone, Default)]
struct Cursor {
    transcript: Option<Transcript>,
    /// It changes when the transcript is rewritten.
    generation: Option<String>,
    next_entry: i64,
    next_event: i64,
}

/// It moves when a session's transcript changes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Version {
    updated_at: Option<i64>,
    last_entry: Option<i64>,
}

/// A row of [`SESSIONS`].
struct Listed {
    id: String,
    name: String,
    version: Version,
}

impl Tables for Sessions {
    fn list_changed(&mut self, database: &Connection) -> rusqlite::Result<Vec<String>> {
        let listed = |row: &Row<'_>| {
            let version = Version { updated_at: row.get(2).ok(), last_entry: row.get(3).ok() };
            Ok(Listed { id: row.get(0)?, name: row.get(1)?, version })
        };
        let sessions: Vec<Listed> =
            database.prepare(SESSIONS)?.query_map([], listed)?.collect::<Result<_, _>>()?;
        let recently = (crate::api::now() - RECENT).millis();
        let mut changed = Vec::new();
        for (position, Listed { id, name, version }) in sessions.into_iter().enumerate() {
            let is_recent = version.updated_at > Some(recently);
            let session = self.known.entry(id.clone()).or_default();
            let is_left_alone = self.only_recent && position > 0 && !is_recent;
            // The trajectory grows without the version moving, so a recent session is always looked
            // at.
            if !is_left_alone && (is_recent || session.seen != version) {
                changed.push(id);
            } else {
                session.forget_cursor();
            }
            session.is_recent = is_recent;
            session.name = name;
            session.seen = version;
        }
        self.only_recent = false;
        Ok(changed)
    }

    fn read_session(
        &mut self,
        id: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        let Some(session) = self.known.get_mut(id) else { return Ok(()) };
        let skipped = out.skipped_so_far();
        session.cursor.get_or_insert_default().read(id, &session.name, database, out)?;
        session.has_skipped |= out.skipped_so_far() > skipped;
        if !session.is_recent {
            session.forget_cursor();
        }
        Ok(())
    }

    fn copy(&self) -> Box<dyn Tables> {
        Box::new(self.clone())
    }
}

impl Session {
    fn forget_cursor(&mut self) {
        if !self.has_skipped {
            self.cursor = None;
        }
    }
}

impl Cursor {
    fn read(
        &mut self,
        id: &str,
        name: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        // Other versions may lack the watermarks and the trajectory, and the transcript is whole
        // without them.
        let watermark = "SELECT generation FROM transcript_rewrite_watermarks WHERE session_id = ?";
        let generation =
            database.query_row(watermark, [id], |row| row.get(0)).optional().ok().flatten();
        if self.generation != generation {
            self.generation = generation;
            self.transcript = None;
            self.next_entry = 0;
        }
        let transcript = self.transcript.get_or_insert_with(|| {
            if is_subagent(name) {
                Transcript::of_subagent(id, name, out)
            } else {
                Transcript::new(id)
            }
        });
        each_event(database, "transcript_events", id, &mut self.next_entry, |json| {
            let Some(json) = json else {
                out.damaged("a row holds neither JSON nor zstd");
                return;
            };
            if out.with_record(json, |out| transcript.record(json, out)).is_err() {
                out.damaged("a record is not valid JSON");
            }
        })?;
        if database.table_exists(None, "trajectory_runtime_events")? {
            each_event(database, "trajectory_runtime_events", id, &mut self.next_event, |json| {
                trajectory::read(session_key(id), &Raw::of(json.unwrap_or_default()).object(), out);
            })?;
        }
        Ok(())
    }
}

/// Hands over a session's rows from number `next` on, and moves it past them.
fn each_event(
    database: &Connection,
    table: &str,
    session: &str,
    next: &mut i64,
    mut read: impl FnMut(Option<&str>),
) -> rusqlite::Result<()> {
    let mut statement = database.prepare(&format!(
        "SELECT * FROM {table} WHERE session_id = ? AND seq >= ? ORDER BY seq"
    ))?;
    let mut rows = statement.query((session, *next))?;
    while let Some(row) = rows.next()? {
        read(json_of(row).as_deref());
        *next = row.get::<_, i64>("seq")?.saturating_add(1);
    }
    Ok(())
}

/// Long entries are stored as one zstd frame.
fn json_of(row: &Row<'_>) -> Option<String> {
    let stored = |column| row.get_ref(column).ok()?.as_bytes().ok();
    if let Some(json) = stored("event_json") {
        return Some(String::from_utf8_lossy(json).into_owned());
    }
    let mut json = Vec::new();
    let inflated =
        crate::transport::stream::decode(io::Cursor::new(stored("event_zstd")?.to_vec())).ok()?;
    inflated.take(LONGEST_RECORD as u64).read_to_end(&mut json).ok()?;
    Some(String::from_utf8_lossy(&json).into_owned())
}
