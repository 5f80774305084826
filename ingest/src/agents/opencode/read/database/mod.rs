//! `opencode.db`, which holds every project's sessions. Each version has tables of its own.
//!
//! The file also holds credentials. Every query is in `tables`, and names only the tables of
//! sessions and messages.

mod tables;
mod version_1;
mod version_2;

use std::hash::{Hash, Hasher};

use rusqlite::Connection;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use spanwatch_model::{Channel, Counted, Dialect, Report, Time};

use self::tables::{Listed, Message, Position, SessionRow, Version};
use super::conversation::Conversation;
use crate::api::{DatabaseFormat, Sink, Tables, now};
use crate::transport::sqlite::RECENT;
use crate::wire::json::{self, Object};

pub static DATABASE: DatabaseFormat = DatabaseFormat {
    producer: "OpenCode",
    recognises: tables::are_opencodes,
    version: Some((tables::LATEST_MIGRATION, 20261030054400)),
    reader: |origin| {
        Box::new(Sessions { only_recent: origin.discovered, known: FxHashMap::default() })
    },
};

/// It has the errors that ended a turn. One that was retried leaves no row.
static DIALECT: Dialect = Dialect {
    name: "OpenCode database",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};

/// Bounds the climb from a subagent to its session, should the rows form a circle.
const DEEPEST_SUBAGENT: usize = 32;

#[derive(Clone)]
struct Sessions {
    /// At the first read, old sessions are left alone until they change.
    only_recent: bool,
    known: FxHashMap<(Version, String), Known>,
}

#[derive(Clone, Default)]
struct Known {
    updated: Option<Time>,
    /// Set from when it is listed as changed until it has been read.
    unread: Option<Listed>,
    /// None until it has been read, and again once it is old.
    tail: Option<Box<Tail>>,
    has_skipped: bool,
}

/// Rows are updated in place, but only the latest assistant's message and those after it. So that
/// tail is all that is read again.
#[derive(Clone)]
struct Tail {
    start: Position,
    /// As it stood before the tail.
    conversation: Conversation,
    /// The hash of the tail's rows, when they were last read.
    seen: Option<u64>,
    row: Option<SessionRow>,
    /// Whether the session begins with copies of another's messages.
    is_fork: bool,
}

impl Tables for Sessions {
    fn list_changed(&mut self, database: &Connection) -> rusqlite::Result<Vec<String>> {
        let listed = tables::sessions(database)?;
        let recently = Some(now() - RECENT);
        // A session's row does not change with each of its messages, so a recent one is always
        // looked at.
        let mut may_have_news = Vec::with_capacity(listed.len());
        for (position, session) in listed.iter().enumerate() {
            let known = self.known.get(&(session.version, session.id.clone()));
            let has_changed = match known {
                Some(known) => known.updated != session.updated,
                None => !self.only_recent || position == 0,
            };
            may_have_news.push(has_changed || session.updated > recently);
        }

        // A session is shown with all its subagents, however old.
        let roots = roots(&listed);
        let with_news = roots.iter().zip(&may_have_news).filter(|(_, has_news)| **has_news);
        let wanted: FxHashSet<&str> = with_news.map(|(root, _)| *root).collect();
        let mut changed = Vec::new();
        for (position, session) in listed.iter().enumerate() {
            let known = self.known.entry((session.version, session.id.clone())).or_default();
            known.updated = session.updated;
            if !wanted.contains(roots[position]) {
                known.tail.take_if(|_| !known.has_skipped);
            } else if may_have_news[position] || known.tail.is_none() {
                known.unread = Some(session.clone());
                changed.push(session.id.clone());
            }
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
        for version in [Version::Two, Version::One] {
            let Some(known) = self.known.get_mut(&(version, id.to_owned())) else { continue };
            let Some(session) = &known.unread else { continue };
            let tail = match &mut known.tail {
                Some(tail) => tail,
                none => none.insert(Box::new(Tail::new(session, database)?)),
            };
            let skipped = out.skipped_so_far();
            tail.read(session, database, out)?;
            known.has_skipped |= out.skipped_so_far() > skipped;
            known.unread = None;
        }
        Ok(())
    }

    fn copy(&self) -> Box<dyn Tables> {
        Box::new(self.clone())
    }
}

/// For each session, the id of the one that it is a subagent of, or else its own.
fn roots(listed: &[Listed]) -> Vec<&str> {
    let mut parents = FxHashMap::default();
    for session in listed {
        if let Some(parent) = &session.parent {
            parents.insert(session.id.as_str(), parent.as_str());
        }
    }
    let mut roots = Vec::with_capacity(listed.len());
    for session in listed {
        let mut root = session.id.as_str();
        for _ in 0..DEEPEST_SUBAGENT {
            let Some(parent) = parents.get(root) else { break };
            root = parent;
        }
        roots.push(root);
    }
    roots
}

impl Tail {
    fn new(session: &Listed, database: &Connection) -> rusqlite::Result<Tail> {
        Ok(Tail {
            start: tables::first_position(session, database)?,
            conversation: Conversation::new(&session.id, &DIALECT),
            seen: None,
            row: None,
            is_fork: false,
        })
    }

