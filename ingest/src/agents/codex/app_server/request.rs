//! The daemon's requests that await a person: what each offers, and the message that answers it.

use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Offer, OfferKind};
use spanwatch_model::{Key, Role, Time, WaitReason};

use super::elicitation::Elicitation;
use super::unanswerable::Unanswerable;
use crate::agents::codex::read::session_key;
use crate::api::tools;
use crate::api::tools::Tools;
use crate::wire::json::{Object, Raw};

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

/// Stands in a recording for an answer that must not be kept.
const WITHHELD: &str = "[withheld]";

pub struct Request<'a> {
    subject: Subject,
    pub(super) id: Raw<'a>,
    pub(super) params: Object<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Command,
    Files,
    Permissions,
    Questions,
    Elicitation,
}

impl<'a> Request<'a> {
    pub fn of(message: &Object<'a>) -> Option<Request<'a>> {
        let subject = match &*message.get("method").text() {
            "item/commandExecution/requestApproval" => Subject::Command,
            "item/fileChange/requestApproval" => Subject::Files,
            "item/permissions/requestApproval" => Subject::Permissions,
            "item/tool/requestUserInput" => Subject::Questions,
            "mcpServer/elicitation/request" => Subject::Elicitation,
            _ => return None,
        };
        if !message.has("id") {
            return None;
        }
        Some(Request { subject, id: message.get("id"), params: message.get("params").object() })
    }

    /// A request to change files does not hold the changes, so `patch` gives them by the item's id.
    /// Without them there is nothing to show, and so no offer.
    pub fn offer(
        &self,
        names: Tools,
        patch: impl Fn(&str) -> Option<String>,
        at: Time,
    ) -> Result<Offer, Unanswerable> {
        let mut offer =
            Offer::new(self.session(), self.wait(), self.start(at), OfferKind::Permission);
        let mut input = self.shown_params();
        match self.subject {
            Subject::Elicitation => return Elicitation::new(&self.params).offer(offer),
            Subject::Command => {
                let decisions = self.params.get("availableDecisions").items();
                if decisions.iter().any(|decision| decision.is("acceptForSession")) {
                    offer.for_session = Some("allow this command".into());
                }
            }
            Subject::Files => {
                input["patch"] =
                    patch(&self.params.get("itemId").text()).ok_or(Unanswerable::Unclear)?.into();
                offer.for_session = Some("allow changes to these files".into());
            }
            Subject::Permissions => offer.for_session = Some("keep these permissions".into()),
            Subject::Questions => {
                let questions = tools::questions(self.params.get("questions"));
                if questions.is_empty() {
                    return Err(Unanswerable::Unclear);
                }
                offer.kind = OfferKind::Questions(questions);
                offer.can_deny = false;
            }
        }
        offer.tool = self.tool().into();
        offer.class = names.class(self.tool());
        offer.input = input.to_string();
        Ok(offer)
    }

    /// The message that answers it.
    pub fn response(&self, answer: &Answer) -> Result<Value, Unanswerable> {
        let permissions =
            || self.params.get("permissions").parse::<Value>().ok_or(Unanswerable::Unclear);
        let result = match (self.subject, answer) {
            (Subject::Elicitation, _) => Elicitation::new(&self.params).result(answer)?,
            (Subject::Questions, Answer::Replies(replies)) => {
                let questions = tools::questions(self.params.get("questions"));
                let mut answers = json!({});
                for (question, reply) in questions.into_iter().zip(replies) {
                    answers[question.id] = json!({"answers": reply.words()});
                }
                json!({"answers": answers})
            }
            (Subject::Permissions, Answer::Allow) => {
                json!({"permissions": permissions()?, "scope": "turn"})
            }
            (Subject::Permissions, Answer::AllowForSession) => {
                json!({"permissions": permissions()?, "scope": "session"})
            }
            (Subject::Permissions, Answer::Deny(_)) => json!({"permissions": {}}),
            (_, Answer::Allow) => json!({"decision": "accept"}),
            (_, Answer::AllowForSession) => json!({"decision": "acceptForSession"}),
            (_, Answer::Deny(_)) => json!({"decision": "decline"}),
            _ => return Err(Unanswerable::NotOffered),
        };
        Ok(json!({"id": self.id.parse::<Value>(), "result": result}))
    }

    /// The response as it may be recorded.
    pub fn without_secrets(&self, mut response: Value) -> Value {
        let result = &mut response["result"];
        for question in tools::questions(self.params.get("questions")) {
            if question.is_secret {
                result["answers"][question.id]["answers"] = json!([WITHHELD]);
            }
        }
        // MCP has no mark for a secret field, so any of a form's may be one.
        if let Some(Value::Object(fields)) = result.get_mut("content") {
            for value in fields.values_mut() {
                *value = WITHHELD.into();
            }
        }
        response
    }

    /// A refusal has no room for a reason, so that is added to the turn as the user's words, with
    /// `turn/steer`. None if the request belongs to no turn.
    pub fn steering(&self, reason: &str) -> Option<Value> {
        let thread = self.params.get("threadId").text();
        let turn = self.params.get("turnId").str()?;
        let input = json!([{"type": "text", "text": reason}]);
        Some(json!({"threadId": thread, "expectedTurnId": turn, "input": input}))
    }

    pub fn wait(&self) -> Key {
        if self.subject == Subject::Elicitation {
            // It names no call, and request ids start again with each daemon.
            let in_turn =
                self.session().as_role(Role::Wait).and(self.params.get("turnId").text().as_bytes());
            return in_turn.and(self.id.json().unwrap_or_default());
        }
        let of_call = self.call().as_role(Role::Wait);
        // A call's further requests have ids of their own.
        match self.params.get("approvalId").str() {
            Some(approval) => of_call.and(approval.as_bytes()),
            None => of_call,
        }
    }

    fn shown_params(&self) -> Value {
        let mut shown = json!({});
        for (name, value) in &self.params.0 {
            if value.exists() && !PLUMBING.contains(&&**name) {
                shown[&**name] = value.parse().unwrap_or_default();
            }
        }
        shown
    }

    pub(super) fn elicitation(&self) -> Option<Elicitation<'_>> {
        match self.subject {
            Subject::Elicitation => Some(Elicitation::new(&self.params)),
            _ => None,
        }
    }

    pub(super) fn wait_reason(&self) -> WaitReason {
        match self.subject {
            Subject::Command | Subject::Files | Subject::Permissions => WaitReason::Permission,
            Subject::Questions => WaitReason::Question,
            Subject::Elicitation => Elicitation::new(&self.params).wait_reason(),
        }
    }

    pub(super) fn start(&self, arrived: Time) -> Time {
        self.params.get("startedAtMs").time().unwrap_or(arrived)
    }

    pub(super) fn call(&self) -> Key {
        Key::new(Role::Tool, self.params.get("itemId").text().as_bytes())
    }

    pub(super) fn session(&self) -> Key {
        session_key(&self.params.get("threadId").text())
    }

    pub(super) fn tool(&self) -> &'static str {
        match self.subject {
            Subject::Command => "exec_command",
            Subject::Files => "apply_patch",
            Subject::Permissions => "request_permissions",
            Subject::Questions => "request_user_input",
            Subject::Elicitation => "mcp",
        }
    }
}
