//! Every query that is put to OpenCode's database.

use rusqlite::{Connection, OptionalExtension, Row};
use spanwatch_model::{Time, Tokens, Usage};

use crate::agents::opencode::read::conversation::Info;
use crate::agents::opencode::read::step;
use crate::wire::json::{self, Raw};

/// A migration's id starts with its date and time.
pub const LATEST_MIGRATION: &str = "SELECT CAST(substr(max(id), 1, 14) AS INTEGER) FROM migration";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Version {
    One,
    Two,
}

/// As much of a session as shows whether it has changed.
#[derive(Clone)]
pub struct Listed {
    pub version: Version,
    pub id: String,
    pub parent: Option<String>,
    pub updated: Option<Time>,
}

#[derive(Clone, PartialEq)]
pub struct SessionRow {
    pub info: Info,
    /// Without its subagents'.
    pub usage: Usage,
    /// Version 2 notes what a session was forked from.
    pub is_linked_fork: bool,
}

/// Where a message stands in its session.
#[derive(Clone, Default, Hash)]
pub struct Position {
    /// `seq` in version 2, and the time of its creation in version 1.
    order: i64,
    pub id: String,
}

#[derive(Hash)]
pub struct Message {
    pub position: Position,
    /// `user`, `assistant` and so on.
    pub kind: String,
    pub created: Option<Time>,
    pub updated: Option<Time>,
    pub data: String,
    /// The `data` of each.
    pub parts: Vec<String>,
}

/// It also takes a database whose sessions are in tables that we do not know, so that this is said.
pub fn are_opencodes(tables: &[String]) -> bool {
    let has = |name: &str| tables.iter().any(|table| table == name);
    has("session_v2")
        || (has("session") && has("message") && has("part"))
        || (has("project") && has("control_account"))
}

/// Newest first. An upgrade copies sessions and keeps their old rows, so one can be listed twice.
pub fn sessions(database: &Connection) -> rusqlite::Result<Vec<Listed>> {
    let has_version_2 = database.table_exists(None, Version::Two.sessions())?;
    let mut listed = Vec::new();
    if has_version_2 {
        listed.extend(sessions_of(Version::Two, database)?);
    }
    if !has_version_2 || database.table_exists(None, Version::One.sessions())? {
        listed.extend(sessions_of(Version::One, database)?);
    }
    listed.sort_by_key(|session| std::cmp::Reverse(session.updated));
    Ok(listed)
}

fn sessions_of(version: Version, database: &Connection) -> rusqlite::Result<Vec<Listed>> {
    let query = format!("SELECT id, parent_id, time_updated FROM {}", version.sessions());
    let listed = |row: &Row<'_>| {
        let id = text(row, "id").unwrap_or_default();
        Ok(Listed {
            version,
            id,
            parent: text(row, "parent_id"),
            updated: time(row, "time_updated"),
        })
    };
    database.prepare(&query)?.query_map([], listed)?.collect()
}

/// None if it has been deleted since it was listed. A column that is missing costs only its field.
pub fn session(session: &Listed, database: &Connection) -> rusqlite::Result<Option<SessionRow>> {
    let query = format!("SELECT * FROM {} WHERE id = ?", session.version.sessions());
    let read = |row: &Row<'_>| {
        let info = Info {
            id: session.id.clone(),
            parent: session.parent.clone(),
            title: text(row, "title"),
            directory: text(row, "directory"),
            version: text(row, "version"),
            agent: text(row, "agent"),
            created: time(row, "time_created"),
            updated: time(row, "time_updated"),
        };
        let is_linked_fork = text(row, "fork_session_id").is_some();
        Ok(SessionRow { info, usage: usage(row), is_linked_fork })
    };
    database.query_row(&query, [&session.id], read).optional()
}

/// Where to begin. Of an upgraded session's old rows, only those are read that version 1 has added
/// since.
pub fn first_position(session: &Listed, database: &Connection) -> rusqlite::Result<Position> {
    let is_upgraded =
        session.version == Version::One && database.table_exists(None, Version::Two.sessions())?;
    if !is_upgraded {
        return Ok(Position::default());
    }
    let query = "SELECT max(copy.time_updated) FROM session_message copy JOIN message USING (id)
        WHERE copy.session_id = ?";
    let copied_until: Option<i64> = database.query_row(query, [&session.id], |row| row.get(0))?;
    Ok(Position { order: copied_until.map_or(0, |time| time.saturating_add(1)), id: String::new() })
}

/// In order, from `start` on.
pub fn messages(
    session: &Listed,
    start: &Position,
    database: &Connection,
) -> rusqlite::Result<Vec<Message>> {
    let query = match session.version {
        Version::One => {
            "SELECT id, time_created AS position, time_created, time_updated, data FROM message
             WHERE session_id = ? AND (time_created, id) >= (?, ?) ORDER BY time_created, id"
        }
        Version::Two => {
            "SELECT id, seq AS position, type, time_created, time_updated, data FROM session_message
             WHERE session_id = ? AND (seq, id) >= (?, ?) ORDER BY seq"
        }
    };
    let mut messages: Vec<Message> = database
        .prepare(query)?
        .query_map((&session.id, start.order, &start.id), |row| Ok(message(row)))?
        .collect::<Result<_, _>>()?;

    let query = match session.version {
        Version::One => "SELECT data FROM part WHERE message_id = ? ORDER BY id",
        Version::Two if database.table_exists(None, "session_part")? => {
            "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
        }
        Version::Two => return Ok(messages),
    };
    let mut parts = database.prepare(query)?;
    for message in &mut messages {
        let data = |row: &Row<'_>| Ok(text(row, "data").unwrap_or_default());
        message.parts = parts.query_map([&message.position.id], data)?.collect::<Result<_, _>>()?;
    }
    Ok(messages)
}

impl Version {
    fn sessions(self) -> &'static str {
        match self {
            Version::One => "session",
            Version::Two => "session_v2",
        }
    }
}

fn message(row: &Row<'_>) -> Message {
    let data = text(row, "data").unwrap_or_default();
    let id = text(row, "id").unwrap_or_default();
    Message {
        position: Position { order: row.get("position").unwrap_or(0), id },
        kind: text(row, "type").unwrap_or_else(|| Raw::of(&data).get("role").text().into()),
        created: time(row, "time_created"),
        updated: time(row, "time_updated"),
        data,
        parts: Vec::new(),
    }
}

fn usage(row: &Row<'_>) -> Usage {
    let count = |column| u64::try_from(row.get::<_, i64>(column).ok()?).ok();
    let reasoning = count("tokens_reasoning").unwrap_or(0);
    let tokens = Tokens {
        input: count("tokens_input"),
        output: count("tokens_output").map(|output| output.saturating_add(reasoning)),
        cache_read: count("tokens_cache_read"),
        cache_write: count("tokens_cache_write"),
    };
    Usage { cost: step::cost(row.get("cost").ok()), ..tokens.into() }
}

fn text(row: &Row<'_>, column: &str) -> Option<String> {
    Some(json::text(row.get_ref(column).ok()?.as_bytes().ok()?).into_owned())
}

fn time(row: &Row<'_>, column: &str) -> Option<Time> {
    Time::from_millis(row.get(column).ok()?)
}