    fn read(
        &mut self,
        session: &Listed,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        let Some(row) = tables::session(session, database)? else { return Ok(()) };
        let mut messages = tables::messages(session, &self.start, database)?;
        // A fork's copies have new ids, and their old times.
        let is_copy = |message: &Message| message.created < row.info.created;
        self.is_fork |= messages.iter().any(is_copy);
        messages.retain(|message| !is_copy(message));

        if self.row.as_ref() != Some(&row) {
            self.conversation.describe(&row.info, out);
            self.report_totals(&row, out);
            self.row = Some(row);
        }
        if self.seen != Some(hash_of(&messages)) {
            self.read_messages(session.version, &messages, out);
        }
        Ok(())
    }

    fn read_messages(&mut self, version: Version, messages: &[Message], out: &mut Sink<'_>) {
        let last_reply = messages.iter().rposition(|message| message.kind == "assistant");
        let mut conversation = self.conversation;
        for (position, message) in messages.iter().enumerate() {
            if Some(position) == last_reply {
                self.start = message.position.clone();
                self.conversation = conversation;
            }
            let Ok(data) = json::read::<Object<'_>>(&message.data) else {
                out.damaged("a message is not valid JSON");
                continue;
            };
            let is_superseded = Some(position) < last_reply;
            let row = MessageRow { message, data, is_superseded };
            out.with_record(&message.data, |out| match version {
                Version::One => version_1::read(&row, &mut conversation, out),
                Version::Two => version_2::read(&row, &mut conversation, out),
            });
            // Version 1 stores a prompt when it is typed, and takes it up when this step is over.
            if version == Version::One && Some(position) == last_reply && row.is_open() {
                break;
            }
        }
        self.seen = Some(hash_of(&messages[last_reply.unwrap_or(0)..]));
    }

    /// The request for a title has no row, and is only in these.
    fn report_totals(&self, row: &SessionRow, out: &mut Sink<'_>) {
        // A fork that version 1 made has its copies in its totals.
        let has_copies = self.is_fork && !row.is_linked_fork;
        if has_copies || row.usage.tokens.total() <= Some(0) {
            return;
        }
        let session = self.conversation.session;
        let report = Report {
            key: session,
            channel: DIALECT.channel,
            at: row.info.created,
            usage: row.usage,
            llm_requests: None,
        };
        out.report(session, report);
    }
}

/// A message, with its `data` read.
struct MessageRow<'a> {
    message: &'a Message,
    data: Object<'a>,
    /// Whether a later reply has begun, so that this will change no more.
    is_superseded: bool,
}

impl MessageRow<'_> {
    fn time(&self, name: &str) -> Option<Time> {
        self.data.get("time").get(name).time()
    }

    fn is_open(&self) -> bool {
        self.time("completed").is_none()
    }

    /// Hands over each of its parts, as the raw record of the facts that are made from it.
    fn each_part<'a>(
        &'a self,
        out: &mut Sink<'_>,
        mut read: impl FnMut(&Object<'a>, &mut Sink<'_>),
    ) {
        for part in &self.message.parts {
            match json::read(part) {
                Ok(members) => out.with_record(part, |out| read(&members, out)),
                Err(_) => out.damaged("a part of a message is not valid JSON"),
            }
        }
    }
}

fn hash_of(messages: &[Message]) -> u64 {
    let mut hasher = FxHasher::default();
    messages.hash(&mut hasher);
    hasher.finish()
}
