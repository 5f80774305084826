//! Views that take the place of the panes until they are closed.

pub(crate) mod board;
pub(crate) mod conversation;
pub mod diff;
pub(crate) mod doctor;
pub(crate) mod export;
pub(crate) mod help;
pub(crate) mod inspect;
pub(crate) mod output;
pub(crate) mod permissions;
pub(crate) mod raw;
mod rereading;
pub(crate) mod runs;
pub(crate) mod summary;
pub(crate) mod usage;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use regex::Regex;
use spanwatch_model::insight::Place;
use spanwatch_model::query::Bookmark;
use spanwatch_model::{Key, Session};

use crate::keymap::Action;
use crate::panes::footer::Hints;
use crate::{Command, Context};

pub trait Page {
    /// Gets ready for a frame: starts jobs, takes in their results, and scrolls.
    fn update(&mut self, cx: &Context<'_>, area: Rect);
    /// Follows an `update` with the same arguments.
    fn draw(&self, cx: &Context<'_>, area: Rect, buffer: &mut Buffer);
    fn handle(&mut self, input: Input, cx: &Context<'_>) -> Reaction;
    /// For the footer, most important first.
    fn hints(&self) -> Hints;

    /// To input that had to wait for a job. It is asked for after each `update`.
    fn take_late_reaction(&mut self) -> Option<Reaction> {
        None
    }

    /// Such a page has no status line, and its clocks run while any session lives.
    fn is_about_all_sessions(&self) -> bool {
        false
    }

    /// Whether letters are text just now, and so no keys.
    fn takes_letters(&self) -> bool {
        false
    }

    /// For a page that the session's search works in: the node from which it goes on.
    fn searched_from(&self, _: &Session) -> Option<Place> {
        None
    }

    /// Goes to a node that this search has found.
    fn show_match(&mut self, _: Place, _: &Regex, _: &Session) {}

    /// The action that opens this page, and so also closes it.
    fn opened_by(&self) -> Option<Action> {
        None
    }
}

pub enum Input {
    /// With what the key is bound to. The wheel comes as the keys for up and down.
    Key(KeyEvent, Option<Action>),
    Paste(String),
    Click {
        x: u16,
        y: u16,
    },
}

pub enum Reaction {
    Handled,
    /// Keys that mean the same everywhere, such as back and quit, then get their turn.
    Ignored,
    /// Closes the page and shows a session, now or once it has loaded, at a node if one is given.
    Show {
        session: Key,
        node: Option<Key>,
        /// Issued first, such as the command that loads the session.
        command: Option<Command>,
    },
    /// The same for a session that has loaded, and a node whose place in it is known.
    ShowNode {
        session: Key,
        node: Bookmark,
    },
    /// Closes the page and puts the tree's cursor on a node. With none, the tree follows the end.
    Return(Option<Bookmark>),
    /// Opens an eval's attempt in the player. The run browser is kept to come back to.
    Play(Key),
    /// Compares an eval's attempt with one that had the opposite verdict.
    Compare(Key),
    Tell(String),
    Command(Command),
}

impl Reaction {
    fn handled_if(is_handled: bool) -> Reaction {
        if is_handled { Reaction::Handled } else { Reaction::Ignored }
    }
}
