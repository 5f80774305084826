//! A permission request or a form: what its card shows, and how it is answered.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use spanwatch_model::control::{Answer, Choice, Offer, OfferKind, Question, Reply};
use spanwatch_model::{Key, Time};

use super::service::{Service, ServiceError};
use crate::agents::opencode::read::keys;
use crate::api::is_plain_name;
use crate::api::tools::Tools;
use crate::wire::json::{Object, Raw};

#[derive(Clone, Copy, PartialEq)]
pub enum PromptKind {
    Permission,
    Form,
}

pub struct Prompt {
    pub id: String,
    pub session: String,
    kind: PromptKind,
    /// Those of a form that the `question` tool has made.
    questions: Vec<Question>,
}

impl Prompt {
    /// None if its ids cannot be put in a URL.
    pub fn new(kind: PromptKind, data: &Object<'_>) -> Option<Prompt> {
        let id = |name| data.get(name).str().filter(|id| is_plain_name(id)).map(String::from);
        let mut questions = Vec::new();
        if kind == PromptKind::Form && data.get("metadata").get("kind").is("question") {
            questions.extend(data.get("fields").items().into_iter().map(question));
        }
        Some(Prompt { id: id("id")?, session: id("sessionID")?, kind, questions })
    }

    pub fn wait(&self) -> Key {
        keys::wait(&self.id)
    }

    /// The error says why it cannot be answered here.
    ///
    /// It offers nothing for the session, since OpenCode saves its "always" for the project.
    pub fn offer(
        &self,
        data: &Object<'_>,
        since: Time,
        service: &Service,
        tools: Tools,
    ) -> Result<Offer, &'static str> {
        let mut offer =
            Offer::new(keys::session(&self.session), self.wait(), since, OfferKind::Permission);
        if self.kind == PromptKind::Form {
            if self.questions.is_empty() {
                return Err("only OpenCode can fill in this form");
            }
            offer.kind = OfferKind::Questions(self.questions.clone());
            offer.tool = "question".into();
        } else {
            self.describe_permission(data, service, &mut offer);
        }
        offer.class = tools.class(&offer.tool);
        Ok(offer)
    }

    pub fn answer(&self, answer: &Answer, service: &Service) -> Result<(), ServiceError> {
        let Prompt { id, session, .. } = self;
        let reason = match answer {
            Answer::Deny(reason) if !reason.trim().is_empty() => Some(reason),
            _ => None,
        };
        if self.kind == PromptKind::Permission {
            let decision = if *answer == Answer::Allow { "once" } else { "reject" };
            let mut body = json!({"decision": decision});
            // With a reason the turn goes on, and without one it ends.
            if let Some(reason) = reason {
                body["message"] = json!(reason);
            }
            return service.post(&format!("session/{session}/permission/{id}/reply"), &body);
        }
        let form = format!("session/{session}/form/{id}");
        match (answer, reason) {
            (Answer::Replies(replies), _) => {
                service.post(&format!("{form}/reply"), &json!({"answer": self.filled_in(replies)}))
            }
            (_, Some(reason)) => {
                let message = utf8_percent_encode(reason, NON_ALPHANUMERIC);
                service.delete(&format!("{form}?message={message}"))
            }
            (_, None) => service.delete(&form),
        }
    }

    /// A request has only the pieces that a rule matched, so the whole input comes from its call.
    fn describe_permission(&self, data: &Object<'_>, service: &Service, offer: &mut Offer) {
        let action = data.get("action").text();
        let resources: Vec<_> = data.get("resources").items().into_iter().map(Raw::text).collect();
        offer.tool = action.to_string();
        offer.input = json!({"resources": resources}).to_string();
        if let Some((tool, input)) = self.call(data.get("source"), service) {
            offer.tool = tool;
            offer.input = input;
            // It can differ from the input: a plugin may have edited that, or a script made a call.
            offer.notes.push(("asks for", format!("{action}: {}", resources.join("; "))));
        }
        if let Some(message) = data.get("message").str() {
            offer.notes.push(("reason", message.into()));
        }
    }

    /// The tool's name, and its input.
    fn call(&self, source: Raw<'_>, service: &Service) -> Option<(String, String)> {
        let message = source.get("messageID").str().filter(|id| is_plain_name(id))?;
        let id = source.get("id").str()?;
        let message = service
            .get(&format!("session/{}/message/{message}", self.session))
            .inspect_err(|error| log::debug!("OpenCode does not show a call: {error}"))
            .ok()?;
        let content = Raw::of(&message).get("content").items();
        let call = content.into_iter().map(Raw::object).find(|item| item.get("id").is(&id))?;
        let input = call.get("state").get("input").json().filter(|json| json.starts_with('{'))?;
        Some((call.get("name").text().into(), input.to_owned()))
    }

    fn filled_in(&self, replies: &[Reply]) -> Value {
        let mut answer = json!({});
        for (question, reply) in self.questions.iter().zip(replies) {
            let words = reply.words();
            answer[&question.id] =
                if question.takes_several { json!(words) } else { json!(words.join(", ")) };
        }
        answer
    }
}

fn question(field: Raw<'_>) -> Question {
    let field = field.object();
    let choices: Vec<Choice> = field.get("options").items().into_iter().map(choice).collect();
    Question {
        id: field.get("key").text().into(),
        text: field.get("description").or(field.get("title")).text().into(),
        takes_several: field.get("type").is("multiselect"),
        takes_text: choices.is_empty() || field.get("custom").is_true(),
        choices,
        is_secret: false,
    }
}

fn choice(option: Raw<'_>) -> Choice {
    let option = option.object();
    Choice {
        id: option.get("value").text().into(),
        label: option.get("label").or(option.get("value")).text().into(),
        description: option.get("description").text().into(),
    }
}
