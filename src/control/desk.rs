//! The desk is where routes and the screen meet: it holds the prompts that can be answered now,
//! each with the one way to answer it.

use std::collections::{BTreeSet, HashMap};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use spanwatch_ingest::api::now;
use spanwatch_ingest::api::route::{RouteEvent, Withdrawal};
use spanwatch_ingest::storage::lock;
use spanwatch_model::control::{Answer, Control, Offer, OfferId};
use spanwatch_model::{Channel, Key, NodeRef, Outcome, Snapshot};

/// How long a key keeps a prompt here that would otherwise be handed back.
const ATTENTION: Duration = Duration::from_secs(60);
/// The screen counts as hung when one frame takes this long.
const HUNG: Duration = Duration::from_secs(3);
/// A prompt has no card until its session has come, which it does not from a suspended keeper.
const UNSHOWN: Duration = Duration::from_secs(5);
const REASONS_KEPT: usize = 64;
/// A prompt belongs to one of the latest turns, unless it is a long-running subagent's.
const RECENT_TURNS: usize = 16;

pub struct Desk {
    state: Mutex<State>,
    /// Asks for a new frame.
    wake: Box<dyn Fn() + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RouteId(u64);

/// A route that is being served.
pub struct OpenRoute {
    pub events: Sender<RouteEvent>,
    pub wants_snapshots: bool,
    /// The sessions whose hooks it makes needless.
    pub sessions: BTreeSet<Key>,
}

#[derive(Default)]
struct State {
    /// Only its offers, and the reasons why waits cannot be answered.
    control: Control,
    /// By the number of the offer.
    recipients: HashMap<u64, Recipient>,
    routes: HashMap<RouteId, OpenRoute>,
    /// Routes and offers are numbered from this.
    last_id: u64,
    busy_since: Option<Instant>,
    /// What the screen shows.
    shown: Snapshot,
    is_closed: bool,
}

/// Who is told what became of one offer. Telling uses it up, so no answer is sent twice.
struct Recipient {
    route: RouteId,
    events: Sender<RouteEvent>,
    posted: Instant,
}

/// The screen's side.
impl Desk {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Arc<Desk> {
        Arc::new(Desk { state: Mutex::default(), wake: Box::new(wake) })
    }

    pub fn control(&self) -> Control {
        self.lock().control.clone()
    }

    /// Returns whether the offer was still open.
    pub fn answer(&self, id: OfferId, answer: Answer) -> bool {
        let reason = match answer {
            Answer::HandBack => words(Withdrawal::HandedBack),
            _ => "your answer is on its way",
        };
        self.change(|state| {
            let is_accepted = state.control.offer(id).is_some_and(|offer| offer.accepts(&answer));
            if is_accepted && let Some(recipient) = state.remove(id, reason) {
                recipient.tell(RouteEvent::Answered(id, answer));
            }
            is_accepted
        })
    }

    /// The user is dealing with this offer. A stop cannot be kept longer, since its limit is the
    /// agent's.
    pub fn attend(&self, id: OfferId) {
        if let Some(offer) = self.lock().offer_mut(id)
            && !offer.is_stop()
            && let Some(deadline) = offer.deadline
        {
            offer.deadline = Some(deadline.max(now() + ATTENTION));
        }
    }

    /// Takes in each snapshot that the screen shows.
    pub fn review(&self, snapshot: &Snapshot) {
        let mut state = self.lock();
        state.shown = snapshot.clone();
        state.review_held_prompts(snapshot);
        for route in state.routes.values().filter(|route| route.wants_snapshots) {
            route.events.send(RouteEvent::Snapshot(snapshot.clone())).ok();
        }
    }

    /// The screen's thread has started on something, and takes no key meanwhile.
    pub fn mark_busy(&self) {
        self.lock().busy_since = Some(Instant::now());
    }

    pub fn mark_ready(&self) {
        self.lock().busy_since = None;
    }

    /// Ends every route, and so hands back whatever is held without waiting for the process to end.
    pub fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        for route in state.routes.values() {
            route.events.send(RouteEvent::Quit).ok();
        }
    }
}

