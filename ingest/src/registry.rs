//! Every format that spanwatch reads. Each is recognised by its content, and tried in the order
//! given here.

use std::path::{Path, PathBuf};

use spanwatch_model::{EvalRun, Key, Time};

use crate::Places;
use crate::formats::{ag_ui, bub, claude_code, codex, cursor, eve, hermes, hooks, openclaw, vm0};
use crate::json::Object;
use crate::otlp::{self, Producer};
use crate::sink::Sink;
use crate::sqlite::{self, DatabaseFormat};

#[rustfmt::skip]
pub static RECORD_FORMATS: &[&RecordFormat] = &[
    &otlp::FILE,
    &claude_code::TRANSCRIPT,
    &claude_code::STREAM,
    &codex::ROLLOUT,
    &codex::TITLES,
    &codex::EXEC,
    &codex::app_server::APP_SERVER,
    &hooks::HOOKS,
    &ag_ui::EVENTS,
    &cursor::MESSAGES,
    &vm0::EVENTS,
    &eve::STREAM,
    &openclaw::TRANSCRIPT,
    &openclaw::TRAJECTORY,
    &bub::TAPE,
];

#[rustfmt::skip]
pub static DOCUMENT_FORMATS: &[OpenDocument] = &[
    sqlite::open,
    claude_code::open_status,
    claude_code::open_subagent_meta,
];

#[rustfmt::skip]
pub static DATABASE_FORMATS: &[&DatabaseFormat] = &[
    &openclaw::DATABASE,
    &hermes::DATABASE,
];

#[rustfmt::skip]
pub static RESULTS_FORMATS: &[OpenResults] = &[
    crate::formats::niceeval::open,
    crate::formats::agent_eval::open,
];

/// The first to accept a span, log record or metric reads it. A span that none accepts becomes a
/// plain node.
#[rustfmt::skip]
pub static OTLP_PRODUCERS: &[fn() -> Box<dyn Producer>] = &[
    claude_code::telemetry,
    codex::telemetry,
    eve::spans,
    bub::spans,
    openclaw::spans,
    crate::formats::genai::telemetry,
];

/// Where agents keep their sessions.
#[rustfmt::skip]
pub static HOMES: &[fn(&Places) -> Vec<Home>] = &[
    claude_code::homes,
    codex::homes,
    bub::homes,
    hermes::homes,
    openclaw::homes,
    eve::homes,
];

/// A format that is a sequence of JSON objects: lines, server-sent events or pretty-printed values.
pub struct RecordFormat {
    pub recognises: fn(&Object<'_>) -> bool,
    pub reader: fn(&Origin) -> Box<dyn Reader>,
    /// Whether a new reader can start at this record and miss nothing. A large file is then shown
    /// from its end.
    pub can_start_at: Option<fn(&str) -> bool>,
}

pub trait Reader: Send {
    /// An error counts the record as damaged. A field of the wrong type should cost only itself.
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()>;
}

/// Opens a file that is read as a whole, given its first bytes: a JSON document or a database.
pub type OpenDocument = fn(&Origin, &[u8]) -> Option<Box<dyn Document>>;

pub trait Document: Send {
    fn read(&mut self, change: Change, out: &mut Sink<'_>);

    /// Whether it can change while its file does not, and so wants [`Change::None`] several times a
    /// second.
    fn is_restless(&self) -> bool {
        false
    }
}

/// Claims an eval framework's results, given a file or folder and the path that the user named,
/// which is at or above it. Every path of a search is offered, so a look at its name should turn
/// most away.
pub type OpenResults = fn(path: &Path, named: &Path) -> Option<Box<dyn Results>>;

pub trait Results: Send {
    /// The canonical path of what is listed.
    fn scope(&self) -> &Path;

    /// The runs as they stand. It is called again and again, so it should remember those that are
    /// finished.
    fn list(&mut self, inlet: &crate::Inlet) -> Vec<EvalRun>;

    /// Reads a listed attempt into the session with that key.
    fn load(&mut self, session: Key, out: &mut Sink<'_>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Written,
    None,
    Removed,
}

/// Where records come from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// None for stdin and the network.
    pub path: Option<PathBuf>,
    /// When the file was created, where the file system knows.
    pub born: Option<Time>,
    /// Found in an agent's folder, and not named by the user. Its reader may then ask for the rest
    /// of its session.
    pub discovered: bool,
}

/// A folder in which an agent keeps sessions. Only the newest ones and those that change are read.
pub struct Home {
    pub folder: PathBuf,
    /// Where the sessions of the current directory are, if the agent sorts them that way.
    pub local: Option<PathBuf>,
    /// Whether a file is worth a look.
    pub holds: fn(&Path) -> bool,
    /// Read every file, however old.
    pub whole: bool,
}

impl Origin {
    /// The file's name up to its first dot.
    pub fn stem(&self) -> Option<&str> {
        self.path.as_ref()?.file_name()?.to_str()?.split('.').next()
    }

    pub fn folder(&self) -> Option<&Path> {
        self.path.as_ref()?.parent()
    }
}
