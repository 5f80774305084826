//! The daemon's messages as facts: each request is a wait under its call.

use rustc_hash::FxHashMap;
use serde_json::json;
use spanwatch_model::{
    Channel, Counted, Dialect, Entity, Fact, Field, Key, Kind, Outcome, Role, Time,
};

use super::elicitation::{Elicitation, McpCall};
use super::item::patch;
use super::request::Request;
use crate::agents::codex::read::{self, output, session_key};
use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::wire::json::{self, Object, Raw};

pub static APP_SERVER: RecordFormat = RecordFormat {
    recognises: |record| {
        record.has("at_unix_ms") && record.has("direction") && record.has("message")
    },
    reader: |_| Box::<Exchanges>::default(),
    can_start_at: None,
};

static DIALECT: Dialect = Dialect {
    name: "Codex's daemon",
    channel: Channel::Stream,
    counts: Counted::CALL_IDS,
    expects: &[],
};

/// A message of our own, which says that a wait is over.
const MISSED_ANSWER: &str = "spanwatch/missedAnswer";

#[derive(Default)]
struct Exchanges {
    /// By the request's id, as JSON.
    asked: FxHashMap<String, Asked>,
    /// Oldest first.
    running: Vec<Running>,
}

struct Asked {
    session: Key,
    call: AskedAbout,
    wait: Key,
    resolved: Option<Time>,
    /// Whether we refused it. An MCP call goes on after its server's question is refused, so its
    /// end does not tell.
    declined: bool,
}

#[derive(PartialEq)]
enum AskedAbout {
    Call(Key),
    /// A call that began before we subscribed. It is recognised when it ends.
    Unseen(McpCall),
    Unknown,
}

/// An MCP call that has not ended.
struct Running {
    id: String,
    turn: String,
    start: Time,
    call: McpCall,
    has_approval: bool,
}

/// Whether the daemon has told of this wait.
pub fn has_asked(wait: &Entity) -> bool {
    wait.facts().iter().any(|fact| *fact.dialect() == DIALECT)
}

pub fn missed_answer(thread: &str, wait: Key) -> String {
    json!({"method": MISSED_ANSWER, "params": {"threadId": thread, "wait": wait}}).to_string()
}

