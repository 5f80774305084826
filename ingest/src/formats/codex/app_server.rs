//! What Codex's daemon tells a second client: requests for approval, questions, and the calls that they are about.
//!
//! A record is `{"at_unix_ms", "direction", "message"}`, and the message is JSON-RPC.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Offer, OfferKind};
use spanwatch_model::{Channel, Counted, Dialect, Fact, Flags, Key, Kind, Outcome, Role, Time};

use super::{output, session_key};
use crate::json::{Object, Raw};
use crate::registry::{Reader, RecordFormat};
use crate::sink::Sink;
use crate::tools;

pub static APP_SERVER: RecordFormat = RecordFormat {
    recognises: |record| record.has("at_unix_ms") && record.has("direction") && record.has("message"),
    reader: |_| Box::<Exchanges>::default(),
    can_start_at: None,
};

static DIALECT: Dialect =
    Dialect { name: "Codex's daemon", channel: Channel::Stream, counts: Counted::CALL_IDS, expects: &[] };

/// Members of a request that say nothing about what would be allowed. Every other one is shown.
const PLUMBING: [&str; 11] = [
    "kind",
    "threadId",
    "turnId",
    "itemId",
    "approvalId",
    "startedAtMs",
    "environmentId",
    "commandActions",
    "availableDecisions",
    "proposedExecpolicyAmendment",
    "proposedNetworkPolicyAmendments",
];

/// A message that awaits a person's answer.
pub struct Request<'a> {
    subject: Subject,
    id: Raw<'a>,
    params: Object<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Command,
    Files,
    Permissions,
    Questions,
}

#[derive(Default)]
struct Exchanges {
    /// By the request's id, as JSON.
    asked: FxHashMap<String, Asked>,
}

struct Asked {
    session: Key,
    call: Key,
    wait: Key,
    resolved: Option<Time>,
}

impl<'a> Request<'a> {
    pub fn of(message: &Object<'a>) -> Option<Request<'a>> {
        let subject = match &*message.get("method").text() {
            "item/commandExecution/requestApproval" => Subject::Command,
            "item/fileChange/requestApproval" => Subject::Files,
            "item/permissions/requestApproval" => Subject::Permissions,
            "item/tool/requestUserInput" => Subject::Questions,
            _ => return None,
        };
        message.has("id").then(|| Request { subject, id: message.get("id"), params: message.get("params").object() })
    }

    /// A request to change files does not hold the changes, so `patch` gives them by the item's id. Without them there
    /// is nothing to show, and so no offer.
    pub fn offer(&self, patch: impl Fn(&str) -> Option<String>, at: Time) -> Option<Offer> {
        let shown = self.params.0.iter().filter(|(name, value)| value.exists() && !PLUMBING.contains(&&**name));
        let mut input: Value = shown.map(|(name, value)| (&**name, value.parse::<Value>())).collect();
        let (mut kind, mut for_session) = (OfferKind::Permission, None);
        match self.subject {
            Subject::Command => {
                let is_offered =
                    self.params.get("availableDecisions").items().iter().any(|it| it.is("acceptForSession"));
                for_session = is_offered.then_some("allow this command");
            }
            Subject::Files => {
                input["patch"] = patch(&self.params.get("itemId").text())?.into();
                for_session = Some("allow changes to these files");
            }
            Subject::Permissions => for_session = Some("keep these permissions"),
            Subject::Questions => {
                let questions = tools::questions(self.params.get("questions"));
                kind = OfferKind::Questions(Some(questions).filter(|questions| !questions.is_empty())?);
            }
        }
        Some(Offer {
            tool: self.tool().into(),
            class: tools::class(self.tool()),
            input: input.to_string(),
            for_session: for_session.map(String::from),
            can_deny: self.subject != Subject::Questions,
            ..Offer::new(self.session(), self.wait(), self.params.get("startedAtMs").time().unwrap_or(at), kind)
        })
    }

    /// The message that answers it.
    pub fn response(&self, answer: &Answer) -> Option<Value> {
        let permissions = || self.params.get("permissions").parse::<Value>();
        let result = match (self.subject, answer) {
            (Subject::Questions, Answer::Replies(replies)) => {
                let answers = tools::questions(self.params.get("questions")).into_iter().zip(replies);
                let answers = answers.map(|(question, reply)| (question.id, json!({"answers": reply.words()})));
                json!({"answers": answers.collect::<Value>()})
            }
            (Subject::Permissions, Answer::Allow) => json!({"permissions": permissions()?, "scope": "turn"}),
            (Subject::Permissions, Answer::AllowForSession) => {
                json!({"permissions": permissions()?, "scope": "session"})
            }
            (Subject::Permissions, Answer::Deny(_)) => json!({"permissions": {}}),
            (_, Answer::Allow) => json!({"decision": "accept"}),
            (_, Answer::AllowForSession) => json!({"decision": "acceptForSession"}),
            (_, Answer::Deny(_)) => json!({"decision": "decline"}),
            _ => return None,
        };
        Some(json!({"id": self.id.parse::<Value>()?, "result": result}))
    }

    /// A refusal has no room for a reason, so that is added to the turn as the user's words, with `turn/steer`.
    pub fn steering(&self, reason: &str) -> Value {
        let [thread, turn] = ["threadId", "turnId"].map(|name| self.params.get(name).text());
        json!({"threadId": thread, "expectedTurnId": turn, "input": [{"type": "text", "text": reason}]})
    }

    pub fn wait(&self) -> Key {
        let of_call = self.call().as_role(Role::Wait);
        self.params.get("approvalId").str().map_or(of_call, |further| of_call.and(further.as_bytes()))
    }

    fn call(&self) -> Key {
        Key::new(Role::Tool, self.params.get("itemId").text().as_bytes())
    }

    fn session(&self) -> Key {
        session_key(&self.params.get("threadId").text())
    }

    fn tool(&self) -> &'static str {
        match self.subject {
            Subject::Command => "exec_command",
            Subject::Files => "apply_patch",
            Subject::Permissions => "request_permissions",
            Subject::Questions => "request_user_input",
        }
    }
}

