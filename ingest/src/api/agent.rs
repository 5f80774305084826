//! All that spanwatch knows about one agent.

use std::path::{Path, PathBuf};

use spanwatch_model::ToolClass;

use super::format::{DatabaseFormat, NewProducer, OpenDocument, RecordFormat};
use super::hooks::HookProtocol;
use super::inlet::OpenResults;
use super::permissions::Permissions;
use super::places::{Home, Places};
use super::route::Connector;
use super::running::RunningCommand;
use super::wiring::Wiring;

/// An agent needs a name and its formats. Each other method adds an ability.
pub trait Agent: Sync {
    /// As sessions and JSON output give it: `my-agent`.
    fn name(&self) -> &'static str;

    /// As a sentence gives it: `My Agent`.
    fn title(&self) -> &'static str;

    fn formats(&self) -> Formats;

    /// The API that it speaks, as `gen_ai.provider.name` gives it, if that is always the same one.
    fn provider(&self) -> Option<&'static str> {
        None
    }

    /// The folders in which it keeps its sessions.
    fn homes(&self, _places: &Places) -> Vec<Home> {
        Vec::new()
    }

    /// The variables that move what it writes, besides the one that moves its settings.
    fn home_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The one of its homes in which its processes say what they are doing, in files that they
    /// overwrite.
    fn status_folder(&self, _places: &Places) -> Option<PathBuf> {
        None
    }

    /// Whether a file is its own, by the path. It is asked only to tell apart agents that share a
    /// format.
    fn owns(&self, _path: &Path) -> bool {
        false
    }

    /// Its names for tools, other than the common ones in [`super::tools`]. They are written in
    /// lower case, with no separators.
    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[]
    }

    /// The words before a session's id in the command that goes on with that session.
    fn resume(&self) -> Option<&'static str> {
        None
    }

    /// The file in its own folders to which a command writes while it runs.
    fn output_file(&self, _places: &Places, _command: &RunningCommand<'_>) -> Option<PathBuf> {
        None
    }

    /// How `setup`, `run` and `doctor` point it at the viewer.
    fn wiring(&self) -> Option<&'static dyn Wiring> {
        None
    }

    /// How its hooks report, and are told to go on or to stop.
    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        None
    }

    /// Which of its rules would end a permission prompt.
    fn permissions(&self) -> Option<&'static dyn Permissions> {
        None
    }

    /// How to reach a server of its own that takes answers.
    fn route(&self) -> Option<&'static dyn Connector> {
        None
    }
}

/// The formats of one agent, or of one standard, by how each is read.
#[derive(Clone, Copy)]
pub struct Formats {
    pub records: &'static [&'static RecordFormat],
    pub documents: &'static [OpenDocument],
    pub databases: &'static [&'static DatabaseFormat],
    pub results: &'static [OpenResults],
    pub otlp: &'static [NewProducer],
}

impl Formats {
    pub const NONE: Formats =
        Formats { records: &[], documents: &[], databases: &[], results: &[], otlp: &[] };
}
