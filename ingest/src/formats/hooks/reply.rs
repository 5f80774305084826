//! What a held hook offers the user, and what it prints for each answer.

use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Offer, OfferKind, Reply};
use spanwatch_model::{Time, ToolClass};

use super::Hook;
use crate::api::tools;
use crate::wire::json;
use crate::wire::json::Raw;

const NO_REASON: &str = "The user denied this call.";
/// Claude Code's modes in which `ask` is known to bring up a dialog.
const ASKING_MODES: [&str; 4] = ["default", "acceptEdits", "plan", "auto"];

impl Hook<'_> {
    pub fn offer(&self) -> Option<Offer> {
        let tool = self.text("tool_name");
        let (class, questions) =
            (self.tools.class(&tool), tools::questions(self.get("tool_input").get("questions")));
        let kind = match class {
            _ if self.is_stopped() => OfferKind::Stop,
            Some(ToolClass::Question) if !questions.is_empty() && !self.is_codex() => {
                OfferKind::Questions(questions)
            }
            _ => OfferKind::Permission,
        };
        let notes =
            [("stopped by", self.record.get("stopped")), ("subagent", self.get("agent_type"))];
        let grants: Vec<String> =
            self.session_grants().into_iter().map(|(_, words)| words).collect();
        Some(Offer {
            tool: tool.into(),
            class,
            input: self.input().into(),
            notes: notes
                .into_iter()
                .filter_map(|(label, value)| Some((label, value.str()?.into())))
                .collect(),
            for_session: (kind == OfferKind::Permission && !grants.is_empty())
                .then(|| grants.join("; ")),
            // Codex refuses a changed input in the reply to a permission request.
            can_edit: self.is_stopped() || !self.is_codex(),
            is_held: true,
            ..Offer::new(self.session(), self.wait(), self.at()?, kind)
        })
    }

    /// What the hook prints. Nothing at all leaves the decision to the agent.
    pub fn reply(&self, answer: &Answer) -> String {
        let output =
            if self.is_stopped() { self.stop_reply(answer) } else { self.permission_reply(answer) };
        let Some(mut output) = output else { return String::new() };
        output["hookEventName"] = json!(self.event());
        json!({"hookSpecificOutput": output}).to_string()
    }

    /// The record that says what became of this hook.
    pub fn settlement(&self, answer: &Answer, at: Time) -> String {
        let outcome = match answer {
            Answer::Deny(_) => "denied",
            Answer::HandBack if self.is_stopped() && !self.can_ask() => "denied unattended",
            Answer::HandBack => "handed back",
            _ => "allowed",
        };
        let mut record =
            json!({"at_unix_ms": at.millis(), "settles": self.id(), "outcome": outcome});
        if let Answer::AllowEdited(input) = answer {
            record["input"] = object(input).into();
        }
        record.to_string()
    }

    /// Codex takes `ask` for a mistake, and runs the call.
    fn can_ask(&self) -> bool {
        !self.is_codex() && ASKING_MODES.contains(&&*self.text("permission_mode"))
    }

    fn stop_reply(&self, answer: &Answer) -> Option<Value> {
        let refuse = |decision, reason: &str| json!({"permissionDecision": decision, "permissionDecisionReason": reason});
        Some(match answer {
            Answer::Proceed => return None,
            // Codex lets a hook allow a call only in order to change it.
            Answer::Allow if self.is_codex() => return None,
            Answer::Allow => json!({"permissionDecision": "allow"}),
            Answer::AllowEdited(input) if let Some(input) = object(input) => {
                json!({"permissionDecision": "allow", "updatedInput": input})
            }
            Answer::Deny(reason) => refuse("deny", or_default(reason)),
            _ => refuse(if self.can_ask() { "ask" } else { "deny" }, &self.unattended_reason()),
        })
    }

    /// The user reads this in the agent's dialog, or hears it from the model.
    fn unattended_reason(&self) -> String {
        format!(
            "A spanwatch breakpoint ({}) stopped this call, and nobody let it go on. To lift it, the user opens \
             `spanwatch` and removes it with B, or quits with q, which lifts all breakpoints and pauses.",
            self.record.get("stopped").text()
        )
    }

    fn permission_reply(&self, answer: &Answer) -> Option<Value> {
        let mut decision = json!({"behavior": "allow"});
        match answer {
            Answer::HandBack | Answer::Proceed => return None,
            Answer::Deny(reason) => {
                decision = json!({"behavior": "deny", "message": or_default(reason)})
            }
            Answer::AllowEdited(input) => decision["updatedInput"] = object(input)?,
            Answer::Replies(replies) => decision["updatedInput"] = self.answered(replies)?,
            Answer::AllowForSession => {
                decision["updatedPermissions"] =
                    self.session_grants().into_iter().map(|(grant, _)| grant).collect()
            }
            Answer::Allow => {}
        }
        // Claude Code ignores a bare allow for a plan.
        if self.text("tool_name") == "ExitPlanMode"
            && matches!(answer, Answer::Allow | Answer::AllowForSession)
        {
            decision["updatedInput"] = object(self.input())?;
        }
        Some(json!({"decision": decision}))
    }

    fn answered(&self, replies: &[Reply]) -> Option<Value> {
        let questions = tools::questions(self.get("tool_input").get("questions"));
        let answers = questions
            .into_iter()
            .zip(replies)
            .map(|(asked, reply)| (asked.text, reply.words().join(", ")));
        let mut input = object(self.input())?;
        input["answers"] = answers.collect();
        Some(input)
    }

    /// The agent's own suggestions, each in words. They last for the session, wherever the agent
    /// would save them.
    fn session_grants(&self) -> Vec<(Value, String)> {
        let grant = |suggestion: Raw<'_>| {
            let listed = |name, word: fn(Raw<'_>) -> String| {
                suggestion.get(name).items().into_iter().map(word).collect::<Vec<_>>().join(", ")
            };
            let words = match &*suggestion.get("type").text() {
                "addRules" if suggestion.get("behavior").is("allow") => {
                    format!("allow {}", listed("rules", rule))
                }
                "addDirectories" => {
                    format!("work in {}", listed("directories", |folder| folder.text().into()))
                }
                "setMode" if suggestion.get("mode").is("acceptEdits") => {
                    "accept all edits".to_owned()
                }
                _ => return None,
            };
            let mut grant = object(suggestion.json()?)?;
            grant["destination"] = json!("session");
            Some((grant, words))
        };
        self.get("permission_suggestions").items().into_iter().filter_map(grant).collect()
    }
}

fn rule(rule: Raw<'_>) -> String {
    let content = rule.get("ruleContent").str().map(|content| format!("({content})"));
    format!("{}{}", rule.get("toolName").text(), content.unwrap_or_default())
}

/// Codex takes a denial without a reason for a mistake, and runs the call.
fn or_default(reason: &str) -> &str {
    if reason.trim().is_empty() { NO_REASON } else { reason }
}

fn object(text: &str) -> Option<Value> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    parse(text).or_else(|| parse(&json::repair_surrogates(text)?)).filter(Value::is_object)
}
