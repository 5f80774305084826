//! Which sessions have a tab, the number of each, and which have news that the user has not seen.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use spanwatch_model::{Key, Session, Snapshot, State, Time};

/// One for each of the keys 1 to 9.
const NUMBERS: usize = 9;
/// Ended sessions fill the bar only up to this many tabs.
const FEW_TABS: usize = 3;
/// How long an ended session's number waits for its agent to come back.
const RESERVED: Duration = Duration::from_secs(10 * 60);
/// Sessions load in any order, so for this long one can take back its number of the last run.
const SETTLING: Duration = Duration::from_secs(5);

/// The live session that has each number, from 1 on.
pub type Numbers = [Option<Key>; NUMBERS];

pub struct Tabs {
    launched: Time,
    remembered: Numbers,
    holders: [Option<Holder>; NUMBERS],
    watched: HashMap<Key, Watched>,
    /// In the order of their numbers.
    shown: Vec<Arc<Session>>,
}

struct Holder {
    session: Arc<Session>,
    /// When it was first seen to have ended. None if it lives, or was never seen alive.
    ended: Option<Time>,
    has_tab: bool,
}

#[derive(Clone, Copy, Default)]
struct Watched {
    prompts: u64,
    /// It has worked since it was last on screen.
    has_worked: bool,
}

/// How well a number suits a session that needs one, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Vacancy {
    /// Its holder's process has gone on to this session, as after `/clear`.
    SameProcess,
    /// Its holder has just ended in the same pane or folder, so the agent was probably restarted.
    SamePlace,
    Free,
    Reserved,
    /// Its holder has ended, but still has a tab.
    Shown,
}

impl Tabs {
    pub fn new(remembered: Numbers, launched: Time) -> Tabs {
        let (holders, watched) = Default::default();
        Tabs { launched, remembered, holders, watched, shown: Vec::new() }
    }

    /// Returns the session that has taken the place of the one on screen, if its process moved on.
    pub fn update(
        &mut self,
        snapshot: &Snapshot,
        on_screen: Option<Key>,
        now: Time,
    ) -> Option<Key> {
        self.watch(snapshot, on_screen);
        let wanted = self.wanted(snapshot, on_screen);
        for holder in &mut self.holders {
            *holder = holder.take().and_then(|holder| holder.updated(snapshot, &wanted, now));
        }
        // Two sessions can turn out to be one, which keeps the lower number.
        for index in 0..NUMBERS {
            if self.holders[index]
                .as_ref()
                .is_some_and(|it| self.number(&it.session) != Some(index + 1))
            {
                self.holders[index] = None;
            }
        }
        if now.since(self.launched) < SETTLING {
            self.restore(&wanted);
        }
        let mut successor = None;
        for session in wanted.iter().filter(|session| is_alive(session)).chain(&wanted) {
            if self.number(session).is_some() {
                continue;
            }
            let vacancies = (0..NUMBERS)
                .filter_map(|index| Some((self.vacancy(index, session, on_screen, now)?, index)));
            let Some((vacancy, index)) = vacancies.min() else { continue };
            let before = self.holders[index].replace(Holder::new(session));
            let Some(left) = before.filter(|_| vacancy == Vacancy::SameProcess) else { continue };
            // The user has left that session in the agent's own terminal, so its end is no news.
            if let Some(watched) = self.watched.get_mut(&left.session.key()) {
                watched.has_worked = false;
            }
            if Some(left.session.key()) == on_screen {
                successor = Some(session.key());
            }
        }

        let mut shown: Vec<Arc<Session>> = wanted.into_iter().cloned().collect();
        shown.retain(|session| {
            self.number(session).is_some()
                || session.state == State::Waiting
                || Some(session.key()) == on_screen
        });
        shown.sort_by_key(|session| self.number(session).unwrap_or(usize::MAX));
        self.shown = shown;
        successor
    }

    /// Past nine, the session on screen and those that wait have a tab with no number.
    pub fn shown(&self) -> &[Arc<Session>] {
        &self.shown
    }

    /// Those that have not ended, or did so unseen, in the order of their numbers.
    pub fn live<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Arc<Session>> {
        let mut live = Vec::from_iter(&snapshot.sessions);
        live.retain(|it| is_listed(it) && (is_alive(it) || self.is_unseen(it)));
        live.sort_by_cached_key(|session| self.number(session).unwrap_or(usize::MAX));
        live
    }

    pub fn number(&self, session: &Session) -> Option<usize> {
        let is_its = |holder: &Holder| session.keys.contains(&holder.session.key());
        Some(self.holders.iter().position(|holder| holder.as_ref().is_some_and(is_its))? + 1)
    }

    pub fn numbers(&self) -> Numbers {
        self.holders.each_ref().map(|holder| match holder {
            Some(Holder { session, .. }) if is_alive(session) => Some(session.key()),
            _ => None,
        })
    }

