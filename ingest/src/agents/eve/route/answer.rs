//! Answers an attached session's prompts.
//!
//! To eve, an answer to a prompt that is settled is a new message, which starts a turn. So the
//! caller makes sure with [`Answerer::catch_up`] that it knows how things stand, and sends again
//! only after [`AnswerError::NotReady`].

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;
use spanwatch_model::control::{Answer, Choice, Offer, OfferKind, Question, Reply};
use spanwatch_model::{BodyStore, Field, Key, NodeRef, Role, WaitReason};

use super::{Address, Attachment, Family, Refusal, SILENCE};
use crate::agents::eve::read::Line;
use crate::api::tools;
use crate::wire::json::Raw;

/// From this stream version on, a watcher can answer.
const FIRST_ANSWERABLE: u64 = 26;
/// From this one on, requests are called interactions.
const INTERACTIONS: u64 = 27;

#[derive(Clone)]
pub struct Answerer {
    address: Address,
    family: Arc<Family>,
}

/// What is needed to answer one prompt.
pub struct Interaction {
    id: String,
    /// An approval's ids for yes and for no, which differ between versions.
    verdicts: Option<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    /// The server did not act on the request, so it is safe to make again.
    #[error("{0}")]
    NotReady(String),
    /// The server may or may not have acted on it.
    #[error("{0}")]
    Failed(String),
}

impl From<Refusal> for AnswerError {
    fn from(refusal: Refusal) -> AnswerError {
        match refusal {
            Refusal::NotReady(cause) => AnswerError::NotReady(cause),
            other => AnswerError::Failed(other.to_string()),
        }
    }
}

impl Attachment {
    pub fn answerer(&self) -> Answerer {
        Answerer { address: self.address.clone(), family: self.family.clone() }
    }
}

impl Answerer {
    /// A subagent's prompts are answered here too.
    pub fn session(&self) -> Key {
        Key::new(Role::Session, &self.address.session)
    }

    /// The error says why it cannot be answered.
    pub fn offer(&self, wait: NodeRef<'_>) -> Result<(Offer, Interaction), &'static str> {
        if wait.wait_reason() == Some(WaitReason::SignIn) {
            return Err("a sign-in is done in a browser");
        }
        if self.version() < FIRST_ANSWERABLE {
            return Err("this eve lets only a session's starter answer");
        }
        let input = |node: NodeRef<'_>| {
            let whole =
                node.content(Field::Input)?.1.first().filter(|input| input.gap().is_none())?;
            self.family.inlet.bodies.text(whole).ok()
        };
        let (id, request) =
            wait.entity().id().zip(input(wait)).ok_or("its request has not been seen")?;
        let request = Raw::of(&request).object();
        let (text, choices) =
            (request.get("prompt").text().into_owned(), tools::choices(request.get("options")));
        let offer = |kind| Offer::new(self.session(), wait.key(), wait.start(), kind);
        if wait.wait_reason() == Some(WaitReason::Question) {
            let takes_text = choices.is_empty() || request.get("allowFreeform").is_true();
            let question = Question {
                id: id.into(),
                text,
                choices,
                takes_several: false,
                takes_text,
                is_secret: false,
            };
            let offer = Offer { can_deny: false, ..offer(OfferKind::Questions(vec![question])) };
            return Ok((offer, Interaction { id: id.into(), verdicts: None }));
        }
        let find = |ids: &[&str]| {
            choices
                .iter()
                .map(|Choice { id, .. }| id)
                .find(|id| ids.contains(&id.as_str()))
                .cloned()
        };
        let verdicts = find(&["approve"])
            .zip(find(&["deny", "cancel"]))
            .ok_or("its options are not yes and no")?;
        let call = wait.call().ok_or("its call has not been seen")?;
        let offer = Offer {
            tool: call.name().into(),
            class: call.entity().class(),
            input: input(call).ok_or("its call's input is not whole")?,
            notes: vec![("asks", text)],
            ..offer(OfferKind::Permission)
        };
        Ok((offer, Interaction { id: id.into(), verdicts: Some(verdicts) }))
    }

    /// Returns once the model has every line that the server has now.
    pub fn catch_up(&self) -> Result<(), AnswerError> {
        let known = || self.family.root_lines.load(Ordering::Acquire);
        let mut wanted = known();
        let response = self.address.open(wanted, false, SILENCE)?;
        for line in BufReader::new(response.into_body().into_reader()).lines() {
            let line = line.map_err(|error| AnswerError::Failed(error.to_string()))?;
            wanted += u64::from(Line::of(&line).stored);
        }
        let began = Instant::now();
        while known() < wanted {
            if began.elapsed() > SILENCE {
                return Err(AnswerError::Failed("the stream is behind".into()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    pub fn send(&self, interaction: &Interaction, answer: &Answer) -> Result<(), AnswerError> {
        let mut response = match (answer, &interaction.verdicts) {
            (Answer::Allow, Some((yes, _))) => json!({"optionId": yes}),
            (Answer::Deny(reason), Some((_, no))) if reason.trim().is_empty() => {
                json!({"optionId": no})
            }
            (Answer::Deny(reason), Some((_, no))) => json!({"optionId": no, "text": reason}),
            (Answer::Replies(replies), None) => match replies.first() {
                Some(Reply::Chosen(ids)) => json!({"optionId": ids.first()}),
                Some(Reply::Typed(text)) => json!({"text": text}),
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        let is_current = self.version() >= INTERACTIONS;
        let (list, id) =
            if is_current { ("answers", "interactionId") } else { ("inputResponses", "requestId") };
        response[id] = interaction.id.as_str().into();
        Ok(self.address.post(&json!({list: [response]}).to_string())?)
    }

    fn version(&self) -> u64 {
        self.family.version.load(Ordering::Relaxed)
    }
}