/// The routes' side.
impl Desk {
    /// None once the desk is closed.
    pub(super) fn open_route(&self, route: OpenRoute) -> Option<RouteId> {
        let mut state = self.lock();
        if state.is_closed {
            return None;
        }
        let id = RouteId(state.next_id());
        state.routes.insert(id, route);
        Some(id)
    }

    pub(super) fn close_route(&self, route: RouteId) {
        self.lock().routes.remove(&route);
        self.withdraw_all("the agent's daemon has gone", |state, offer| {
            state.recipients.get(&offer.id.0).is_some_and(|recipient| recipient.route == route)
        });
    }

    pub(super) fn post(&self, offer: Offer, route: RouteId) -> OfferId {
        self.change(|state| {
            let id = OfferId(state.next_id());
            let events = state.routes[&route].events.clone();
            state.recipients.insert(id.0, Recipient { route, events, posted: Instant::now() });
            state.control.offers.push(Arc::new(Offer { id, ..offer }));
            // The snapshot that closes its wait can have come first, and no other need follow.
            let shown = state.shown.clone();
            state.review_held_prompts(&shown);
            id
        })
    }

    pub(super) fn withdraw(&self, id: OfferId, why: Withdrawal) {
        self.withdraw_all(words(why), |_, offer| offer.id == id);
    }

    /// Hands back the held offers that are overdue or cannot be shown, or all of them if the screen hangs.
    pub(super) fn hand_back_unattended(&self) {
        self.withdraw_all(words(Withdrawal::HandedBack), |state, offer| {
            let is_hung = state.busy_since.is_some_and(|since| since.elapsed() > HUNG);
            let is_overdue = offer.deadline.is_some_and(|deadline| deadline <= now());
            offer.is_held && (is_hung || is_overdue || state.cannot_show(offer))
        });
    }

    pub(super) fn mark_unanswerable(&self, wait: Key, reason: &str) {
        let mut state = self.lock();
        let latest = state.control.unanswerable.iter().rfind(|(known, _)| *known == wait);
        // A route may say it again for each snapshot.
        if latest.is_some_and(|(_, known)| known == reason) {
            return;
        }
        state.add_reason(wait, reason);
        drop(state);
        (self.wake)();
    }

    pub(super) fn set_sessions(&self, route: RouteId, sessions: BTreeSet<Key>) {
        if let Some(route) = self.lock().routes.get_mut(&route) {
            route.sessions = sessions;
        }
    }

    /// Whether the session has a better route than its hooks.
    pub(super) fn has_route_to(&self, session: Key) -> bool {
        self.lock().routes.values().any(|route| route.sessions.contains(&session))
    }

