//! Whose rollout this is, from its first line, and which of its lines are copies of another
//! thread's.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use rustix::fs::OFlags;
use spanwatch_model::{About, Field, Key, Observation, Rank, Ranked, Role, SessionGap, Time};

use super::context::{DIALECT, point_in};
use super::line::Payload;
use crate::agents::codex::read::lock::{self, Locking};
use crate::agents::codex::read::nodes::{AGENT, session_key, subagent};
use crate::agents::codex::read::{home, switches};
use crate::api::{Origin, Sink};
use crate::storage::bodies::open_regular;
use crate::wire::json::Raw;

pub const REVIEWER: &str = "review";

const LONGEST_FIRST_LINE: u64 = 16 << 20;
/// Copied lines are written in one go, and dated then.
const COPYING_PAUSE: Duration = Duration::from_millis(500);

pub struct Thread {
    pub session: Key,
    /// Tells the files of one thread apart.
    pub file: Key,
    pub layout: Layout,
    /// Set for a subagent's thread.
    pub agent: Option<Key>,
    /// Whether it goes on from another file, whose running totals it starts with.
    pub inherits: bool,
    id: String,
    parent: Option<String>,
    nickname: String,
    base: Option<Base>,
    started: Option<Time>,
    about: About,
    copies: Copies,
}

/// How a rollout records what Codex's own screen shows.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    /// As events of many types, which differ between versions.
    #[default]
    Events,
    /// As items, in numbered lines. Codex calls this paginated.
    Items,
}

/// The file that this one goes on from. A rewind begins a new file for the same thread, and a fork
/// one for a new thread.
struct Base {
    rollout: String,
    /// Its lines from this one on are not part of the conversation.
    end_ordinal: Option<u64>,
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
        let history_base = meta.get("history_base").object();
        let base = history_base.get("thread_id").str().map(|rollout| Base {
            rollout: rollout.into(),
            end_ordinal: history_base.get("end_ordinal_exclusive").u64(),
        });
        let is_paginated = meta.get("history_mode").is("paginated");
        let is_reviewer = meta.get("source").get("subagent").is(REVIEWER);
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
            branch: Ranked::new(rank, meta.get("git").get("branch").str()),
            version: Ranked::new(rank, meta.get("cli_version").str()),
            ..About::new(AGENT, "")
        };
        Some(Thread {
            agent: parent.as_ref().map(|_| Key::new(Role::Agent, id.as_bytes())),
            layout: if is_paginated { Layout::Items } else { Layout::Events },
            inherits: is_fork || parent.is_some() || base.is_some(),
            parent: parent.map(Into::into),
            nickname: if is_reviewer {
                REVIEWER.into()
            } else {
                meta.get("agent_nickname").text().into()
            },
            // A later file of a thread can repeat the time at which the thread began.
            started: if base.is_some() {
                written
            } else {
                meta.get("timestamp").time().or(written)
            },
            base,
            about,
            copies,
            ..Thread::named(&id)
        })
    }

    /// A thread whose first line is lost.
    pub fn named(id: &str) -> Thread {
        Thread {
            session: session_key(id),
            file: session_key(id),
            layout: Layout::Events,
            agent: None,
            inherits: false,
            id: id.into(),
            parent: None,
            nickname: String::new(),
            base: None,
            started: None,
            about: About::new(AGENT, id),
            copies: Copies::None,
        }
    }

    pub fn is_reviewer(&self) -> bool {
        self.nickname == REVIEWER
    }

    pub fn is_child_of(&self, session: Key) -> bool {
        self.parent.as_deref().map(session_key) == Some(session)
    }

    /// Reports the thread, and asks for the files that belong with this one.
    pub fn introduce(&mut self, origin: &Origin, out: &mut Sink<'_>) {
        out.about(self.session, self.about.clone());
        let path = origin.path.as_deref();
        if let Some(titles) = path.and_then(home::titles_of) {
            out.follow(titles);
        }
        if let Some(path) = path {
            self.follow_other_parts(path, out);
        }
        let Some(parent) = &self.parent else {
            let locking = match self.layout {
                Layout::Items => Locking::Always,
                Layout::Events => Locking::Unknown,
            };
            if let Some(path) = path {
                lock::watch(&self.id, locking, path, out);
            }
            return;
        };
        out.observe(self.session, Observation::SameSession(session_key(parent)));
        let agent = subagent(&DIALECT, &self.id).named(&self.nickname);
        out.mention(self.session, agent.starting(self.started));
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

    fn follow_other_parts(&mut self, path: &Path, out: &mut Sink<'_>) {
        for later in home::later_parts_beside(&self.id, path) {
            out.follow(later);
        }
        let Some(base) = &self.base else { return };
        let own = home::rollout_in(path).filter(|&own| own != self.id);
        if own.is_none() && base.rollout != self.id {
            // It is a fork, which shows only its own turns.
            return;
        }
        self.file = session_key(own.unwrap_or(&self.id));
        if let (Some(end), Some(at)) = (base.end_ordinal, self.started) {
            let point = point_in(session_key(&base.rollout), end);
            out.observe(self.session, Observation::Continues { point, at });
        }
        match home::find_rollout(&base.rollout, path) {
            Some(earlier) if home::thread_in(&earlier) == Some(&self.id) => out.follow(earlier),
            // A fork can be rewound into the history that it was made from.
            Some(_) => {}
            None => {
                let remedy = &switches::EARLIER_FILE;
                let gap = SessionGap { field: Field::Records, remedy, key: self.file };
                out.observe(self.session, Observation::Gap(gap));
                out.pass_over("the file with the start of this thread was not found");
            }
        }
    }
}