/// The changes of a `fileChange` item, as one patch.
pub fn patch(item: &Object<'_>) -> Option<String> {
    let change = |change: Raw<'_>| {
        let (kind, diff) = (change.get("kind"), change.get("diff").text());
        let (verb, sign) = match &*kind.get("type").text() {
            "add" => ("Add", "+"),
            "delete" => ("Delete", "-"),
            _ => ("Update", ""),
        };
        let moved = kind.get("move_path").str().map(|path| format!("*** Move to: {path}\n")).unwrap_or_default();
        let lines: String = diff.split_terminator('\n').map(|line| format!("{sign}{line}\n")).collect();
        format!("*** {verb} File: {}\n{moved}{lines}", change.get("path").text())
    };
    let changes: String = item.get("changes").items().into_iter().map(change).collect();
    (item.get("type").is("fileChange") && !changes.is_empty()).then(|| format!("*** Begin Patch\n{changes}"))
}

impl Reader for Exchanges {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = serde_json::from_str(json)?;
        let (message, at) = (record.get("message").object(), record.get("at_unix_ms").time().unwrap_or(out.arrived));
        let params = message.get("params").object();
        match &*message.get("method").text() {
            _ if let Some(request) = Request::of(&message) => self.ask(&request, at, out),
            "serverRequest/resolved" => {
                let Some(asked) = params.get("requestId").json().and_then(|id| self.asked.get_mut(id)) else {
                    return Ok(());
                };
                asked.resolved = Some(at);
                out.mention(asked.session, Fact::new(Kind::Wait, &DIALECT, asked.wait).until(at));
            }
            "item/started" if let Some(patch) = patch(&params.get("item").object()) => {
                let call = tools::call(&DIALECT, &params.get("item").get("id").text(), "apply_patch");
                let call = call.from(at).with([tools::input(&patch, out)]);
                out.fact(session_key(&params.get("threadId").text()), call);
            }
            "item/completed" => self.end_call(&params, at, out),
            _ => {}
        }
        Ok(())
    }
}

impl Exchanges {
    fn ask(&mut self, request: &Request<'_>, at: Time, out: &mut Sink<'_>) {
        let (session, params) = (request.session(), &request.params);
        let start = params.get("startedAtMs").time().unwrap_or(at);
        let input =
            params.get("command").str().map(|command| tools::input(&json!({"command": command}).to_string(), out));
        let call = tools::call(&DIALECT, &params.get("itemId").text(), request.tool()).from(start).with(input);
        out.fact(session, call.flagged(Flags::START_ESTIMATED));
        let wait = Fact::new(Kind::Wait, &DIALECT, request.wait()).under(request.call()).from(start);
        out.fact(
            session,
            wait.flagged(Flags::ASKED).flagged_if(request.subject == Subject::Questions, Flags::QUESTION),
        );
        let asked = Asked { session, call: request.call(), wait: request.wait(), resolved: None };
        self.asked.insert(request.id.json().unwrap_or_default().to_owned(), asked);
    }

    /// Nobody is told how another client answered, but the call's end shows it.
    fn end_call(&mut self, params: &Object<'_>, at: Time, out: &mut Sink<'_>) {
        let item = params.get("item").object();
        let (call, outcome) =
            (tools::call(&DIALECT, &item.get("id").text(), ""), output::of_status(&item.get("status").text()));
        let key = call.keys()[0];
        let answer = outcome.filter(|&outcome| outcome == Outcome::Rejected).unwrap_or(Outcome::Completed);
        let mut was_asked = false;
        for (_, asked) in self.asked.extract_if(|_, asked| asked.call == key) {
            let wait = Fact::new(Kind::Wait, &DIALECT, asked.wait).until(asked.resolved.unwrap_or(at));
            out.mention(asked.session, wait.ended(answer));
            was_asked = true;
        }
        if was_asked || item.get("type").is("fileChange") {
            out.mention(session_key(&params.get("threadId").text()), call.until(at).ended(outcome));
        }
    }
}