    /// Whether it has finished or died since the user looked.
    pub fn is_unseen(&self, session: &Session) -> bool {
        session.state.is_still() && self.watched.get(&session.key()).is_some_and(|it| it.has_worked)
    }

    fn watch(&mut self, snapshot: &Snapshot, on_screen: Option<Key>) {
        let before = std::mem::take(&mut self.watched);
        for session in snapshot.sessions.iter().filter(|session| is_listed(session)) {
            let known = session.keys.iter().find_map(|key| before.get(key));
            let Watched { prompts, mut has_worked } = known.copied().unwrap_or_default();
            // History seems to work too, while it loads.
            has_worked |= !session.state.is_still() && snapshot.intake.loading.is_none();
            // A short turn can begin and end between two snapshots.
            has_worked |=
                session.totals.user_prompts > prompts && session.last() > Some(self.launched);
            if Some(session.key()) == on_screen {
                has_worked = false;
            }
            let prompts = session.totals.user_prompts;
            self.watched.insert(session.key(), Watched { prompts, has_worked });
        }
    }

    /// The sessions that are worth a tab, in the order in which they were first seen.
    fn wanted<'a>(&self, snapshot: &'a Snapshot, on_screen: Option<Key>) -> Vec<&'a Arc<Session>> {
        let mut wanted = Vec::new();
        let mut ended = Vec::new();
        for (position, session) in snapshot.sessions.iter().enumerate() {
            let matters = is_listed(session) && (is_alive(session) || self.is_unseen(session));
            if matters || Some(session.key()) == on_screen {
                wanted.push((position, session));
            } else if is_listed(session) {
                ended.push((position, session));
            }
        }
        ended.sort_by_key(|(_, session)| Reverse(session.heard));
        ended.truncate(FEW_TABS.saturating_sub(wanted.len()));
        wanted.extend(ended);
        wanted.sort_by_key(|(position, _)| *position);
        wanted.into_iter().map(|(_, session)| session).collect()
    }

    fn restore(&mut self, wanted: &[&Arc<Session>]) {
        for (index, key) in self.remembered.into_iter().enumerate() {
            let is_it = |session: &&&Arc<Session>| key.is_some_and(|it| session.keys.contains(&it));
            let Some(session) = wanted.iter().find(is_it).filter(|it| is_alive(it)) else {
                continue;
            };
            if let Some(number) = self.number(session) {
                self.holders[number - 1] = None;
            }
            self.holders[index] = Some(Holder::new(session));
        }
    }

    /// None if the session cannot have this number.
    fn vacancy(
        &self,
        index: usize,
        session: &Session,
        on_screen: Option<Key>,
        now: Time,
    ) -> Option<Vacancy> {
        let Some(holder) = &self.holders[index] else { return Some(Vacancy::Free) };
        let held = &holder.session;
        if holder.has_tab && (is_alive(held) || !is_alive(session)) {
            return None;
        }
        let is_same = |ours: Option<&str>, its: Option<&str>| ours.is_some() && ours == its;
        let (ours, its) = (&session.about, &held.about);
        if is_alive(session) && is_same(ours.process.get(), its.process.get()) {
            return Some(Vacancy::SameProcess);
        }
        let is_reserved = holder.ended.is_some_and(|ended| now.since(ended) < RESERVED);
        let is_same_place = match (ours.pane.get(), its.pane.get()) {
            (Some(ours), Some(its)) => ours == its,
            _ => is_same(ours.cwd.get(), its.cwd.get()) && !self.is_unseen(held),
        };
        if is_reserved && is_same_place && is_alive(session) {
            Some(Vacancy::SamePlace)
        } else if Some(held.key()) == on_screen {
            None
        } else if holder.has_tab {
            Some(Vacancy::Shown)
        } else if is_reserved {
            Some(Vacancy::Reserved)
        } else {
            Some(Vacancy::Free)
        }
    }
}

impl Holder {
    fn new(session: &Arc<Session>) -> Holder {
        Holder { session: session.clone(), ended: None, has_tab: true }
    }

    /// None once its session has left memory.
    fn updated(self, snapshot: &Snapshot, wanted: &[&Arc<Session>], now: Time) -> Option<Holder> {
        let session = snapshot.session(self.session.key())?.clone();
        let ended = match (is_alive(&self.session), is_alive(&session)) {
            (_, true) => None,
            (true, false) => Some(now),
            (false, false) => self.ended,
        };
        let has_tab = wanted.iter().any(|it| Arc::ptr_eq(it, &session));
        Some(Holder { session, ended, has_tab })
    }
}

fn is_alive(session: &Session) -> bool {
    session.state != State::Ended
}

/// Plain spans and an eval's attempts have a tab only while they are on screen.
fn is_listed(session: &Session) -> bool {
    session.about.eval.is_none() && session.is_conversation()
}
