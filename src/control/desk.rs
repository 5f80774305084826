//! The prompts that can be answered now, each with the one way to answer it.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use spanwatch_ingest::api::now;
use spanwatch_model::control::{Answer, Control, Hooks, Offer, OfferId};
use spanwatch_model::{Channel, Key, Snapshot};

use super::jump::Pane;
use crate::hooks::breakpoints;
use crate::hooks::breakpoints::Breakpoints;

/// How long a key keeps a prompt here that would otherwise be handed back.
const ATTENTION: Duration = Duration::from_secs(60);
/// The screen counts as hung when one frame takes this long.
const HUNG: Duration = Duration::from_secs(3);
const EXCUSES_KEPT: usize = 64;
/// A prompt belongs to one of the latest turns, unless it is a long-running subagent's.
const RECENT_TURNS: usize = 16;

pub struct Desk {
    state: Mutex<State>,
    /// Asks for a new frame.
    wake: Box<dyn Fn() + Send + Sync>,
}

/// Being callable once is what keeps an answer from being sent twice.
type Deliver = Box<dyn FnOnce(Answer) + Send>;

#[derive(Default)]
struct State {
    control: Control,
    routes: HashMap<u64, Deliver>,
    posted: u64,
    panes: HashMap<Key, Pane>,
    /// The sessions that have a better route than their hooks.
    served: BTreeSet<Key>,
    /// The ids of the sessions that had not ended in the latest snapshot.
    live: BTreeSet<String>,
    busy_since: Option<Instant>,
}

impl Desk {
    pub fn new(breakpoints: Vec<String>, wake: impl Fn() + Send + Sync + 'static) -> Arc<Desk> {
        let state =
            State { control: Control { breakpoints, ..Control::default() }, ..State::default() };
        Arc::new(Desk { state: Mutex::new(state), wake: Box::new(wake) })
    }

    pub fn control(&self) -> Control {
        self.lock().control.clone()
    }

    /// `deliver` runs on the screen's thread, so it must not wait. It is dropped if the offer is
    /// withdrawn.
    pub fn post(&self, offer: Offer, deliver: impl FnOnce(Answer) + Send + 'static) -> OfferId {
        self.change(|state| {
            state.posted += 1;
            let id = OfferId(state.posted);
            state.control.offers.push(Arc::new(Offer { id, ..offer }));
            state.routes.insert(id.0, Box::new(deliver));
            id
        })
    }

    /// Returns whether the offer was still open.
    pub fn answer(&self, id: OfferId, answer: Answer) -> bool {
        let excuse = if answer == Answer::HandBack {
            "handed back to the agent"
        } else {
            "your answer is on its way"
        };
        let deliver = self.change(|state| {
            state.control.offer(id).filter(|offer| offer.accepts(&answer))?;
            state.remove(id, excuse)
        });
        deliver.map(|deliver| deliver(answer)).is_some()
    }

    pub fn withdraw(&self, id: OfferId, excuse: &str) {
        self.change(|state| state.remove(id, excuse));
    }

    /// Hands back whatever is held, without waiting for the process to end.
    pub fn close(&self) {
        self.lock().routes.clear();
    }

    pub fn excuse(&self, wait: Key, excuse: &str) {
        self.change(|state| state.excuse(wait, excuse));
    }

    /// The user is dealing with this offer. A stop cannot be kept longer, since its limit is the
    /// agent's.
    pub fn attend(&self, id: OfferId) {
        let mut state = self.lock();
        for offer in
            state.control.offers.iter_mut().filter(|offer| offer.id == id && !offer.is_stop())
        {
            Arc::make_mut(offer).deadline =
                offer.deadline.map(|deadline| deadline.max(now() + ATTENTION));
        }
    }

    pub fn is_overdue(&self, id: OfferId) -> bool {
        self.lock()
            .control
            .offer(id)
            .and_then(|offer| offer.deadline)
            .is_some_and(|deadline| deadline <= now())
    }

    /// Learns from the agent's other channels what its hooks do not say: that a prompt was answered
    /// in its own terminal, or that its own dialog is showing after all.
    pub fn review(&self, snapshot: &Snapshot) {
        let mut state = self.lock();
        state.note_live_sessions(snapshot);
        for offer in
            state.control.offers.clone().iter().filter(|offer| offer.is_held && !offer.is_stop())
        {
            let Some(session) = snapshot.session(offer.session) else { continue };
            let mut recent = session.turns.iter().rev().take(RECENT_TURNS);
            let Some(wait) = recent.find_map(|turn| turn.find(offer.wait)) else { continue };
            if !wait.is_open() {
                state.remove(offer.id, "answered elsewhere");
            } else if offer.deadline.is_some() && wait.entity().channels().contains(Channel::Status)
            {
                let shown = state.control.offers.iter_mut().filter(|open| open.id == offer.id);
                shown.for_each(|open| Arc::make_mut(open).deadline = None);
            }
        }
    }

