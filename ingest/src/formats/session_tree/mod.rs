//! A session file that several agents share: a header, and then entries that name their parents.
//!
//! ```json
//! {"type": "session", "version": 3, "id": "…", "timestamp": "…", "cwd": "…"}
//! {"type": "message", "id": "…", "parentId": "…", "timestamp": "…", "message": {"role": "user"}}
//! ```
//!
//! An agent's reader gives each entry to [`Transcript::entry`], and gets the messages back. It
//! makes facts of those with the methods in `messages`, and adds what is its own.

mod messages;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Dialect, Fact, Field, Hint, Key, Kind, Note, Purpose, Rank, Ranked, Role, Time,
};

pub use self::messages::{Message, Reply, text_of, usage};
use crate::api::Sink;
use crate::wire::json::Object;

/// How far the reading of one session has got.
#[derive(Clone)]
pub struct Transcript {
    pub session: Key,
    pub dialect: &'static Dialect,
    agent: &'static str,
    /// Set in a subagent's session, whose work all goes under one node.
    subagent: Option<Key>,
    turn: Option<Key>,
    /// The time of the latest entry or message.
    latest: Option<Time>,
    /// A fork begins with copies of its parent's entries, which are older than this.
    forked: Option<Time>,
    /// That of the latest reply.
    model: String,
    /// By id, the calls that have no result yet. A later reply can use an id again.
    unanswered: FxHashMap<String, Key>,
}

pub fn recognises(entry: &Object<'_>) -> bool {
    let is_header = entry.get("type").is("session") && entry.has("version") && entry.has("cwd");
    let is_message =
        entry.get("type").is("message") && entry.has("parentId") && entry.has("message");
    (is_header || is_message) && entry.has("id") && entry.has("timestamp")
}

impl Transcript {
    /// `session` serves until a header names another.
    pub fn new(agent: &'static str, dialect: &'static Dialect, session: Key) -> Transcript {
        Transcript {
            session,
            dialect,
            agent,
            subagent: None,
            turn: None,
            latest: None,
            forked: None,
            model: String::new(),
            unanswered: FxHashMap::default(),
        }
    }

    pub fn of_subagent(self, subagent: Key) -> Transcript {
        Transcript { subagent: Some(subagent), ..self }
    }

    /// The turn or subagent that work goes under.
    pub fn turn(&self) -> Option<Key> {
        self.turn
    }

    pub fn latest(&self) -> Option<Time> {
        self.latest
    }

    /// Reads any entry but a message, which it returns. `json` is the entry's text.
    pub fn entry<'a>(
        &mut self,
        entry: &Object<'a>,
        json: &str,
        out: &mut Sink<'_>,
    ) -> Option<Message<'a>> {
        let kind = entry.get("type").text();
        let at = entry.get("timestamp").time().or(self.latest);
        if kind != "session" && at < self.forked {
            return None;
        }
        let id = entry.get("id").str().unwrap_or(json.into());
        let key = self.session.and(id.as_bytes());
        match &*kind {
            "message" => return Some(Message { members: entry.get("message").object(), key, at }),
            "session" => self.header(entry, &id, at, out),
            "compaction" => self.compaction(entry, key, at, out),
            "reset" | "branch_summary" => {
                let change = self.context_change(&kind.replace('_', " "), entry, key, at, out);
                out.fact(self.session, change);
            }
            "usage" => {
                let request = self.side_request(entry, key, at);
                out.fact(self.session, request.note(Note::Purpose, entry.get("kind").str()));
            }
            "session_info" => self.rename(entry, at, out),
            "model_change"
            | "thinking_level_change"
            | "context_edit"
            | "custom"
            | "custom_message"
            | "label" => {}
            other => out.unknown("entry type", other),
        }
        self.latest = at;
        None
    }

    pub fn rename(&self, info: &Object<'_>, at: Option<Time>, out: &mut Sink<'_>) {
        let rank = Rank::Latest(at.map_or(0, Time::millis) as u64);
        let title = Ranked::new(rank, info.get("name").str());
        out.about(self.session, About { title, ..About::default() });
    }

    pub fn compaction(&self, entry: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        // A stream reports it without the entry's id.
        let before = entry.get("tokensBefore").json().unwrap_or_default();
        let key = match entry.get("firstKeptEntryId").str() {
            Some(first_kept) => self.session.and(first_kept.as_bytes()).and(before),
            None => key,
        };
        let compaction = self.context_change("compaction", entry, key, at, out);
        out.fact(self.session, compaction.made_for(Purpose::Compaction));
    }

    fn header(&mut self, header: &Object<'_>, id: &str, at: Option<Time>, out: &mut Sink<'_>) {
        self.session = Key::new(Role::Session, id);
        self.forked = if header.has("parentSession") { at } else { None };
        let rank = if self.subagent.is_some() { Rank::Fallback } else { Rank::Own };
        let cwd = Ranked::new(rank, header.get("cwd").str());
        let id = Ranked::new(rank, Some(id));
        out.about(self.session, About { id, cwd, born: at, ..About::new(self.agent, "") });
    }

    /// An entry that replaces the history with a summary, or clears it. With usage, it stands for
    /// the request that wrote the summary.
    fn context_change(
        &self,
        name: &str,
        entry: &Object<'_>,
        key: Key,
        at: Option<Time>,
        out: &mut Sink<'_>,
    ) -> Fact {
        let before =
            entry.get("tokensBefore").u64().map(|tokens| format!("{tokens} tokens before"));
        if entry.has("usage") {
            return self
                .side_request(entry, key, at)
                .note(Note::Purpose, Some(name))
                .note(Note::Context, before)
                .with(out.json(Field::Reply, entry.get("summary")));
        }
        Fact::new(Kind::Other, self.dialect, key.as_role(Role::Record))
            .under(self.turn)
            .named(name)
            .starting(at)
            .until(at)
            .note(Note::Context, before)
            .with(out.json(Field::Output, entry.get("summary")))
    }

    /// The entry is written when the request is over, and does not say when it began.
    fn side_request(&self, entry: &Object<'_>, key: Key, at: Option<Time>) -> Fact {
        let model = entry.get("model").str();
        let mut used = usage(&entry.get("usage").object());
        used.context_tokens = entry.get("tokensBefore").u64().and_then(|it| it.try_into().ok());
        Fact::new(Kind::Request, self.dialect, key.as_role(Role::Request))
            .under(self.turn)
            .named(model.as_deref().unwrap_or(&self.model))
            .starting(at)
            .until(at)
            .hint(Hint::Untimed)
            .made_for(Purpose::Side)
            .used(used)
            .note(Note::Provider, entry.get("provider").str())
    }
}
