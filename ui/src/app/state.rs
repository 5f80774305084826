//! The state that lasts from one mode to the next.

use ratatui::text::Line;
use spanwatch_model::control::OfferId;
use spanwatch_model::insight::Place;
use spanwatch_model::insight::evals::Witness;
use spanwatch_model::{Key, Time};

use crate::card::Card;
use crate::document::DocumentView;
use crate::pages::runs::Browser;
use crate::panes::Pane;
use crate::panes::detail::DetailPane;
use crate::panes::events::EventsPane;
use crate::panes::now::NowPane;
use crate::panes::prompts::PromptsPane;
use crate::panes::scrub::ScrubBar;
use crate::panes::sessions::SessionBar;
use crate::panes::tree::TreePane;
use crate::panes::verdict::VerdictPane;

#[derive(Default)]
pub struct Panes {
    pub focus: Pane,
    /// The node under the cursor, as of the latest frame.
    pub selected: Option<Place>,
    pub sessions: SessionBar,
    pub tree: TreePane,
    pub now: NowPane,
    pub events: EventsPane,
    pub detail: DetailPane,
    pub verdict: VerdictPane,
    pub prompts: PromptsPane,
    pub scrub: ScrubBar,
    pub welcome: Welcome,
}

#[derive(Default)]
pub struct Welcome {
    pub lines: Vec<Line<'static>>,
    pub view: DocumentView,
}

/// Who decides which session is on screen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// The screen goes to whichever is the newest.
    Automatic,
    /// The user has picked this one, or moved the cursor in it.
    Pinned,
    /// The user has asked for one that has not loaded yet.
    Awaited { session: Key, node: Option<Key> },
}

impl Choice {
    pub fn pin(&mut self) {
        if *self == Choice::Automatic {
            *self = Choice::Pinned;
        }
    }
}

/// Where a session starts once it has loaded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    AtEnd,
    /// It plays from its beginning, as under `replay`.
    Replay,
}

#[derive(Default)]
pub struct Evals {
    pub opened: Opened,
    /// The browser while it is closed, so that it keeps its cursor, folds and filter.
    pub browser: Option<Box<Browser>>,
    /// For every attempt that is opened.
    pub start: Start,
    /// The attempt that gets the player once it is on screen.
    pub awaited_attempt: Option<Key>,
    /// A passing and a failing attempt to compare once both have loaded.
    pub awaited_comparison: Option<[Witness; 2]>,
}

/// What the arrival of results has opened by itself. Each happens only once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Opened {
    #[default]
    Nothing,
    OnlyAttempt,
    Browser,
}

#[derive(Default)]
pub struct Answering {
    pub card: Option<Card>,
    /// The offer that a key has answered, which stays in the list until the answer has been taken.
    pub answered: Option<OfferId>,
    /// When a card last went without having been answered here.
    pub lost: Option<Time>,
}
