//! The screen's state. Snapshots and input come in, and frames and commands go out.
//!
//! [`App`] is made of the types in `mode`, `data`, `state`, `areas`, `messages` and `typing`. Each
//! of the other files adds its methods for one subject.

mod actions;
mod answering;
mod areas;
mod cursor;
mod data;
mod draw;
mod evals;
mod footer;
mod input;
mod jumps;
mod lone_keys;
mod matches;
mod messages;
mod mode;
mod mouse;
mod playing;
mod preloading;
mod questions;
mod sessions;
mod state;
mod typing;
mod update;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use spanwatch_model::{Key, Session, Snapshot, State, Time};

use self::areas::{Areas, Split};
use self::data::Data;
use self::jumps::ProblemSearch;
use self::messages::Messages;
use self::mode::Mode;
use self::preloading::Preloading;
use self::sessions::NodeSearch;
use self::state::{Answering, Choice, Evals, Panes, Start};
use self::typing::Typing;
use crate::outline::Outline;
use crate::pages::Page;
use crate::pages::output::Output;
use crate::player::Player;
use crate::search::SearchJob;
use crate::{Command, Host, Settings};

const PLAYING_FRAME: Duration = Duration::from_millis(50);

pub struct App {
    mode: Mode,
    data: Data,
    choice: Choice,
    /// For the session on screen. It goes back to the default once the replay has begun.
    start: Start,
    /// None while the screen shows the present.
    player: Option<Player>,
    outline: Outline,
    /// The cursors and folds of the sessions that are not on screen.
    outlines: HashMap<Key, Outline>,
    search: SearchJob,
    problem_search: ProblemSearch,
    node_search: NodeSearch,
    preloading: Preloading,
    panes: Panes,
    split: Split,
    areas: Areas,
    evals: Evals,
    answering: Answering,
    typing: Typing,
    output: Option<Output>,
    messages: Messages,
    commands: Vec<Command>,
}

impl App {
    pub fn new(settings: Settings, host: Arc<dyn Host>, now: Time) -> App {
        App {
            mode: Mode::Panes,
            data: Data::new(settings, host, now),
            choice: Choice::Automatic,
            start: Start::AtEnd,
            player: None,
            outline: Outline::default(),
            outlines: HashMap::new(),
            search: SearchJob::default(),
            problem_search: ProblemSearch::default(),
            node_search: NodeSearch::default(),
            preloading: Preloading::default(),
            panes: Panes::default(),
            split: Split::default(),
            areas: Areas::default(),
            evals: Evals::default(),
            answering: Answering::default(),
            typing: Typing::default(),
            output: None,
            messages: Messages::default(),
            commands: Vec::new(),
        }
    }

    /// Takes in a new snapshot.
    pub fn update(&mut self, snapshot: Snapshot, now: Time) {
        self.data.real_now = now;
        for notice in &snapshot.intake.notices {
            if !self.data.snapshot.intake.notices.contains(notice) {
                self.messages.add_notice(&notice.text);
            }
        }
        self.data.snapshot = snapshot;
        self.notice_results();
        self.open_awaited_comparison();
        self.choose_session();
        self.tick(now);
    }

    /// Brings the state up to date for this area and time, and then draws it.
    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, now: Time) {
        self.update_frame(area, now);
        buffer.set_style(area, self.data.settings.theme.base);
        self.draw_frame(buffer);
    }

    /// Plays the session on screen from its start, once there is one and it has loaded.
    pub fn replay(&mut self) {
        self.start = Start::Replay;
    }

    pub fn demo(&mut self) {
        self.data.is_demo = true;
        self.replay();
    }

    /// Adds a pane for what a command prints.
    pub fn show_output(&mut self, command: &str) -> Output {
        self.output.insert(Output::new(command, self.data.host.clone())).clone()
    }

    /// Shows this session once it has loaded, and not the newest.
    pub fn open_session(&mut self, session: Key) {
        self.show(session, None);
    }

    pub fn open_page(&mut self, page: Box<dyn Page>) {
        self.mode.open_page(page);
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.data.snapshot
    }

    /// What the user has asked for since the last call.
    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    /// The session on screen, and the moment at which it is shown.
    pub fn shown(&self) -> Option<(Arc<Session>, Time)> {
        Some((self.data.shown()?.clone(), self.data.now()))
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.messages.tell(text.into(), self.data.real_now);
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.messages.warn(text.into(), self.data.real_now);
    }

    /// How long until the frame changes by itself. None for a screen that is at rest.
    pub fn next_change(&self) -> Option<Duration> {
        let now = self.data.real_now;
        let changes = [
            self.until_clocks_move(),
            self.answering.card.as_ref().and_then(|card| card.until_armed(now)),
            self.messages.shown.as_ref().map(|message| message.until.since(now)),
            self.typing.until_held_key_acts(now),
        ];
        changes.into_iter().flatten().min()
    }

    fn until_clocks_move(&self) -> Option<Duration> {
        if self.player.as_ref().is_some_and(Player::is_playing) {
            return Some(PLAYING_FRAME);
        }
        let shows_all = self.mode.page().is_some_and(Page::is_about_all_sessions);
        let shows_clock = |session: &Arc<Session>| {
            let is_in_view = self.player.is_none() && self.data.is_on_screen(session);
            let is_running = is_in_view || session.state == State::Waiting;
            (is_running && session.has_open_nodes()) || (shows_all && session.state != State::Ended)
        };
        let shows_shells = self.areas.now.is_some() && self.panes.now.has_shells();
        if !shows_shells && !self.data.snapshot.sessions.iter().any(shows_clock) {
            return None;
        }
        Some(Duration::from_millis(1000 - self.data.real_now.millis() as u64 % 1000))
    }

    /// Moves on all that goes by the clock.
    fn tick(&mut self, now: Time) {
        self.data.real_now = now;
        self.messages.tick(now);
        self.start_awaited_attempt();
        self.advance_player();
    }
}