    /// The screen's thread says when it starts on something, and when it is ready for a key again.
    pub fn set_busy(&self, is_busy: bool) {
        self.lock().busy_since = is_busy.then(Instant::now);
    }

    pub fn is_hung(&self) -> bool {
        self.lock().busy_since.is_some_and(|since| since.elapsed() > HUNG)
    }

    pub fn set_hooks(&self, hooks: Hooks) {
        if self.lock().control.hooks != hooks {
            self.change(|state| state.control.hooks = hooks);
        }
    }

    /// This viewer has the socket from now on, and with it the breakpoints that one that died has
    /// left.
    pub fn take_hooks(&self, left: Breakpoints) -> io::Result<()> {
        self.change(|state| {
            state.edit_breakpoints(|set| set.merge(left))?;
            state.control.hooks = Hooks::Listening;
            Ok(())
        })
    }

    /// Changes the breakpoints. If hooks cannot be told, nothing changes, so that the screen shows
    /// none that is not set.
    pub fn edit_breakpoints(&self, edit: impl FnOnce(&mut Breakpoints)) -> io::Result<()> {
        let mut state = self.lock();
        if !state.has_hooks() {
            return Err(io::Error::other("this viewer does not get the agents' hooks"));
        }
        state.edit_breakpoints(edit)
    }

    /// For when the user quits on purpose. Any other end leaves the breakpoints in force.
    pub fn lift_breakpoints(&self) -> io::Result<()> {
        let mut state = self.lock();
        if !state.has_hooks() {
            return Ok(());
        }
        state.edit_breakpoints(|set| *set = Breakpoints::default())
    }

    pub fn set_pane(&self, session: Key, pane: Pane) {
        self.lock().panes.insert(session, pane);
    }

    pub fn pane(&self, session: Key) -> Option<Pane> {
        self.lock().panes.get(&session).cloned()
    }

    pub fn set_served(&self, sessions: BTreeSet<Key>) {
        self.lock().served = sessions;
    }

    pub fn is_served(&self, session: Key) -> bool {
        self.lock().served.contains(&session)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        (self.wake)();
        result
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn has_hooks(&self) -> bool {
        matches!(self.control.hooks, Hooks::Listening | Hooks::Heard)
    }

    fn edit_breakpoints(&mut self, edit: impl FnOnce(&mut Breakpoints)) -> io::Result<()> {
        let mut set = Breakpoints {
            patterns: self.control.breakpoints.clone(),
            paused: self.control.paused.clone(),
        };
        edit(&mut set);
        if !set.patterns.is_empty() {
            for session in &self.live {
                breakpoints::cover(session)?;
            }
        }
        set.publish()?;
        self.control.breakpoints = set.patterns;
        self.control.paused = set.paused;
        Ok(())
    }

    /// Breakpoints also cover a session that is idle, and fires no hook before the viewer dies.
    fn note_live_sessions(&mut self, snapshot: &Snapshot) {
        let live = snapshot
            .sessions
            .iter()
            .filter(|session| session.state != spanwatch_model::State::Ended);
        let live: BTreeSet<String> =
            live.filter_map(|session| session.about.id.get()).map(str::to_owned).collect();
        if self.has_hooks() && !self.control.breakpoints.is_empty() {
            for session in live.difference(&self.live) {
                // Its next hook tries again.
                breakpoints::cover(session).ok();
            }
        }
        self.live = live;
    }

    fn remove(&mut self, id: OfferId, excuse: &str) -> Option<Deliver> {
        let wait = self.control.offer(id)?.wait;
        self.control.offers.retain(|offer| offer.id != id);
        self.excuse(wait, excuse);
        self.routes.remove(&id.0)
    }

    fn excuse(&mut self, wait: Key, excuse: &str) {
        let excuses = &mut self.control.excuses;
        excuses.push((wait, excuse.to_owned()));
        excuses.drain(..excuses.len().saturating_sub(EXCUSES_KEPT));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use spanwatch_model::Role;
    use spanwatch_model::control::OfferKind;

    use super::*;

    #[test]
    fn an_answer_reaches_only_its_own_offer_and_only_once() {
        let (desk, (sender, delivered)) = (Desk::new(Vec::new(), || {}), mpsc::channel());
        let post = |name: &'static str| {
            let (key, sender) = (Key::new(Role::Wait, "the same"), sender.clone());
            desk.post(Offer::new(key, key, now(), OfferKind::Permission), move |_| {
                sender.send(name).unwrap()
            })
        };
        let first = post("first");
        desk.withdraw(first, "answered elsewhere");
        let second = post("second");
        assert!(!desk.answer(first, Answer::Allow));
        assert!(!desk.answer(second, Answer::AllowForSession), "it was not offered");
        assert!(desk.answer(second, Answer::Allow) && !desk.answer(second, Answer::Allow));
        assert_eq!(delivered.try_iter().collect::<Vec<_>>(), ["second"]);
    }
}
