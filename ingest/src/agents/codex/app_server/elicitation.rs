//! `mcpServer/elicitation/request`: Codex asks whether an MCP tool may run, or an MCP server asks
//! something itself.

use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Offer, OfferKind};
use spanwatch_model::{ToolClass, WaitReason};

use super::form::Form;
use super::unanswerable::Unanswerable;
use crate::wire::json::{Object, Raw};

pub struct Elicitation<'a> {
    params: &'a Object<'a>,
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Codex's own question, before a tool runs.
    Approval,
    /// A form with no fields.
    Confirmation,
    Form,
    /// A page to visit.
    Link,
}

/// What is known of an MCP call. A request has no call id, so this is how its call is found.
#[derive(PartialEq)]
pub struct McpCall {
    pub thread: String,
    pub server: String,
    pub tool: Option<String>,
    pub arguments: Option<Value>,
}

impl<'a> Elicitation<'a> {
    pub fn new(params: &'a Object<'a>) -> Elicitation<'a> {
        let mode = if params.get("mode").is("url") {
            Mode::Link
        } else if !params.get("requestedSchema").get("properties").object().0.is_empty() {
            Mode::Form
        } else if params.get("_meta").get("codex_approval_kind").is("mcp_tool_call") {
            Mode::Approval
        } else {
            Mode::Confirmation
        };
        Elicitation { params, mode }
    }

    pub fn is_approval(&self) -> bool {
        self.mode == Mode::Approval
    }

    pub fn wait_reason(&self) -> WaitReason {
        match self.mode {
            Mode::Approval | Mode::Confirmation => WaitReason::Permission,
            Mode::Form => WaitReason::Question,
            Mode::Link => WaitReason::SignIn,
        }
    }

    pub fn call(&self) -> McpCall {
        McpCall {
            thread: self.params.get("threadId").text().into(),
            server: self.server(),
            tool: self.meta("tool_name").str().map(String::from),
            arguments: self.meta("tool_params").parse(),
        }
    }

    pub fn message(&self) -> String {
        self.params.get("message").text().into()
    }

    /// Fills in what `offer` is about.
    pub fn offer(&self, mut offer: Offer) -> Result<Offer, Unanswerable> {
        offer.class = Some(ToolClass::Mcp);
        offer.tool = self.server();
        match self.mode {
            Mode::Link => return Err(Unanswerable::InBrowser),
            Mode::Form => {
                // The answers go to the server and not to the agent, so the user must see who asks.
                let message = format!("MCP server {}: {}", self.server(), self.message());
                offer.kind = OfferKind::Questions(self.form()?.questions(&message));
            }
            Mode::Confirmation => {
                offer.input = self.params.get("_meta").json().unwrap_or("{}").into();
                offer.notes.push(("asks", self.message()));
            }
            Mode::Approval => {
                if let Some(tool) = self.meta("tool_name").str() {
                    offer.tool = format!("{}.{tool}", self.server());
                }
                offer.input = self.meta("tool_params").json().unwrap_or("{}").into();
                offer.notes.push(("asks", self.message()));
                let scopes = self.meta("persist");
                if scopes.is("session") || scopes.items().iter().any(|scope| scope.is("session")) {
                    offer.for_session = Some("allow this tool".into());
                }
            }
        }
        Ok(offer)
    }

    pub fn result(&self, answer: &Answer) -> Result<Value, Unanswerable> {
        match answer {
            Answer::Allow => Ok(json!({"action": "accept", "content": {}})),
            Answer::AllowForSession => {
                Ok(json!({"action": "accept", "content": {}, "_meta": {"persist": "session"}}))
            }
            Answer::Deny(_) => Ok(json!({"action": "decline"})),
            Answer::Replies(replies) => {
                Ok(json!({"action": "accept", "content": self.form()?.content(replies)?}))
            }
            Answer::AllowEdited(_) | Answer::Proceed | Answer::HandBack => {
                Err(Unanswerable::NotOffered)
            }
        }
    }

    fn form(&self) -> Result<Form, Unanswerable> {
        Form::of(self.params.get("requestedSchema")).ok_or(Unanswerable::UnknownField)
    }

    fn server(&self) -> String {
        self.params.get("serverName").text().into()
    }

    fn meta(&self, name: &str) -> Raw<'a> {
        self.params.get("_meta").get(name)
    }
}

impl McpCall {
    /// None for another kind of item.
    pub fn of_item(thread: &str, item: &Object<'_>) -> Option<McpCall> {
        if !item.get("type").is("mcpToolCall") {
            return None;
        }
        Some(McpCall {
            thread: thread.into(),
            server: item.get("server").text().into(),
            tool: item.get("tool").str().map(String::from),
            arguments: item.get("arguments").parse(),
        })
    }

    /// Whether all that is known of this call is true of `other`.
    pub fn could_be(&self, other: &McpCall) -> bool {
        self.thread == other.thread
            && self.server == other.server
            && (self.tool.is_none() || self.tool == other.tool)
            && (self.arguments.is_none() || self.arguments == other.arguments)
    }
}