    fn withdraw_all(&self, reason: &str, is_meant: impl Fn(&State, &Offer) -> bool) {
        let mut state = self.lock();
        let meant = state.control.offers.iter().filter(|offer| is_meant(&state, offer));
        let ids: Vec<OfferId> = meant.map(|offer| offer.id).collect();
        if ids.is_empty() {
            return;
        }
        for id in ids {
            state.withdraw(id, reason);
        }
        drop(state);
        (self.wake)();
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        (self.wake)();
        result
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    /// Learns from the tree what a held hook does not say: that a prompt was answered in the
    /// agent's terminal, that its dialog is showing after all, or that it has given up a stopped call.
    fn review_held_prompts(&mut self, snapshot: &Snapshot) {
        for offer in self.control.offers.clone() {
            if !offer.is_held {
                continue;
            }
            let Some(wait) = find_wait(&offer, snapshot) else { continue };
            if offer.is_stop() {
                if is_given_up(&wait) {
                    self.withdraw(offer.id, "the agent has stopped waiting");
                }
                continue;
            }
            let shows_dialog = wait.entity().channels().contains(Channel::Status);
            if !wait.is_open() {
                self.withdraw(offer.id, words(Withdrawal::AnsweredElsewhere));
            } else if shows_dialog
                && offer.deadline.is_some()
                && let Some(offer) = self.offer_mut(offer.id)
            {
                offer.deadline = None;
            }
        }
    }

    fn cannot_show(&self, offer: &Offer) -> bool {
        let recipient = self.recipients.get(&offer.id.0);
        recipient.is_some_and(|recipient| recipient.posted.elapsed() > UNSHOWN)
            && self.shown.session(offer.session).is_none()
    }

    fn offer_mut(&mut self, id: OfferId) -> Option<&mut Offer> {
        self.control.offers.iter_mut().find(|offer| offer.id == id).map(Arc::make_mut)
    }

    fn withdraw(&mut self, id: OfferId, reason: &str) {
        if let Some(recipient) = self.remove(id, reason) {
            recipient.tell(RouteEvent::Withdrawn(id));
        }
    }

    fn remove(&mut self, id: OfferId, reason: &str) -> Option<Recipient> {
        let wait = self.control.offer(id)?.wait;
        self.control.offers.retain(|offer| offer.id != id);
        self.add_reason(wait, reason);
        self.recipients.remove(&id.0)
    }

    /// The wait's row shows it for as long as the wait is pending.
    fn add_reason(&mut self, wait: Key, reason: &str) {
        let reasons = &mut self.control.unanswerable;
        reasons.push((wait, reason.to_owned()));
        reasons.drain(..reasons.len().saturating_sub(REASONS_KEPT));
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Recipient {
    fn tell(self, event: RouteEvent) {
        // It fails only if the route has ended.
        self.events.send(event).ok();
    }
}

fn find_wait<'a>(offer: &Offer, snapshot: &'a Snapshot) -> Option<NodeRef<'a>> {
    let session = snapshot.session(offer.session)?;
    session.turns.iter().rev().take(RECENT_TURNS).find_map(|turn| turn.find(offer.wait))
}

/// Letting go of a stop denies its call, so an end that was only inferred is not enough.
fn is_given_up(stop: &NodeRef<'_>) -> bool {
    if stop.entity().fact_from(Channel::Hooks).is_some_and(|fact| fact.end().is_some()) {
        return true;
    }
    // Gemini CLI writes that Esc has cancelled the call, and leaves the hook running.
    let Some(call) = stop.call() else { return false };
    let mut facts = call.entity().facts().iter();
    facts.any(|fact| fact.outcome() == Some(Outcome::Unfinished) && fact.end() > Some(stop.start()))
}

fn words(why: Withdrawal) -> &'static str {
    match why {
        Withdrawal::AnsweredElsewhere => "answered elsewhere",
        Withdrawal::HandedBack => "handed back to the agent",
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Receiver};

    use spanwatch_model::Role;
    use spanwatch_model::control::OfferKind;

    use super::*;

    fn open_route(desk: &Desk) -> (RouteId, Receiver<RouteEvent>) {
        let (events, received) = mpsc::channel();
        let route = OpenRoute { events, wants_snapshots: false, sessions: BTreeSet::new() };
        (desk.open_route(route).unwrap(), received)
    }

    fn post(desk: &Desk, route: RouteId) -> OfferId {
        let key = Key::new(Role::Wait, "the same");
        desk.post(Offer::new(key, key, now(), OfferKind::Permission), route)
    }

    #[test]
    fn an_answer_reaches_only_its_own_offer_and_only_once() {
        let desk = Desk::new(|| {});
        let (route, events) = open_route(&desk);
        let first = post(&desk, route);
        desk.withdraw(first, Withdrawal::AnsweredElsewhere);
        let second = post(&desk, route);
        assert!(!desk.answer(first, Answer::Allow));
        assert!(!desk.answer(second, Answer::AllowForSession), "it was not offered");
        assert!(desk.answer(second, Answer::Allow) && !desk.answer(second, Answer::Allow));
        assert!(matches!(events.try_recv(), Ok(RouteEvent::Withdrawn(id)) if id == first));
        assert!(matches!(events.try_recv(), Ok(RouteEvent::Answered(id, _)) if id == second));
        assert!(events.try_recv().is_err());
    }

    #[test]
    fn a_route_that_ends_takes_only_its_own_offers_and_sessions_along() {
        let desk = Desk::new(|| {});
        let session = Key::new(Role::Session, "s");
        let (ending, _) = open_route(&desk);
        let (staying, _) = open_route(&desk);
        let gone = post(&desk, ending);
        let kept = post(&desk, staying);
        desk.set_sessions(ending, BTreeSet::from([session]));
        assert!(desk.has_route_to(session));
        desk.close_route(ending);
        assert!(!desk.has_route_to(session));
        assert!(desk.control().offer(gone).is_none() && desk.control().offer(kept).is_some());
    }
}
