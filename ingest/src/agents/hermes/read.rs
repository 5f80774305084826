//! Hermes Agent's `state.db`: a row for each prompt, reply and result, and each session's running
//! totals.

use std::collections::VecDeque;

use rusqlite::{Connection, Params};
use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Author, Cause, Channel, Cost, Counted, Dialect, Fact, Field, Key, Kind, Lifetime,
    Observation, Outcome, Rank, Ranked, Remedy, Report, Role, SessionGap, Time, Tokens, ToolClass,
    Usage,
};

use crate::api::{DatabaseFormat, Home, Places, Sink, Tables, tools};
use crate::transport::sqlite::{RECENT, each_row};
use crate::wire::json::{Object, Raw};

pub const AGENT: &str = "hermes";

pub static DATABASE: DatabaseFormat = DatabaseFormat {
    producer: "Hermes",
    recognises: |tables| {
        ["sessions", "messages", "schema_version"]
            .iter()
            .all(|name| tables.iter().any(|t| t == name))
    },
    version: Some(("SELECT max(version) FROM schema_version", 22)),
    reader: |origin| Box::new(State { only_recent: origin.discovered, ..State::default() }),
};

/// A failed request leaves no row, so no errors does not mean none.
static DIALECT: Dialect = Dialect {
    name: "Hermes database",
    channel: Channel::Transcript,
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[],
};
static TOTALS_ONLY: Remedy = Remedy::new(
    Cause::NotRecorded,
    "Hermes keeps tokens for a whole session, and none for a single request.",
    &[],
);

/// Totals and titles change in place, with no new message, so this many of the latest sessions are
/// read each time.
const WATCHED: usize = 16;

#[derive(Default)]
struct State {
    /// At the first read, old sessions are left alone until they change.
    only_recent: bool,
    last_message: i64,
    sessions: FxHashMap<String, Session>,
    latest: VecDeque<String>,
}

struct Session {
    key: Key,
    model: String,
    last_message: i64,
    previous: Option<Time>,
    /// In a subagent's session, the subagent.
    turn: Option<Key>,
    parent: Option<String>,
    /// The calls that have no result yet, by id. Some models number their calls afresh in every
    /// reply.
    calls: FxHashMap<String, Key>,
    /// The calls that started subagents, with their times and arguments.
    delegations: Vec<(Option<Time>, Key, String)>,
}

pub fn homes(places: &Places) -> Vec<Home> {
    // The rest of the folder is large: it holds Hermes itself.
    let database = places.folder("HERMES_HOME", ".hermes").map(|root| root.join("state.db"));
    database
        .map(|folder| Home { folder, local: None, holds: |_| true, whole: true })
        .into_iter()
        .collect()
}

impl Tables for State {
    fn read(&mut self, database: &Connection, out: &mut Sink<'_>) -> rusqlite::Result<()> {
        let last: Option<i64> =
            database.query_row("SELECT max(id) FROM messages", [], |row| row.get(0))?;
        let since = if self.only_recent { (crate::api::now() - RECENT).millis() / 1000 } else { 0 };
        let changed =
            "SELECT session_id FROM messages WHERE id > ?1 AND (timestamp >= ?2 OR id = ?3)";
        let mut changed = ids(database, changed, (self.last_message, since, last))?;
        changed.extend(self.latest.iter().cloned());
        // Ids begin with the time, which puts a parent before its subagents.
        changed.sort_unstable();
        changed.dedup();
        let mut queue = VecDeque::from(changed);
        while let Some(id) = queue.pop_front() {
            if !self.sessions.contains_key(&id) {
                let children =
                    "SELECT id FROM sessions WHERE parent_session_id = ? AND source = 'subagent'";
                let unread = |child: &String| !self.sessions.contains_key(child);
                queue.extend(ids(database, children, [&id])?.into_iter().filter(unread));
            }
            self.read_session(&id, database, out)?;
        }
        (self.last_message, self.only_recent) = (last.unwrap_or(0), false);
        Ok(())
    }
}

