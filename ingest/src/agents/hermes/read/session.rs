//! One session's row and its messages, as facts.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use spanwatch_model::{
    About, Author, Cause, Channel, Cost, Counted, Dialect, Fact, Field, Hint, Key, Kind, Lifetime,
    Observation, Outcome, Rank, Ranked, Remedy, Report, Role, SessionGap, Time, Tokens, ToolClass,
    Usage,
};

use crate::api::{Sink, tools};
use crate::formats::run::{CallIds, Unseen};
use crate::wire::json::{Object, Raw};

pub const AGENT: &str = "hermes";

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

#[derive(Clone)]
pub struct Session {
    /// The id of the latest message that was read.
    pub last_message: i64,
    /// If so, reading it again from its start would count that twice.
    pub has_skipped: bool,
    key: Key,
    /// The hash of its own row, when that was last read.
    described: Option<u64>,
    model: String,
    /// The time of the latest message.
    previous: Option<Time>,
    /// In a subagent's session, the subagent.
    turn: Option<Key>,
    parent: Option<String>,
    calls: CallIds,
    /// Those of the shell calls that have no result yet.
    commands: FxHashMap<Key, String>,
    subagent_calls: Vec<SubagentCall>,
}

/// A call that starts subagents.
#[derive(Clone)]
struct SubagentCall {
    key: Key,
    at: Option<Time>,
    arguments: String,
}

impl Session {
    pub fn new(id: &str) -> Session {
        Session {
            last_message: 0,
            has_skipped: false,
            key: Key::new(Role::Session, id),
            described: None,
            model: String::new(),
            previous: None,
            turn: None,
            parent: None,
            // A subagent's calls share the tree with its parent's, and a rewrite can drop rows.
            calls: CallIds::new(Unseen::Anything),
            commands: FxHashMap::default(),
            subagent_calls: Vec::new(),
        }
    }

    pub fn describe(&mut self, row: &Object<'_>, out: &mut Sink<'_>) {
        // Saying the same again would bring a session back that has left memory.
        let hash = FxBuildHasher.hash_one(row);
        if self.described.replace(hash) == Some(hash) {
            return;
        }
        self.model = row.get("model").text().into();
        self.parent = None;
        if row.get("source").is("subagent") {
            self.parent = row.get("parent_session_id").str().map(String::from);
        }
        if let Some(parent) = &self.parent {
            out.observe(self.key, Observation::SameSession(Key::new(Role::Session, parent)));
        } else if let Some(end) = seconds(row.get("ended_at")) {
            out.observe(self.key, Observation::Over(end));
        }
        let rank = if self.parent.is_some() { Rank::Fallback } else { Rank::Own };
        let about = About {
            id: Ranked::new(rank, row.get("id").str()),
            title: Ranked::new(rank, row.get("title").str()),
            cwd: Ranked::new(rank, row.get("cwd").str()),
            ..About::new(AGENT, "")
        };
        out.about(self.key, about);
        self.report_totals(row, out);
    }

    fn report_totals(&self, row: &Object<'_>, out: &mut Sink<'_>) {
        let tokens = Tokens {
            input: row.get("input_tokens").u64(),
            output: row.get("output_tokens").u64(),
            cache_read: row.get("cache_read_tokens").u64(),
            cache_write: row.get("cache_write_tokens").u64(),
        };
        // A model with no known price is given a cost of zero.
        let usd = ["actual_cost_usd", "estimated_cost_usd"]
            .iter()
            .find_map(|name| row.get(name).f64().filter(|&usd| usd > 0.0));
        let usage = Usage { cost: usd.and_then(Cost::from_usd), ..tokens.into() };
        let llm_requests = row.get("api_call_count").u64();
        out.report(
            self.key,
            Report { key: self.key, channel: Channel::Transcript, at: None, usage, llm_requests },
        );
        let gap = SessionGap { field: Field::Usage, remedy: &TOTALS_ONLY, key: self.key };
        out.observe(self.key, Observation::Gap(gap));
    }

