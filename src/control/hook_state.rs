//! What a viewer knows by having the agents' hooks: the breakpoints, and each session's tmux pane.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use spanwatch_ingest::storage::lock;
use spanwatch_model::control::{Control, Hooks};
use spanwatch_model::{Key, Snapshot};

use crate::hooks::breakpoints::{self, Breakpoints};
use crate::hooks::pane::Pane;

pub struct HookState {
    state: Mutex<State>,
    /// Asks for a new frame.
    wake: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    status: Hooks,
    breakpoints: Breakpoints,
    panes: HashMap<Key, Pane>,
    /// The ids of the sessions that had not ended in the latest snapshot.
    live: BTreeSet<String>,
}

impl HookState {
    pub fn new(patterns: Vec<String>, wake: impl Fn() + Send + Sync + 'static) -> Arc<HookState> {
        let breakpoints = Breakpoints { patterns, ..Breakpoints::default() };
        let state = Mutex::new(State { breakpoints, ..State::default() });
        Arc::new(HookState { state, wake: Box::new(wake) })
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

    /// This viewer has the socket from now on, and with it the breakpoints that one that died has
    /// left.
    pub fn take_over(&self, left: Breakpoints) -> io::Result<()> {
        let mut state = self.lock();
        state.edit_breakpoints(|set| set.merge(left))?;
        state.status = Hooks::Listening;
        drop(state);
        (self.wake)();
        Ok(())
    }

    /// If hooks cannot be told, nothing changes, so that the screen shows no breakpoint that is not
    /// set.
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
        if state.has_hooks() && !state.breakpoints.patterns.is_empty() {
            for session in live.difference(&state.live) {
                // Its next hook tries again.
                if let Err(error) = breakpoints::cover(session) {
                    log::warn!("cannot note that breakpoints cover a session: {error}");
                }
            }
        }
        state.live = live;
    }

    pub fn set_pane(&self, session: Key, pane: Pane) {
        self.lock().panes.insert(session, pane);
    }

    pub fn pane(&self, session: Key) -> Option<Pane> {
        self.lock().panes.get(&session).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn has_hooks(&self) -> bool {
        matches!(self.status, Hooks::Listening | Hooks::Heard)
    }

    fn edit_breakpoints(&mut self, edit: impl FnOnce(&mut Breakpoints)) -> io::Result<()> {
        let mut set = self.breakpoints.clone();
        edit(&mut set);
        if !set.patterns.is_empty() {
            for session in &self.live {
                breakpoints::cover(session)?;
            }
        }
        set.publish()?;
        self.breakpoints = set;
        Ok(())
    }
}