impl State {
    fn read_session(
        &mut self,
        id: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()> {
        let mut session = self.sessions.remove(id).unwrap_or_else(|| Session::new(id));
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
        if session.last_message > before {
            self.latest.retain(|latest| latest != id);
            self.latest.push_front(id.into());
            self.latest.truncate(WATCHED);
        }
        self.sessions.insert(id.into(), session);
        read
    }
}

impl Session {
    fn new(id: &str) -> Session {
        let (model, calls, delegations) = Default::default();
        let key = Key::new(Role::Session, id);
        Session {
            key,
            model,
            last_message: 0,
            previous: None,
            turn: None,
            parent: None,
            calls,
            delegations,
        }
    }

    fn describe(&mut self, row: &Object<'_>, out: &mut Sink<'_>) {
        self.model = row.get("model").text().into();
        self.parent = row
            .get("parent_session_id")
            .str()
            .filter(|_| row.get("source").is("subagent"))
            .map(String::from);
        if let Some(parent) = &self.parent {
            out.observe(self.key, Observation::SameSession(Key::new(Role::Session, parent)));
        } else if let Some(end) = seconds(row.get("ended_at")) {
            out.observe(self.key, Observation::Over(end));
        }
        let rank = if self.parent.is_some() { Rank::Fallback } else { Rank::Own };
        let [id, title, cwd] =
            ["id", "title", "cwd"].map(|name| Ranked::new(rank, row.get(name).str()));
        out.about(self.key, About { id, title, cwd, ..About::new(AGENT, "") });

        let [input, output, cache_read, cache_write] =
            ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"]
                .map(|name| row.get(name).u64());
        // A model with no known price is given a cost of zero.
        let usd = ["actual_cost_usd", "estimated_cost_usd"]
            .iter()
            .find_map(|name| row.get(name).f64().filter(|&usd| usd > 0.0));
        let usage = Usage {
            cost: usd.and_then(Cost::from_usd),
            ..Tokens { input, output, cache_read, cache_write }.into()
        };
        let llm_requests = row.get("api_call_count").u64();
        out.report(
            self.key,
            Report { key: self.key, channel: Channel::Transcript, at: None, usage, llm_requests },
        );
        out.observe(
            self.key,
            Observation::Gap(SessionGap {
                field: Field::Usage,
                remedy: &TOTALS_ONLY,
                key: self.key,
            }),
        );
    }

    fn message(
        &mut self,
        row: &Object<'_>,
        others: &FxHashMap<String, Session>,
        out: &mut Sink<'_>,
    ) {
        let (role, at) = (row.get("role").text(), seconds(row.get("timestamp")));
        // A rewrite deletes a session's rows and inserts them again under new ids, so the id is no
        // part of the key.
        let parts = ["role", "timestamp", "content", "tool_calls"]
            .map(|name| row.get(name).json().unwrap_or_default());
        let key = parts.iter().fold(self.key, |key, part| key.and(part));
        match &*role {
            "user" => self.prompt(row, key, at, others, out),
            "assistant" => self.reply(row, key.as_role(Role::Request), at, out),
            "tool" => self.result(row, at, out),
            "system" | "session_meta" => {}
            other => out.unknown("message role", other),
        }
        (self.last_message, self.previous) = (row.get("id").i64().unwrap_or(self.last_message), at);
    }

    fn prompt(
        &mut self,
        row: &Object<'_>,
        key: Key,
        at: Option<Time>,
        others: &FxHashMap<String, Session>,
        out: &mut Sink<'_>,
    ) {
        let node = match (&self.parent, self.turn) {
            (None, _) => Fact::new(Kind::Turn, &DIALECT, key.as_role(Role::Turn)),
            (Some(parent), None) => {
                let call =
                    others.get(parent).and_then(|parent| parent.call_for(row.get("content"), at));
                Fact::new(Kind::Subagent, &DIALECT, self.key.as_role(Role::Agent))
                    .under(call)
                    .lasting(Lifetime::Background)
            }
            (Some(_), agent) => Fact::new(Kind::Prompt, &DIALECT, key.as_role(Role::Record))
                .under(agent)
                .written_by(Author::Agent),
        };
        if node.kind() != Kind::Prompt {
            self.turn = Some(node.key());
        }
        let prompt = out.json(Field::Prompt, row.get("content"));
        out.fact(self.key, node.starting(at).with(prompt));
    }

