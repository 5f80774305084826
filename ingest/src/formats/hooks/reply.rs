//! What a held hook offers the user, and what it prints for each answer.

use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Offer, OfferKind};
use spanwatch_model::{Time, ToolClass};

use super::record::HookRecord;
use crate::api::Places;
use crate::api::hooks::{Abilities, Decision, Event};
use crate::wire::json;

/// An agent may take a denial without a reason for a mistake and run the call, as Codex does.
const NO_REASON: &str = "The user denied this call.";

impl HookRecord<'_> {
    pub fn offer(&self) -> Option<Offer> {
        let call = self.hook.call()?;
        let class = self.tools.class(&call.tool);
        let abilities = self.abilities();
        let kind = if self.is_stopped() {
            OfferKind::Stop
        } else if class == Some(ToolClass::Question) && !abilities.questions.is_empty() {
            OfferKind::Questions(abilities.questions)
        } else {
            OfferKind::Permission
        };

        let mut offer = Offer::new(self.session(), self.wait_key(), self.at()?, kind);
        offer.tool = call.tool.to_string();
        offer.class = class;
        offer.input = call.input_json().into();
        offer.can_edit = abilities.can_edit;
        offer.is_held = true;
        if offer.kind == OfferKind::Permission {
            offer.for_session = abilities.for_session;
        }
        if let Some(breakpoint) = self.breakpoint() {
            offer.notes.push(("stopped by", breakpoint.into()));
        }
        if let Some(name) = &self.hook.subagent_name {
            offer.notes.push(("subagent", name.to_string()));
        }
        Some(offer)
    }

    pub fn abilities(&self) -> Abilities {
        self.protocol.abilities(&self.payload)
    }

    /// What the hook prints. Nothing at all leaves the decision to the agent.
    pub fn reply(&self, answer: &Answer) -> String {
        let Some(decision) = self.decision(answer) else { return String::new() };
        match self.protocol.reply(&self.payload, &decision) {
            Some(reply) => reply.to_string(),
            None => String::new(),
        }
    }

    /// What the hook prints for a call that would start work which no breakpoint can stop. Only the
    /// hook's own process can tell.
    pub fn refusal(&self) -> Option<String> {
        let Event::BeforeCall(call) = &self.hook.event else { return None };
        let reason = self.protocol.refusal(call, &Places::of_this_process())?;
        Some(self.reply(&Answer::Deny(reason.to_owned())))
    }

    /// The record that says what became of this hook.
    pub fn settlement(&self, answer: &Answer, at: Time) -> String {
        let outcome = match answer {
            Answer::Deny(_) => "denied",
            Answer::HandBack => match self.unattended() {
                Some(Decision::Deny(_)) => "denied unattended",
                _ => "handed back",
            },
            _ => "allowed",
        };
        let mut record =
            json!({"at_unix_ms": at.millis(), "settles": self.id(), "outcome": outcome});
        // Another keeper may have taken over since the hook's own record.
        record["session"] = json!(self.hook.session);
        record["was_stopped"] = json!(self.is_stopped());
        if let Answer::AllowEdited(input) = answer {
            record["input"] = json_object(input).into();
        }
        record.to_string()
    }

    /// None leaves the call to the agent's own rules.
    fn decision(&self, answer: &Answer) -> Option<Decision> {
        match answer {
            Answer::Proceed => None,
            Answer::HandBack => self.unattended(),
            Answer::Allow => Some(Decision::Allow),
            Answer::AllowForSession => Some(Decision::AllowForSession),
            Answer::AllowEdited(input) => match json_object(input) {
                Some(input) => Some(Decision::AllowEdited(input)),
                None => self.unattended(),
            },
            Answer::Deny(reason) => {
                let reason = if reason.trim().is_empty() { NO_REASON } else { reason };
                Some(Decision::Deny(reason.to_owned()))
            }
            Answer::Replies(replies) => Some(Decision::Replies(replies.clone())),
        }
    }

    /// The decision when the user makes none. A stopped call never just runs.
    fn unattended(&self) -> Option<Decision> {
        let breakpoint = self.breakpoint()?;
        // The user reads this in the agent's dialog, or hears it from the model.
        let reason = format!(
            "A spanwatch breakpoint ({breakpoint}) stopped this call, and nobody let it go on. To \
             lift it, the user opens `spanwatch` and removes it with B, or quits with q, which \
             lifts all breakpoints and pauses."
        );
        Some(if self.abilities().can_ask { Decision::Ask(reason) } else { Decision::Deny(reason) })
    }
}

/// Parses an object that is to go back to the agent, even if it holds half a surrogate pair.
pub fn json_object(text: &str) -> Option<Value> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    parse(text).or_else(|| parse(&json::repair_surrogates(text)?)).filter(Value::is_object)
}
