//! Whose rollout this is, from its first line, and which of its lines are copies of another
//! thread's.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use rustix::fs::OFlags;
use spanwatch_model::{About, Key, Observation, Rank, Ranked, Role, Time};

use super::context::DIALECT;
use super::line::Payload;
use crate::agents::codex::read::home;
use crate::agents::codex::read::nodes::{AGENT, session_key, subagent};
use crate::api::{Origin, Sink};
use crate::storage::bodies::open_regular;
use crate::wire::json::Raw;

const LONGEST_FIRST_LINE: u64 = 16 << 20;
/// Copied lines are written in one go, and dated then.
const COPYING_PAUSE: Duration = Duration::from_millis(500);

pub struct Thread {
    pub session: Key,
    /// Set for a subagent's thread.
    pub agent: Option<Key>,
    /// Whether its running totals start from another thread's.
    pub inherits: bool,
    id: String,
    parent: Option<String>,
    nickname: String,
    started: Option<Time>,
    about: About,
    copies: Copies,
}

enum Copies {
    None,
    BeforeOrdinal(u64),
    /// An older fork, which does not say where its own lines start. `latest` is set while the copy
    /// lasts.
    Unmarked {
        latest: Option<Time>,
    },
}

impl Thread {
    /// For a reader that may start in the middle of its file.
    pub fn of_file(path: &Path) -> Option<Thread> {
        let mut first = String::new();
        let file = open_regular(path, OFlags::empty()).ok()?;
        BufReader::new(file.take(LONGEST_FIRST_LINE)).read_line(&mut first).ok()?;
        let line = Raw::of(first.trim_start_matches('\u{feff}')).object();
        if !line.get("type").is("session_meta") {
            return None;
        }
        Thread::of(line.get("payload"), line.get("timestamp").time())
    }

    pub fn of(meta: Raw<'_>, written: Option<Time>) -> Option<Thread> {
        let meta = meta.object();
        let id = meta.get("id").str()?;
        let spawned_by =
            meta.get("source").get("subagent").get("thread_spawn").get("parent_thread_id");
        let parent = meta.get("parent_thread_id").or(spawned_by).str();
        let is_fork = meta.has("forked_from_id");
        let copies = match meta.get("subagent_history_start_ordinal").u64() {
            Some(ordinal) => Copies::BeforeOrdinal(ordinal),
            None if is_fork && !meta.has("history_base") => Copies::Unmarked { latest: written },
            None => Copies::None,
        };
        // A subagent speaks for its session only until the main thread does.
        let rank = if parent.is_some() { Rank::Mentioned } else { Rank::Own };
        let root = parent.clone().map(|parent| meta.get("session_id").str().unwrap_or(parent));
        let about = About {
            id: Ranked::new(rank, root.as_ref().or(Some(&id))),
            cwd: Ranked::new(rank, meta.get("cwd").str()),
            version: Ranked::new(rank, meta.get("cli_version").str()),
            ..About::new(AGENT, "")
        };
        Some(Thread {
            agent: parent.as_ref().map(|_| Key::new(Role::Agent, id.as_bytes())),
            inherits: is_fork || parent.is_some(),
            parent: parent.map(Into::into),
            nickname: meta.get("agent_nickname").text().into(),
            started: meta.get("timestamp").time().or(written),
            about,
            copies,
            ..Thread::named(&id)
        })
    }

    /// A thread whose first line is lost.
    pub fn named(id: &str) -> Thread {
        Thread {
            session: session_key(id),
            agent: None,
            inherits: false,
            id: id.into(),
            parent: None,
            nickname: String::new(),
            started: None,
            about: About::new(AGENT, id),
            copies: Copies::None,
        }
    }

    pub fn introduce(&self, origin: &Origin, out: &mut Sink<'_>) {
        out.about(self.session, self.about.clone());
        let path = origin.path.as_deref();
        if let Some(titles) = path.and_then(home::titles_of) {
            out.follow(titles);
        }
        let Some(parent) = &self.parent else { return };
        out.observe(self.session, Observation::SameSession(session_key(parent)));
        out.mention(
            self.session,
            subagent(&DIALECT, &self.id).named(&self.nickname).starting(self.started),
        );
        if origin.discovered
            && let Some(rollout) = path.and_then(|path| home::find_rollout(parent, path))
        {
            out.follow(rollout);
        }
    }

    /// Whether a line belongs to the history that this thread was started with. It must see every
    /// line, in order.
    pub fn is_copy(&mut self, ordinal: Option<u64>, at: Time, payload: &Payload<'_>) -> bool {
        match &mut self.copies {
            Copies::None => false,
            Copies::BeforeOrdinal(first) => ordinal.is_some_and(|ordinal| ordinal < *first),
            Copies::Unmarked { latest } => {
                let turn = payload.turn_id.str().and_then(|id| home::created(&id));
                let older = turn.zip(home::created(&self.id)).map(|(turn, thread)| turn < thread);
                let is_copy =
                    older.unwrap_or(latest.is_some_and(|latest| at.since(latest) < COPYING_PAUSE));
                *latest = is_copy.then_some(at);
                is_copy
            }
        }
    }
}
