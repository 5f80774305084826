//! Answers sessions that are attached by URL. Their streams say what is pending, so offers follow
//! the snapshots.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use spanwatch_ingest::agents::eve::route::{AnswerError, Answerer, Interaction};
use spanwatch_ingest::api::Inlet;
use spanwatch_model::control::{Answer, OfferId};
use spanwatch_model::{Key, Snapshot};
use spanwatch_store::Engine;

use super::Desk;

/// How long a session that is not ready is tried. eve's own client gives a message as long.
const PATIENCE: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// How one try at sending an answer ended.
enum Attempt {
    Sent,
    Settled,
    NotReady(String),
    /// Nothing was sent, since the stream could not be read to its end.
    Unchecked(String),
    /// The answer may have arrived.
    Failed(String),
}

#[derive(Clone)]
pub struct Attached {
    answerer: Answerer,
    desk: Arc<Desk>,
    engine: Arc<Engine>,
    inlet: Inlet,
    /// Every wait that has been offered. One whose answer may have arrived stays here, so that it
    /// is never offered again.
    offered: Arc<Mutex<HashMap<Key, OfferId>>>,
}

impl Attached {
    pub fn new(answerer: Answerer, desk: Arc<Desk>, engine: Arc<Engine>, inlet: Inlet) -> Attached {
        Attached { answerer, desk, engine, inlet, offered: Arc::default() }
    }

    pub fn review(&self, snapshot: &Snapshot) {
        let (mut offered, control) = (self.offered(), self.desk.control());
        for offer in
            control.offers.iter().filter(|offer| offered.get(&offer.wait) == Some(&offer.id))
        {
            if !self.is_pending(offer.wait, snapshot) {
                self.desk.withdraw(offer.id, "answered elsewhere");
            }
        }
        let Some(session) = snapshot.session(self.answerer.session()) else { return };
        let pending: Vec<_> = session.pending_prompts().collect();
        for wait in pending.into_iter().rev() {
            if wait.entity().keys().any(|key| offered.contains_key(&key)) {
                continue;
            }
            match self.answerer.offer(wait) {
                Ok((offer, interaction)) => {
                    let (route, key) = (self.clone(), offer.wait);
                    let deliver = move |answer| {
                        drop(std::thread::spawn(move || route.send(key, &interaction, &answer)))
                    };
                    offered.insert(key, self.desk.post(offer, deliver));
                }
                Err(excuse) if control.excuse_for(&wait) != Some(excuse) => {
                    self.desk.excuse(wait.key(), excuse)
                }
                Err(_) => {}
            }
        }
    }

    fn send(&self, wait: Key, interaction: &Interaction, answer: &Answer) {
        let give_up = Instant::now() + PATIENCE;
        let mut pause = FIRST_PAUSE;
        let notice = loop {
            match self.attempt(wait, interaction, answer) {
                Attempt::Sent => return,
                Attempt::Settled => {
                    break "That prompt was answered elsewhere first, so nothing was sent.".into();
                }
                Attempt::NotReady(_) if Instant::now() < give_up => {
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Attempt::NotReady(cause) => {
                    self.offered().remove(&wait);
                    break format!("The answer was not taken: {cause}.");
                }
                Attempt::Unchecked(cause) => {
                    self.offered().remove(&wait);
                    break format!(
                        "Nothing was sent, since the prompt may be settled already: {cause}."
                    );
                }
                Attempt::Failed(cause) => {
                    self.desk.excuse(wait, "sending failed, and is not tried twice");
                    break format!(
                        "The answer may not have arrived, and is not sent again: {cause}."
                    );
                }
            }
        };
        self.inlet.notify(notice);
    }

    /// Every try starts with a look at the stream, since somebody else may have answered during the
    /// pause.
    fn attempt(&self, wait: Key, interaction: &Interaction, answer: &Answer) -> Attempt {
        match self.answerer.catch_up() {
            Ok(()) => {}
            Err(AnswerError::NotReady(cause)) => return Attempt::NotReady(cause),
            Err(AnswerError::Failed(cause)) => return Attempt::Unchecked(cause),
        }
        if !self.is_pending(wait, &self.engine.snapshot()) {
            return Attempt::Settled;
        }
        match self.answerer.send(interaction, answer) {
            Ok(()) => Attempt::Sent,
            Err(AnswerError::NotReady(cause)) => Attempt::NotReady(cause),
            Err(AnswerError::Failed(cause)) => Attempt::Failed(cause),
        }
    }

    fn is_pending(&self, wait: Key, snapshot: &Snapshot) -> bool {
        let mut pending = snapshot
            .session(self.answerer.session())
            .into_iter()
            .flat_map(|it| it.pending_prompts());
        pending.any(|prompt| prompt.entity().keys().any(|key| key == wait))
    }

    fn offered(&self) -> MutexGuard<'_, HashMap<Key, OfferId>> {
        self.offered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