impl Reader for Exchanges {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        let message = record.get("message").object();
        let at = record.get("at_unix_ms").time().unwrap_or(out.arrived);
        if let Some(request) = Request::of(&message) {
            self.ask(&request, at, out);
            return Ok(());
        }
        let params = message.get("params").object();
        match &*message.get("method").text() {
            "serverRequest/resolved" => self.resolve(params.get("requestId"), at, out),
            "item/started" => self.start_call(&params, at, out),
            "item/completed" => self.end_call(&params, at, out),
            MISSED_ANSWER => {
                if let Some(wait) = params.get("wait").parse::<Key>() {
                    let wait = Fact::new(Kind::Wait, &DIALECT, wait).until(at).end_estimated();
                    out.mention(session_key(&params.get("threadId").text()), wait);
                }
            }
            "" if message.get("result").get("action").is("decline") => {
                if let Some(asked) = self.asked_with(message.get("id")) {
                    asked.declined = true;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Exchanges {
    fn ask(&mut self, request: &Request<'_>, at: Time, out: &mut Sink<'_>) {
        // A recording has a request again if the viewer reconnected while it was pending.
        if self.asked_with(request.id).is_some_and(|asked| asked.wait == request.wait()) {
            return;
        }
        let session = request.session();
        let start = request.start(at);
        let mut wait = Fact::new(Kind::Wait, &DIALECT, request.wait())
            .starting(start)
            .asked()
            .waiting_for(request.wait_reason());
        let call = match request.elicitation() {
            Some(elicitation) => {
                let turn =
                    request.params.get("turnId").str().map(|turn| Key::new(Role::Turn, &*turn));
                wait = wait.under(turn).with([out.text(Field::Input, &elicitation.message())]);
                let call = self.find_mcp_call(&elicitation, session, out);
                // Codex's hooks know a call's approval by this key.
                if let AskedAbout::Call(call) = call
                    && elicitation.is_approval()
                {
                    wait = wait.also(call.as_role(Role::Wait));
                }
                call
            }
            None => {
                let command = request.params.get("command").str();
                let input = command
                    .map(|command| tools::input(&json!({"command": command}).to_string(), out));
                let call = out.tools().call(
                    &DIALECT,
                    &request.params.get("itemId").text(),
                    request.tool(),
                );
                out.fact(session, call.starting(start).with(input).start_estimated());
                AskedAbout::Call(request.call())
            }
        };
        if let AskedAbout::Call(call) = call {
            wait = wait.under(call);
        }
        out.fact(session, wait);
        let asked = Asked { session, call, wait: request.wait(), resolved: None, declined: false };
        self.asked.insert(request.id.json().unwrap_or_default().to_owned(), asked);
    }

    /// Finds the call that an elicitation is about, and reports it, since the rollout may have it
    /// only once it ends.
    fn find_mcp_call(
        &mut self,
        elicitation: &Elicitation<'_>,
        session: Key,
        out: &mut Sink<'_>,
    ) -> AskedAbout {
        let described = elicitation.call();
        let mut candidates =
            self.running.iter_mut().filter(|running| described.could_be(&running.call));
        let running = if elicitation.is_approval() {
            // Calls that are alike in everything are asked about in turn.
            let Some(running) = candidates.find(|running| !running.has_approval) else {
                return AskedAbout::Unseen(described);
            };
            running.has_approval = true;
            running
        } else {
            // A server's own question names only the server.
            match (candidates.next(), candidates.next()) {
                (Some(only), None) => only,
                _ => return AskedAbout::Unknown,
            }
        };
        let McpCall { tool, arguments, .. } = &running.call;
        let input = arguments.as_ref().map(|arguments| tools::input(&arguments.to_string(), out));
        let call = read::call(
            out.tools(),
            &DIALECT,
            &running.id,
            tool.as_deref().unwrap_or_default(),
            "mcp",
        );
        out.mention(session, call.starting(running.start).with(input));
        AskedAbout::Call(Key::new(Role::Tool, &running.id))
    }

    fn resolve(&mut self, id: Raw<'_>, at: Time, out: &mut Sink<'_>) {
        let Some(asked) = self.asked_with(id) else { return };
        asked.resolved = Some(at);
        let outcome = if asked.declined { Some(Outcome::Rejected) } else { None };
        out.mention(
            asked.session,
            Fact::new(Kind::Wait, &DIALECT, asked.wait).until(at).ended(outcome),
        );
    }

    fn start_call(&mut self, params: &Object<'_>, at: Time, out: &mut Sink<'_>) {
        let item = params.get("item").object();
        let id = item.get("id").text();
        let thread = params.get("threadId").text();
        if let Some(patch) = patch(&item) {
            let call = out
                .tools()
                .call(&DIALECT, &id, "apply_patch")
                .starting(at)
                .with([tools::input(&patch, out)]);
            out.fact(session_key(&thread), call);
        }
        if let Some(call) = McpCall::of_item(&thread, &item) {
            let turn = params.get("turnId").text().into_owned();
            // The calls of an interrupted turn may never be reported as ended.
            self.running.retain(|running| running.call.thread != thread || running.turn == turn);
            self.running.push(Running {
                id: id.into(),
                turn,
                start: at,
                call,
                has_approval: false,
            });
        }
    }

    /// Nobody is told how another client answered, but the call's end shows it.
    fn end_call(&mut self, params: &Object<'_>, at: Time, out: &mut Sink<'_>) {
        let item = params.get("item").object();
        let id = item.get("id").text();
        let thread = params.get("threadId").text();
        let key = Key::new(Role::Tool, &*id);
        let mut call = out.tools().call(&DIALECT, &id, "");
        if let Some(ended) = McpCall::of_item(&thread, &item) {
            self.running.retain(|running| running.id != id);
            self.recognise(key, &ended);
            call = read::call(out.tools(), &DIALECT, &id, &item.get("tool").text(), "mcp");
        }

        let (command, printed) = (item.get("command"), item.get("aggregatedOutput"));
        let outcome = if output::is_empty_search(command, item.get("exitCode"), printed) {
            Some(Outcome::Completed)
        } else {
            output::of_item(&item.get("status").text(), &item.get("error").get("message").text())
        };
        let mut was_asked = false;
        for (_, asked) in self.asked.extract_if(|_, asked| asked.call == AskedAbout::Call(key)) {
            let is_refused = asked.declined || outcome == Some(Outcome::Rejected);
            let answer = if is_refused { Outcome::Rejected } else { Outcome::Completed };
            let wait = Fact::new(Kind::Wait, &DIALECT, asked.wait)
                .under(key)
                .until(asked.resolved.unwrap_or(at));
            out.mention(asked.session, wait.ended(answer));
            was_asked = true;
        }
        if was_asked || item.get("type").is("fileChange") {
            out.mention(session_key(&thread), call.until(at).ended(outcome));
        }
    }

    /// Gives a call that has ended the approval that was seen without it.
    fn recognise(&mut self, key: Key, ended: &McpCall) {
        for asked in self.asked.values_mut() {
            if let AskedAbout::Unseen(described) = &asked.call
                && asked.resolved.is_some()
                && described.could_be(ended)
            {
                asked.call = AskedAbout::Call(key);
                return;
            }
        }
    }

    fn asked_with(&mut self, id: Raw<'_>) -> Option<&mut Asked> {
        self.asked.get_mut(id.json()?)
    }
}
