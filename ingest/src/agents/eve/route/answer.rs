//! What an attached session's prompts offer, and the request that answers one.
//!
//! To eve, an answer to a prompt that is settled is a new message, which starts a turn. So the
//! caller makes sure with [`Answerer::catch_up`] that it knows how things stand, and sends again
//! only after [`Refusal::NotReady`].

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use spanwatch_model::control::{Answer, Choice, Offer, OfferKind, Question, Reply};
use spanwatch_model::{BodyStore, Field, Key, NodeRef, Role, WaitReason};

use super::address::{Address, Refusal};
use super::stream::{SILENCE, Streams};
use crate::agents::eve::read::Line;
use crate::api::tools;
use crate::wire::json::Raw;

/// From this stream version on, a watcher can answer.
const FIRST_ANSWERABLE: u64 = 26;
/// From this one on, requests are called interactions.
const INTERACTIONS: u64 = 27;

pub struct Answerer {
    address: Address,
    streams: Arc<Streams>,
}

/// What is needed to answer one prompt.
pub struct Interaction {
    id: String,
    /// None for a question.
    approval: Option<Approval>,
}

/// The ids of an approval's options, which differ between versions.
struct Approval {
    yes: String,
    no: String,
}

/// The user reads these in the prompt's row.
#[derive(Debug, thiserror::Error)]
pub enum Unanswerable {
    #[error("a sign-in is done in a browser")]
    SignIn,
    #[error("this eve lets only a session's starter answer")]
    OldServer,
    #[error("its request has not been seen")]
    NoRequest,
    #[error("its options are not yes and no")]
    OtherOptions,
    #[error("its call has not been seen")]
    NoCall,
    #[error("its call's input is not whole")]
    PartialInput,
}

impl Answerer {
    pub fn new(address: Address, streams: Arc<Streams>) -> Answerer {
        Answerer { address, streams }
    }

    /// A subagent's prompts are answered here too.
    pub fn session(&self) -> Key {
        Key::new(Role::Session, &self.address.session)
    }

    pub fn offer(&self, wait: NodeRef<'_>) -> Result<(Offer, Interaction), Unanswerable> {
        if wait.wait_reason() == Some(WaitReason::SignIn) {
            return Err(Unanswerable::SignIn);
        }
        if self.streams.version() < Some(FIRST_ANSWERABLE) {
            return Err(Unanswerable::OldServer);
        }
        let id = wait.entity().id().ok_or(Unanswerable::NoRequest)?;
        let request = self.whole_input(wait).ok_or(Unanswerable::NoRequest)?;
        let request = Raw::of(&request).object();
        let text = request.get("prompt").text().into_owned();
        let choices = tools::choices(request.get("options"));

        let mut offer = Offer::new(self.session(), wait.key(), wait.start(), OfferKind::Permission);
        let mut interaction = Interaction { id: id.into(), approval: None };
        if wait.wait_reason() == Some(WaitReason::Question) {
            let question = Question {
                id: id.into(),
                text,
                takes_text: choices.is_empty() || request.get("allowFreeform").is_true(),
                choices,
                takes_several: false,
                is_secret: false,
            };
            offer.kind = OfferKind::Questions(vec![question]);
            offer.can_deny = false;
        } else {
            interaction.approval = Some(Approval::of(&choices).ok_or(Unanswerable::OtherOptions)?);
            let call = wait.call().ok_or(Unanswerable::NoCall)?;
            offer.tool = call.name().into();
            offer.class = call.entity().class();
            offer.input = self.whole_input(call).ok_or(Unanswerable::PartialInput)?;
            offer.notes.push(("asks", text));
        }
        Ok((offer, interaction))
    }

    /// Returns once the model has every line that the server has now.
    pub fn catch_up(&self) -> Result<(), Refusal> {
        let mut wanted = self.streams.root_lines();
        let response = self.address.open(wanted, false, SILENCE)?;
        for line in BufReader::new(response.into_body()).lines() {
            let line = line.map_err(|error| Refusal::Temporary(error.to_string()))?;
            wanted += u64::from(Line::of(&line).stored);
        }
        let began = Instant::now();
        while self.streams.root_lines() < wanted {
            if began.elapsed() > SILENCE {
                return Err(Refusal::Temporary("the stream is behind".into()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    pub fn send(&self, interaction: &Interaction, answer: &Answer) -> Result<(), Refusal> {
        let mut response = match (answer, &interaction.approval) {
            (Answer::Allow, Some(approval)) => json!({"optionId": approval.yes}),
            (Answer::Deny(reason), Some(approval)) => {
                if reason.trim().is_empty() {
                    json!({"optionId": approval.no})
                } else {
                    json!({"optionId": approval.no, "text": reason})
                }
            }
            (Answer::Replies(replies), None) => match replies.first() {
                Some(Reply::Chosen(ids)) => json!({"optionId": ids.first()}),
                Some(Reply::Typed(text)) => json!({"text": text}),
                None => return Ok(()),
            },
            // The offer accepts no other.
            _ => return Ok(()),
        };
        let message = if self.streams.version() >= Some(INTERACTIONS) {
            response["interactionId"] = json!(interaction.id);
            json!({"answers": [response]})
        } else {
            response["requestId"] = json!(interaction.id);
            json!({"inputResponses": [response]})
        };
        self.address.post(&message.to_string())
    }

    fn whole_input(&self, node: NodeRef<'_>) -> Option<String> {
        let (_, contents) = node.content(Field::Input)?;
        let whole = contents.first().filter(|input| input.gap().is_none())?;
        self.streams.inlet.bodies.text(whole).ok()
    }
}

impl Approval {
    fn of(choices: &[Choice]) -> Option<Approval> {
        let yes = choices.iter().find(|choice| choice.id == "approve")?;
        let no = choices.iter().find(|choice| choice.id == "deny" || choice.id == "cancel")?;
        Some(Approval { yes: yes.id.clone(), no: no.id.clone() })
    }
}
