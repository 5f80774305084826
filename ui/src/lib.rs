//! Snapshot in, frame and commands out. This crate never touches a file or a socket; its [`Host`]
//! does.
//!
//! A frame is made in two steps. `update` is given the area and the time: it moves cursors,
//! scrolls, starts jobs and issues commands. `draw` then takes `&self`.

mod app;
mod card;
mod command;
mod context;
mod document;
mod field;
mod host;
mod job;
pub mod keymap;
mod list;
mod outline;
pub mod pages;
mod paint;
mod panes;
mod player;
mod repeats;
mod search;
mod styles;
mod tabs;
mod theme;

pub use app::App;
pub use command::{Command, Order};
pub use context::{Context, Settings};
pub use host::{Archive, Host};
pub use pages::output::Output;
pub use tabs::Numbers;
pub use theme::Theme;

/// The licences of the syntax definitions that highlighting is built with, as Markdown.
pub fn syntax_licences() -> String {
    two_face::acknowledgement::listing().to_md()
}