    pub fn message(
        &mut self,
        row: &Object<'_>,
        others: &FxHashMap<String, Session>,
        out: &mut Sink<'_>,
    ) {
        let (role, at) = (row.get("role").text(), seconds(row.get("timestamp")));
        // A rewrite deletes a session's rows and inserts them again under new ids, so the id is no
        // part of the key.
        let mut key = self.key;
        for column in ["role", "timestamp", "content", "tool_calls"] {
            key = key.and(row.get(column).json().unwrap_or_default());
        }
        match &*role {
            "user" => self.prompt(row, key, at, others, out),
            "assistant" => self.reply(row, key.as_role(Role::Request), at, out),
            "tool" => self.result(row, at, out),
            "system" | "session_meta" => {}
            other => {
                out.unknown("message role", other);
                self.has_skipped = true;
            }
        }
        self.last_message = row.get("id").i64().unwrap_or(self.last_message);
        self.previous = at;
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
        let begun = self.subagent_calls.partition_point(|call| call.at <= began);
        let earlier = &self.subagent_calls[..begun];
        let with_task = earlier.iter().rfind(|call| call.arguments.contains(task));
        with_task.or(earlier.last()).map(|call| call.key)
    }

    fn reply(&mut self, row: &Object<'_>, key: Key, at: Option<Time>, out: &mut Sink<'_>) {
        self.ask_for_calls(Raw::of(&row.get("tool_calls").text()), key, at, out);
        let mut request = Fact::new(Kind::Request, &DIALECT, key)
            .under(self.turn)
            .named(&self.model)
            .starting(self.previous)
            .start_estimated()
            .until(at)
            .ended(Outcome::Completed);
        let thinking = row.get("reasoning").or(row.get("reasoning_content"));
        for (field, text) in [(Field::Thinking, thinking), (Field::Reply, row.get("content"))] {
            if !text.is("") {
                request = request.with(out.json(field, text));
            }
        }
        out.fact(self.key, request);
    }

    fn ask_for_calls(&mut self, list: Raw<'_>, request: Key, at: Option<Time>, out: &mut Sink<'_>) {
        let mut asked = Vec::new();
        for listed in list.items() {
            let id = listed.get("id").text();
            let mut own = request.and(id.as_bytes());
            if asked.contains(&own) {
                own = own.and(asked.len().to_le_bytes());
            }
            asked.push(own);
            let key = self.calls.begin(&id, own, request);
            let mut call = tools::function_call(&DIALECT, key, listed, out);
            let arguments = || listed.get("function").get("arguments").text();
            if call.class() == Some(ToolClass::Subagent) {
                self.subagent_calls.push(SubagentCall { key, at, arguments: arguments().into() });
            } else if call.class() == Some(ToolClass::Shell) {
                self.commands.insert(key, Raw::of(&arguments()).get("command").text().into());
                // Hermes asks before a dangerous command, and keeps no record of that.
                call = call.hint(Hint::MayHaveWaited);
            }
            out.fact(self.key, call.under(request).under(self.turn).starting(at));
        }
    }

    fn result(&mut self, row: &Object<'_>, at: Option<Time>, out: &mut Sink<'_>) {
        let content = row.get("content").text();
        // There is no error flag, but the result is JSON. Hermes can append a hint after it.
        let result = Raw::first_in(&content).object();
        let exit_code = result.get("exit_code").i64().filter(|&code| code != 0);
        let id = row.get("tool_call_id").text();
        let key = self.calls.end(&id);
        let command = self.commands.remove(&key).unwrap_or_default();
        let is_bad_exit = exit_code.is_some_and(|code| {
            !tools::found_nothing(&command, code, &result.get("output").text())
        });
        let has_error = result.has("error") && !result.get("error").is("");
        let has_failed = result.get("success").bool() == Some(false);
        let outcome = if result.get("status").is("blocked") {
            Outcome::Rejected
        } else if has_failed || has_error || is_bad_exit {
            Outcome::Failed
        } else {
            Outcome::Completed
        };
        let error = if has_error { out.json(Field::Error, result.get("error")) } else { None };
        let call = Fact::new(Kind::Tool, &DIALECT, key)
            .with_id(id)
            .under(self.turn)
            .until(at)
            .ended(outcome)
            .with(out.json(Field::Output, row.get("content")))
            .with(error)
            .note("exit code", exit_code.map(|code| code.to_string()));
        out.fact(self.key, out.tools().named(call, &row.get("tool_name").text()));
    }
}

fn seconds(value: Raw<'_>) -> Option<Time> {
    Time::from_nanos((value.f64()? * 1e9) as i64)
}
