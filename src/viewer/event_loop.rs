//! The loop of the screen's thread: wait, handle messages, take the newest snapshot, draw.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGCONT, SIGINT, SIGQUIT, SIGTSTP};
use spanwatch_ingest::api::now;
use spanwatch_model::Snapshot;

use super::commands::Flow;
use super::message::Message;
use super::state::Viewer;

/// How long the first frame waits for data, so that a session at hand does not flash the welcome
/// text first.
const FIRST_FRAME: Duration = Duration::from_millis(4);
/// A long paste does not keep the screen from being drawn.
const MESSAGES_PER_FRAME: usize = 256;

impl Viewer {
    pub(super) fn run(&mut self, messages: &Receiver<Message>) -> Result<()> {
        let first_frame = Instant::now() + FIRST_FRAME;
        let mut timeout = FIRST_FRAME;
        let mut is_ready = false;
        loop {
            self.desk.mark_ready();
            let first = match messages.recv_timeout(timeout) {
                Ok(message) => Some(message),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            self.desk.mark_busy();

            // Keys act on what the user saw, so they are handled before a newer snapshot is taken
            // in.
            for message in first.into_iter().chain(messages.try_iter().take(MESSAGES_PER_FRAME)) {
                if self.handle(message)? == Flow::End {
                    return Ok(());
                }
            }
            self.app.act_on_lone_key(now());
            if self.perform_commands()? == Flow::End {
                return Ok(());
            }

            if let Some(snapshot) = self.publisher.take() {
                is_ready |= self.is_worth_a_frame(&snapshot);
                self.take_in(snapshot);
            }
            let mut control = self.desk.control();
            self.hooks.describe(&mut control);
            self.app.set_control(control, now());

            if !is_ready && let Some(left) = first_frame.checked_duration_since(Instant::now()) {
                timeout = left;
                continue;
            }
            self.screen.draw(&mut self.app)?;
            if self.perform_commands()? == Flow::End {
                return Ok(());
            }
            timeout = self.app.next_change().unwrap_or(Duration::MAX);
        }
    }

    /// Whether there is something to show, or the agents' folders are known to hold nothing.
    fn is_worth_a_frame(&self, snapshot: &Snapshot) -> bool {
        let intake = &snapshot.intake;
        let found_nothing =
            self.sources.follows_homes && !intake.watched.is_empty() && intake.files == 0;
        found_nothing || !snapshot.sessions.is_empty() || !intake.listings.is_empty()
    }

    fn handle(&mut self, message: Message) -> Result<Flow> {
        match message {
            Message::Input(event) => {
                self.alerts.note(&event);
                self.app.handle(event, now());
            }
            Message::Burst(event) => {
                self.alerts.note(&event);
                self.app.handle_in_burst(event, now());
            }
            Message::Wake => {}
            Message::Done(Ok(done)) => self.app.tell(done),
            Message::Done(Err(error)) => self.app.warn(format!("{error:#}")),
            Message::Signal(signal) => {
                self.app.disarm();
                match signal {
                    SIGTSTP => return self.suspend(),
                    SIGCONT => self.screen.resume()?,
                    // Ctrl-C in a pager or an editor is meant for that program.
                    SIGINT | SIGQUIT if self.screen.was_just_lent() => {}
                    _ => return Ok(Flow::End),
                }
            }
            Message::Closed => return Ok(Flow::End),
        }
        self.perform_commands()
    }

    fn take_in(&mut self, snapshot: Snapshot) {
        self.hooks.cover_live_sessions(&snapshot);
        if self.keeper.as_ref().is_some_and(|keeper| !keeper.is_ours()) {
            self.hooks.look_for_hooks(&snapshot);
        }
        self.desk.review(&snapshot);
        if let Err(error) = self.alerts.review(&snapshot, || self.hooks.raises_alerts()) {
            self.app.warn(format!("Cannot raise an alert: {error}."));
        }
        self.app.update(snapshot, now());
    }
}
