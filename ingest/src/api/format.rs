//! What a format implements. Each is recognised by its content, and not by a file's name.
//!
//! A reader that panics is dropped, and the user is told. A [`Producer`] is then made anew.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use spanwatch_model::Time;

use super::notes::Notes;
use super::roster::Roster;
use super::sink::Sink;
use crate::wire::json::Object;
use crate::wire::otlp::{LogRecord, Metric, Scope, Span};

/// Finds the reader for some content.
pub trait Lookup: Roster {
    fn record_format(&self, json: &str, origin: &Origin) -> Option<&'static RecordFormat>;

    fn database_format(&self, tables: &[String]) -> Option<&'static DatabaseFormat>;

    fn open_document(&self, origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>>;

    /// In the order in which they are offered a record.
    fn producers(&self) -> Vec<NewProducer>;
}

/// A format that is a sequence of JSON objects: lines, server-sent events or pretty-printed values.
pub struct RecordFormat {
    pub recognises: fn(&Object<'_>) -> bool,
    pub reader: fn(&Origin) -> Box<dyn Reader>,
    /// Whether a new reader can start at this record and miss nothing. A large file is then shown
    /// from its end.
    pub can_start_at: Option<fn(&str) -> bool>,
}

impl RecordFormat {
    pub fn open(&self, origin: &Origin, lookup: &'static dyn Lookup) -> Box<dyn Reader> {
        let mut reader = (self.reader)(origin);
        reader.set_lookup(lookup);
        reader
    }
}

pub trait Reader: Send {
    /// An error counts the record as damaged. A field of the wrong type should cost only itself.
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()>;

    /// Called before the first record, for a reader that hands parts of its records to others.
    fn set_lookup(&mut self, _lookup: &'static dyn Lookup) {}
}

/// Opens a file that is read as a whole, given its first bytes: a JSON document or a database.
pub type OpenDocument = fn(&Origin, &[u8]) -> Option<Box<dyn Document>>;

pub trait Document: Send {
    fn read(&mut self, change: Change, out: &mut Sink<'_>);

    /// Whether it can change while its file does not, and so wants [`Change::None`] several times a
    /// second. It is asked after each read.
    fn needs_polling(&self) -> bool {
        false
    }

    /// Whether it may be dropped for now: its file's removal means nothing, and a new one would
    /// make the same of the next write.
    fn can_be_closed(&self) -> bool {
        false
    }

    /// About how many of its `len` bytes the last read left for the next, which then comes at once.
    fn unread(&self, _len: u64) -> u64 {
        0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Written,
    None,
    Removed,
}

pub type NewProducer = fn() -> Box<dyn Producer>;

/// Reads one producer's telemetry. Each method returns whether the record was its own.
pub trait Producer: Send {
    fn span(&mut self, _scope: &Scope, _span: &Span, _out: &mut Sink<'_>) -> bool {
        false
    }

    fn log(&mut self, _scope: &Scope, _log: &LogRecord, _out: &mut Sink<'_>) -> bool {
        false
    }

    fn metric(&mut self, _scope: &Scope, _metric: &Metric, _out: &mut Sink<'_>) -> bool {
        false
    }

    /// A reader that has state writes it here, for the one that reads on in its place.
    fn write_notes(&self, _notes: &mut Notes) {}

    fn read_notes(&mut self, _notes: &Notes) {}

    /// Whether it holds content for a record that is still to come. That cannot be noted.
    fn is_midway(&self, _now: Time) -> bool {
        false
    }
}

/// The readers of one series of OTLP requests. They remember what earlier requests said, so files
/// that each hold a part of a series share them.
#[derive(Clone, Default)]
pub struct Series(pub(crate) Arc<Mutex<Vec<Box<dyn Producer>>>>);

impl fmt::Debug for Series {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Series")
    }
}

/// One producer's tables.
pub struct DatabaseFormat {
    /// For messages: `Hermes`.
    pub producer: &'static str,
    /// Given the names of the tables.
    pub recognises: fn(&[String]) -> bool,
    /// A query for the schema's version, and the newest one that the reader knows. A newer one is
    /// named, and read as far as possible.
    pub version: Option<(&'static str, i64)>,
    pub reader: fn(&Origin) -> Box<dyn Tables>,
}

/// Keep each statement short: an open one stops the writer from emptying its log.
pub trait Tables: Send {
    /// The ids of the sessions that may have news since the last call, in the order to read them.
    /// Called at first and after each change.
    fn list_changed(&mut self, database: &Connection) -> rusqlite::Result<Vec<String>>;

    /// Reads what is new of a listed session, into the [`Role::Session`] key of its id. After an
    /// error it is called again later, so a cursor should move only past rows that were read.
    ///
    /// [`Role::Session`]: spanwatch_model::Role::Session
    fn read_session(
        &mut self,
        id: &str,
        database: &Connection,
        out: &mut Sink<'_>,
    ) -> rusqlite::Result<()>;

    /// What to go back to if a read turns out to have been torn by a commit.
    fn copy(&self) -> Box<dyn Tables>;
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
    /// Set for one of several files of OTLP requests.
    pub series: Option<Series>,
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
