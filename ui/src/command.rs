//! What the screen asks of the program around it.

use std::sync::Arc;

use spanwatch_model::Key;
use spanwatch_model::control::{Answer, OfferId};
use spanwatch_model::insight::Whereabouts;
use spanwatch_report::export::ExportFormat;

/// What the user asked for that the screen cannot do itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Quit,
    Suspend,
    /// Saves the session on screen as a recording.
    Save,
    Export {
        format: ExportFormat,
        with_content: bool,
    },
    Copy(String),
    Page(String),
    Edit(String),
    /// Opens a file in the editor. The path is absolute, and lines count from one.
    EditFile {
        path: String,
        line: u64,
    },
    /// Reads a session, as far as it is not in memory.
    Open(Key, Arc<Whereabouts>),
    /// Reads an attempt that an eval run lists.
    Load(Key),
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
    /// Opens a call's input in the editor, for [`crate::App::set_edited`].
    Edit(OfferId, String),
    /// Goes to the terminal of the session with these keys.
    Jump {
        keys: Vec<Key>,
        /// As the agent's status names it.
        pane: Option<String>,
        cwd: Option<String>,
    },
}
