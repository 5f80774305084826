//! All that the screen's thread owns.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use spanwatch_store::Engine;
use spanwatch_ui::App;

use super::alerts::Alerts;
use super::message::Message;
use super::publisher::Publisher;
use super::sources::Sources;
use super::terminal::Screen;
use crate::control::{Desk, HookState, Keeper};

pub struct Viewer {
    pub app: App,
    pub engine: Arc<Engine>,
    pub publisher: Publisher,
    pub sources: Sources,
    pub desk: Arc<Desk>,
    pub hooks: Arc<HookState>,
    /// None if this viewer takes no hooks.
    pub keeper: Option<Keeper>,
    pub alerts: Alerts,
    pub screen: Screen,
    pub messages: Sender<Message>,
    /// Quitting waits for them, so that none is lost half written. Each may leave a line to print.
    pub exports: Vec<JoinHandle<Option<String>>>,
}

impl Viewer {
    /// Gives the terminal to the user's pager or editor. The viewer is not hung meanwhile, so its
    /// stopped calls stay stopped.
    pub fn lend_terminal<T>(&mut self, run: impl FnOnce() -> T) -> io::Result<T> {
        self.desk.mark_ready();
        self.app.disarm();
        self.hooks.leave_alerts_to_others();
        self.screen.lend(run)
    }
}