    /// A subagent's row names no call. Its call is the latest before it, preferably one that holds
    /// its task.
    fn call_for(&self, task: Raw<'_>, began: Option<Time>) -> Option<Key> {
        let task = task.json().unwrap_or_default().trim_matches('"');
        let earlier =
            &self.delegations[..self.delegations.partition_point(|(at, ..)| *at <= began)];
        let with_task = earlier.iter().rfind(|(.., arguments)| arguments.contains(task));
        with_task.or(earlier.last()).map(|(_, call, _)| *call)
    }

    fn reply(&mut self, row: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let calls = row.get("tool_calls").text();
        for listed in Raw::of(&calls).items() {
            let id = listed.get("id").text();
            let own = key.and(id.as_bytes()).as_role(Role::Tool);
            self.calls.insert(id.into(), own);
            let call = tools::function_call(&DIALECT, own, listed, out)
                .under(key)
                .under(self.turn)
                .starting(at);
            if call.class() == Some(ToolClass::Subagent) {
                self.delegations.push((
                    at,
                    call.key(),
                    listed.get("function").get("arguments").text().into(),
                ));
            }
            out.fact(self.key, call);
        }
        let said = [
            (Field::Thinking, row.get("reasoning").or(row.get("reasoning_content"))),
            (Field::Reply, row.get("content")),
        ];
        let said: Vec<_> = said
            .into_iter()
            .filter(|(_, text)| !text.is(""))
            .filter_map(|(field, text)| out.json(field, text))
            .collect();
        let request =
            Fact::new(Kind::Request, &DIALECT, key).under(self.turn).named(&self.model).with(said);
        out.fact(
            self.key,
            request.starting(self.previous).start_estimated().until(at).ended(Outcome::Completed),
        );
    }

    fn result(&mut self, row: &Object<'_>, at: Option<Time>, out: &mut Sink<'_>) {
        let content = row.get("content").text();
        // There is no error flag, but the result is JSON. Hermes can append a hint after it.
        let mut values = serde_json::Deserializer::from_str(&content).into_iter::<Object<'_>>();
        let result = values.next().and_then(Result::ok).unwrap_or_default();
        let exit_code = result.get("exit_code").i64().filter(|&code| code != 0);
        let has_error = result.has("error") && !result.get("error").is("");
        let outcome = match result.get("success").bool() {
            _ if result.get("status").is("blocked") => Outcome::Rejected,
            Some(false) => Outcome::Failed,
            _ if has_error || exit_code.is_some() => Outcome::Failed,
            _ => Outcome::Completed,
        };
        let id = row.get("tool_call_id").text();
        let key = self.calls.remove(&*id).unwrap_or_else(|| Key::new(Role::Tool, id.as_bytes()));
        let call = out
            .tools()
            .named(Fact::new(Kind::Tool, &DIALECT, key).with_id(id), &row.get("tool_name").text());
        let error = out.json(Field::Error, result.get("error")).filter(|_| has_error);
        let call = call
            .under(self.turn)
            .until(at)
            .ended(outcome)
            .with(out.json(Field::Output, row.get("content")));
        out.fact(
            self.key,
            call.with(error).note("exit code", exit_code.map(|code| code.to_string())),
        );
    }
}

fn ids(
    database: &Connection,
    query: &str,
    parameters: impl Params,
) -> rusqlite::Result<Vec<String>> {
    database.prepare(query)?.query_map(parameters, |row| row.get(0))?.collect()
}

fn seconds(value: Raw<'_>) -> Option<Time> {
    Time::from_nanos((value.f64()? * 1e9) as i64)
}
