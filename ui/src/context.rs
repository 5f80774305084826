//! What every pane and page is given.

use std::sync::Arc;

use spanwatch_model::control::Control;
use spanwatch_model::{Session, Snapshot, Time};

use crate::keymap::Keymap;
use crate::repeats::Repeats;
use crate::tabs::Tabs;
use crate::{Host, Theme};

/// What a pane or page is drawn from.
pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub control: &'a Control,
    /// The session on screen, as of `now`.
    pub session: Option<&'a Arc<Session>>,
    /// The player's position while it is in use, and otherwise the real time.
    pub now: Time,
    pub real_now: Time,
    /// Whether `session` is shown as it was in the past.
    pub is_rewound: bool,
    /// When this viewer started.
    pub launched: Time,
    pub(crate) tabs: &'a Tabs,
    pub settings: &'a Settings,
    pub theme: &'a Theme,
    pub(crate) repeats: &'a Repeats,
    pub host: &'a Arc<dyn Host>,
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

impl Settings {
    /// A path with the home folder as `~`.
    pub fn shorten(&self, path: &str) -> String {
        spanwatch_report::text::shorten_path(path, self.home.as_deref())
    }
}
