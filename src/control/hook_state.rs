//! What a viewer knows by having a slot: the breakpoints that all viewers share, and who else is
//! there.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use spanwatch_ingest::api::now;
use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_ingest::storage::lock;
use spanwatch_model::control::{Control, Hooks};
use spanwatch_model::{Channel, Key, Snapshot, Time};

use super::panes::Panes;
use crate::hooks::breakpoints::{self, Breakpoints};
use crate::hooks::folder::{open_lock, try_lock};
use crate::hooks::messages::Request;
use crate::hooks::pane::Pane;
use crate::hooks::socket::Endpoint;

pub struct HookState {
    state: Mutex<State>,
    started: Time,
    /// Asks for a new frame.
    wake: Box<dyn Fn() + Send + Sync>,
}

pub(super) struct Slot {
    pub endpoint: Endpoint,
    pub lock: File,
}

#[derive(Default)]
struct State {
    status: Hooks,
    slot: Option<Slot>,
    alerts_lock: Option<File>,
    /// As the file last had them.
    breakpoints: Breakpoints,
    /// Those of the sessions that have asked here.
    panes: Panes,
    /// The ids of the sessions that had not ended in the latest snapshot.
    live: BTreeSet<String>,
}

impl HookState {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Arc<HookState> {
        Arc::new(HookState { state: Mutex::default(), started: now(), wake: Box::new(wake) })
    }

    /// Fills in what the screen shows of hooks.
    pub fn describe(&self, control: &mut Control) {
        let state = self.lock();
        control.hooks = state.status;
        control.breakpoints.clone_from(&state.breakpoints.patterns);
        control.paused.clone_from(&state.breakpoints.paused);
    }

    pub fn patterns(&self) -> Vec<String> {
        self.lock().breakpoints.patterns.clone()
    }

    pub fn set_status(&self, status: Hooks) {
        let before = std::mem::replace(&mut self.lock().status, status);
        if before != status {
            (self.wake)();
        }
    }

    /// For a viewer that is not the keeper, and learns of hooks only through the journal.
    pub fn look_for_hooks(&self, snapshot: &Snapshot) {
        let mut state = self.lock();
        if state.status != Hooks::Listening {
            return;
        }
        let mut sessions = snapshot.sessions.iter();
        if sessions.any(|it| it.channels.contains(Channel::Hooks) && it.heard > Some(self.started))
        {
            state.status = Hooks::Heard;
        }
    }

    /// Whether alerts are this viewer's to raise. Of those with slots, the first to have one to
    /// raise keeps the job.
    pub fn raises_alerts(&self) -> bool {
        let mut state = self.lock();
        if state.slot.is_none() || state.alerts_lock.is_some() {
            return true;
        }
        // If the lock fails, two alerts are better than none.
        let Ok(lock) = open_lock("alerts.lock") else { return true };
        if matches!(try_lock(&lock), Ok(false)) {
            return false;
        }
        state.alerts_lock = Some(lock);
        true
    }

    /// For when this viewer gives up its terminal.
    pub fn leave_alerts_to_others(&self) {
        self.lock().alerts_lock = None;
    }

    /// This viewer has the slot from now on. Returns a notice if it inherits breakpoints from
    /// viewers that died.
    pub(super) fn join(&self, slot: Slot, patterns: &[String]) -> io::Result<Option<String>> {
        let mut state = self.lock();
        let mut notice = None;
        if Endpoint::live_slots() == [slot.endpoint] {
            notice = Breakpoints::published().as_ref().map(inherited_notice);
        }
        state.slot = Some(slot);
        if let Err(error) = state.edit_breakpoints(|set| set.add(patterns)) {
            state.slot = None;
            return Err(error);
        }
        if state.status == Hooks::Off {
            state.status = Hooks::Listening;
        }
        Ok(notice)
    }

    /// If hooks cannot be told, nothing changes, so that the screen shows no breakpoint that is not
    /// set.
    pub fn edit_breakpoints(&self, edit: impl FnOnce(&mut Breakpoints)) -> io::Result<()> {
        let mut state = self.lock();
        if state.slot.is_none() {
            return Err(io::Error::other("this viewer does not get the agents' hooks"));
        }
        state.edit_breakpoints(edit)
    }

    /// For when another viewer has edited them.
    pub(super) fn read_breakpoints(&self) {
        let mut state = self.lock();
        state.breakpoints = Breakpoints::published().unwrap_or_default();
        drop(state);
        (self.wake)();
    }

    /// For when the user quits on purpose, which lifts the breakpoints if no other viewer is left.
    /// Any other end leaves them in force.
    pub fn leave(&self) -> io::Result<()> {
        let Some(slot) = self.lock().slot.take() else { return Ok(()) };
        // Of two viewers that quit at once, the second must find the first gone.
        let _editing = Breakpoints::lock()?;
        slot.lock.unlock()?;
        if Endpoint::live_slots().is_empty() {
            Breakpoints::default().publish()?;
        }
        Ok(())
    }

    /// Breakpoints also cover a session that is idle, and fires no hook before the viewer dies.
    pub fn cover_live_sessions(&self, snapshot: &Snapshot) {
        let mut live = BTreeSet::new();
        for session in &snapshot.sessions {
            if session.state != spanwatch_model::State::Ended
                && let Some(id) = session.about.id.get()
            {
                live.insert(id.to_owned());
            }
        }
        let mut state = self.lock();
        if state.slot.is_some() && !state.breakpoints.patterns.is_empty() {
            for session in live.difference(&state.live) {
                // Its next hook tries again.
                if let Err(error) = breakpoints::cover(session) {
                    log::warn!("cannot note that breakpoints cover a session: {error}");
                }
            }
        }
        state.live = live;
    }

    pub(super) fn note_prompt(&self, record: &HookRecord<'_>, pane: Option<&Pane>) {
        self.lock().panes.note(record, pane);
        self.set_status(Hooks::Heard);
    }

    /// The pane of the session with these keys. A keeper that has just taken over may not know it.
    pub fn pane(&self, keys: &[Key]) -> Option<Pane> {
        self.lock().endpoint()?;
        let from_keeper = Endpoint::Keeper.query(&Request::Pane(keys.to_vec()));
        from_keeper.or_else(|| self.lock().panes.find(keys))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn endpoint(&self) -> Option<Endpoint> {
        self.slot.as_ref().map(|slot| slot.endpoint)
    }

    fn edit_breakpoints(&mut self, edit: impl FnOnce(&mut Breakpoints)) -> io::Result<()> {
        let editing = Breakpoints::lock()?;
        let before = Breakpoints::published().unwrap_or_default();
        let mut set = before.clone();
        edit(&mut set);
        if !set.patterns.is_empty() {
            for session in &self.live {
                breakpoints::cover(session)?;
            }
        }
        set.publish()?;
        drop(editing);
        if set != before {
            Endpoint::tell_of_breakpoints(self.endpoint());
        }
        self.breakpoints = set;
        Ok(())
    }
}

fn inherited_notice(left: &Breakpoints) -> String {
    let mut names = left.patterns.clone();
    names.extend(left.paused.iter().map(|session| format!("a pause of session {session}")));
    format!(
        "Still set from a viewer that died: {}. Remove them here, or quit to lift them all.",
        names.join(", ")
    )
}
