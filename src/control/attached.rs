//! Answers sessions that are attached by URL. Their streams say what is pending, so offers follow the snapshots.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use spanwatch_ingest::{Answerer, Inlet, Interaction};
use spanwatch_model::control::{Answer, OfferId};
use spanwatch_model::{Key, Snapshot};

use super::Desk;
use crate::engine::Engine;

#[derive(Clone)]
pub struct Attached {
    answerer: Answerer,
    desk: Arc<Desk>,
    engine: Arc<Engine>,
    inlet: Inlet,
    /// Every wait that has been offered. One that was answered stays here, so that it is never offered again.
    offered: Arc<Mutex<HashMap<Key, OfferId>>>,
}

impl Attached {
    pub fn new(answerer: Answerer, desk: Arc<Desk>, engine: Arc<Engine>, inlet: Inlet) -> Attached {
        Attached { answerer, desk, engine, inlet, offered: Arc::default() }
    }

    pub fn review(&self, snapshot: &Snapshot) {
        let (mut offered, control) = (self.offered(), self.desk.control());
        for offer in control.offers.iter().filter(|offer| offered.get(&offer.wait) == Some(&offer.id)) {
            if !self.is_pending(offer.wait, snapshot) {
                self.desk.withdraw(offer.id, "answered elsewhere");
            }
        }
        let Some(session) = snapshot.session(self.answerer.session()) else { return };
        let pending: Vec<_> = session.pending_prompts().collect();
        for wait in pending.into_iter().rev() {
            if wait.entity.keys().any(|key| offered.contains_key(&key)) {
                continue;
            }
            match self.answerer.offer(wait) {
                Ok((offer, interaction)) => {
                    let (route, key) = (self.clone(), offer.wait);
                    let deliver = move |answer| drop(std::thread::spawn(move || route.send(key, interaction, answer)));
                    offered.insert(key, self.desk.post(offer, deliver));
                }
                Err(excuse) if control.excuse_for(&wait) != Some(excuse) => self.desk.excuse(wait.key(), excuse),
                Err(_) => {}
            }
        }
    }

    fn send(&self, wait: Key, interaction: Interaction, answer: Answer) {
        if let Err(cause) = self.answerer.catch_up() {
            self.offered().remove(&wait);
            return self.inlet.notify(format!("Nothing was sent, since the prompt may be settled already: {cause}."));
        }
        if !self.is_pending(wait, &self.engine.snapshot()) {
            return self.inlet.notify("That prompt was answered elsewhere first, so nothing was sent.".into());
        }
        if let Err(cause) = self.answerer.send(interaction, answer) {
            self.desk.excuse(wait, "sending failed, and is not tried twice");
            self.inlet.notify(format!("The answer may not have arrived, and is not sent again: {cause}."));
        }
    }

    fn is_pending(&self, wait: Key, snapshot: &Snapshot) -> bool {
        let mut pending = snapshot.session(self.answerer.session()).into_iter().flat_map(|it| it.pending_prompts());
        pending.any(|prompt| prompt.entity.keys().any(|key| key == wait))
    }

    fn offered(&self) -> MutexGuard<'_, HashMap<Key, OfferId>> {
        self.offered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
