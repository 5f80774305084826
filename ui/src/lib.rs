//! Snapshot in, frame and commands out. This crate never touches a file or a socket; its [`Host`]
//! does.

mod app;
mod card;
mod document;
mod field;
mod filter;
mod job;
pub mod keymap;
mod list;
mod outline;
pub mod pages;
mod paint;
mod panes;
mod player;
mod search;
mod styles;
mod theme;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

pub use app::App;
use keymap::Keymap;
pub use pages::output::Output;
use spanwatch_model::control::{Answer, Control, OfferId};
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{Archived, BodyStore, Session, Snapshot, Time, ToolClass};
use spanwatch_report::export::ExportFormat;
pub use theme::Theme;

/// What the screen needs from the program around it.
pub trait Host: Send + Sync {
    fn bodies(&self) -> &dyn BodyStore;
    /// Reads the arguments of a call.
    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput;
    /// Runs work off the drawing thread.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>);
    /// Says which session is on screen. Others may be shrunk to their totals, and this one is
    /// brought back if it was.
    fn showing(&self, _session: spanwatch_model::Key) {}
    /// Asks for a new frame, from any thread.
    fn wake(&self);
    /// Calls `found` for each session in the agents' folders, newest first, until it breaks.
    fn archived(&self, found: &mut dyn FnMut(Archived) -> ControlFlow<()>);
}

/// What the user asked for that the screen cannot do itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Quit,
    Suspend,
    Save {
        then_quit: bool,
    },
    Export {
        format: ExportFormat,
        with_content: bool,
    },
    Copy(String),
    Page(String),
    Edit(String),
    Open(PathBuf),
    /// Reads an attempt that an eval run lists.
    Load(spanwatch_model::Key),
    CaptureMouse(bool),
    Order(Order),
}

/// What the user asked of an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Answer(OfferId, Answer),
    /// The user is dealing with this offer, so it is not to be handed back yet.
    Attend(OfferId),
    /// Lets a stopped call go on to the agent's own rules.
    Resume {
        offer: OfferId,
        stops_again: bool,
    },
    Pause {
        session: String,
        pauses: bool,
    },
    ToggleBreakpoint(String),
    /// Opens a call's input in the editor, for [`App::set_edited`].
    Edit(OfferId, String),
    /// Goes to the terminal of the session with these keys.
    Jump {
        keys: Vec<spanwatch_model::Key>,
        cwd: Option<String>,
    },
}

#[derive(Clone)]
pub struct Settings {
    pub theme: Theme,
    pub keymap: Keymap,
    pub zone: jiff::tz::TimeZone,
    pub colour: bool,
    pub ascii: bool,
    pub mouse: bool,
    /// The folder whose sessions come first.
    pub cwd: Option<String>,
    /// Shown as `~` in paths.
    pub home: Option<String>,
}

/// What a pane or page is drawn from.
pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub control: &'a Control,
    /// The session on screen, as of `now`.
    pub session: Option<&'a Arc<Session>>,
    /// The player's position while it is in use, and otherwise the real time.
    pub now: Time,
    pub settings: &'a Settings,
    pub theme: &'a Theme,
    pub host: &'a Arc<dyn Host>,
}

impl Settings {
    /// A path with the home folder as `~`.
    pub fn shorten(&self, path: &str) -> String {
        spanwatch_report::text::shorten_path(path, self.home.as_deref())
    }
}

/// The licences of the syntax definitions that highlighting is built with, as Markdown.
pub fn syntax_licences() -> String {
    two_face::acknowledgement::listing().to_md()
}
