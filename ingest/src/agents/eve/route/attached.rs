//! The route to an attached session. Its stream says what is pending, so offers follow the
//! snapshots.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use spanwatch_model::control::{Answer, OfferId};
use spanwatch_model::{Key, Snapshot};

use super::address::{Address, Refusal};
use super::answer::{Answerer, Interaction};
use super::stream::Streams;
use crate::api::route::{Offers, Route, RouteError, RouteEvent, Withdrawal};
use crate::storage::lock;

/// How long a session that is not ready is tried. eve's own client gives a message as long.
const RETRY_TIME: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub struct Attached {
    answerer: Answerer,
    streams: Arc<Streams>,
    /// Every wait that has been offered. One whose answer may have arrived stays here, so that it
    /// is never offered again.
    offered: Mutex<HashSet<Key>>,
}

/// A prompt that is on offer.
struct Prompt {
    offer: OfferId,
    wait: Key,
    interaction: Interaction,
}

/// How one try at sending an answer ended.
enum Attempt {
    Sent,
    Settled,
    NotReady(String),
    /// Nothing was sent, since the stream could not be read to its end.
    Unchecked(Refusal),
    /// The answer may have arrived.
    Failed(Refusal),
}

impl Route for Attached {
    fn serve(&mut self, offers: &dyn Offers) -> Result<(), RouteError> {
        let route = &*self;
        let mut open: Vec<Prompt> = Vec::new();
        std::thread::scope(|scope| {
            while let Some(event) = offers.next_event(Duration::MAX) {
                match event {
                    RouteEvent::Snapshot(snapshot) => {
                        route.withdraw_settled(&open, &snapshot, offers);
                        open.extend(route.post_new(&snapshot, offers));
                    }
                    // Sending can take half a minute, which other prompts are not to wait for.
                    RouteEvent::Answered(offer, answer) => {
                        if let Some(index) = open.iter().position(|it| it.offer == offer) {
                            let prompt = open.remove(index);
                            scope.spawn(move || route.send(&prompt, &answer, offers));
                        }
                    }
                    RouteEvent::Withdrawn(offer) => open.retain(|prompt| prompt.offer != offer),
                    RouteEvent::Quit => break,
                }
            }
        });
        Ok(())
    }

    fn wants_snapshots(&self) -> bool {
        true
    }
}

impl Attached {
    pub fn new(address: Address, streams: Arc<Streams>) -> Attached {
        let answerer = Answerer::new(address, streams.clone());
        Attached { answerer, streams, offered: Mutex::default() }
    }

    fn withdraw_settled(&self, open: &[Prompt], snapshot: &Snapshot, offers: &dyn Offers) {
        for prompt in open {
            if !self.is_pending(prompt.wait, snapshot) {
                offers.withdraw(prompt.offer, Withdrawal::AnsweredElsewhere);
            }
        }
    }

    fn post_new(&self, snapshot: &Snapshot, offers: &dyn Offers) -> Vec<Prompt> {
        let mut posted = Vec::new();
        let Some(session) = snapshot.session(self.answerer.session()) else { return posted };
        let mut offered = lock(&self.offered);
        let newest_first: Vec<_> = session.pending_prompts().collect();
        for node in newest_first.into_iter().rev() {
            if node.entity().keys().any(|key| offered.contains(&key)) {
                continue;
            }
            let wait = node.key();
            match self.answerer.offer(node) {
                Ok((offer, interaction)) => {
                    offered.insert(wait);
                    posted.push(Prompt { offer: offers.post(offer), wait, interaction });
                }
                Err(why) => offers.mark_unanswerable(wait, &why.to_string()),
            }
        }
        posted
    }

    fn send(&self, prompt: &Prompt, answer: &Answer, offers: &dyn Offers) {
        let failure = match self.attempt_until_ready(prompt, answer, offers) {
            Attempt::Sent => return,
            Attempt::Settled => {
                "That prompt was answered elsewhere first, so nothing was sent.".into()
            }
            Attempt::NotReady(cause) => {
                lock(&self.offered).remove(&prompt.wait);
                format!("The answer was not taken: {cause}.")
            }
            Attempt::Unchecked(cause) => {
                lock(&self.offered).remove(&prompt.wait);
                format!("Nothing was sent, since the prompt may be settled already: {cause}.")
            }
            Attempt::Failed(cause) => {
                offers.mark_unanswerable(prompt.wait, "sending failed, and is not tried twice");
                format!("The answer may not have arrived, and is not sent again: {cause}.")
            }
        };
        offers.report_failure(failure);
    }

    fn attempt_until_ready(
        &self,
        prompt: &Prompt,
        answer: &Answer,
        offers: &dyn Offers,
    ) -> Attempt {
        let deadline = Instant::now() + RETRY_TIME;
        let mut pause = FIRST_PAUSE;
        loop {
            let attempt = self.attempt(prompt, answer, offers);
            if !matches!(attempt, Attempt::NotReady(_)) || Instant::now() >= deadline {
                return attempt;
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Every try starts with a look at the stream, since somebody else may have answered during the
    /// pause.
    fn attempt(&self, prompt: &Prompt, answer: &Answer, offers: &dyn Offers) -> Attempt {
        match self.answerer.catch_up() {
            Ok(()) => {}
            Err(Refusal::NotReady(cause)) => return Attempt::NotReady(cause),
            Err(refusal) => return Attempt::Unchecked(refusal),
        }
        if !self.is_pending(prompt.wait, &offers.snapshot()) {
            return Attempt::Settled;
        }
        match self.answerer.send(&prompt.interaction, answer) {
            Ok(()) => Attempt::Sent,
            Err(Refusal::NotReady(cause)) => Attempt::NotReady(cause),
            Err(refusal) => Attempt::Failed(refusal),
        }
    }

    fn is_pending(&self, wait: Key, snapshot: &Snapshot) -> bool {
        let Some(session) = snapshot.session(self.answerer.session()) else { return false };
        session.pending_prompts().any(|prompt| prompt.entity().keys().any(|key| key == wait))
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.streams.stop();
    }
}
