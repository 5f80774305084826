//! One file: finds out what it is, notices when it changes, and reads it a step at a time.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use spanwatch_model::Time;

use super::OpenError;
use super::plain::Plain;
use crate::api::{Change, Document, Inlet, Origin, Sink, now};
use crate::storage::bodies::open_regular;
use crate::storage::recording::Payload;
use crate::transport::decoder::Decoder;
use crate::transport::stream;
use crate::transport::stream::Stream;

/// How much of a file a document format sees to recognise it.
const HEAD: u64 = 4096;

pub struct Source {
    origin: Origin,
    path: PathBuf,
    name: String,
    /// Show the end first, where the format allows.
    end_first: bool,
    stamp: Option<Stamp>,
    /// Whether what is unread was written while we watched.
    live: bool,
    known_foreign: bool,
    state: State,
    /// The file that had this path until it was rotated, with its new path.
    rotated: Option<(PathBuf, Box<Plain>)>,
}

/// What `stat` says, which is the truth where change events are only hints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    identity: (u64, u64),
    pub len: u64,
    pub modified: Time,
    /// The length of a database's write-ahead log.
    logged: u64,
}

enum State {
    Unopened,
    Plain(Box<Plain>),
    Encoded { stream: Box<Stream>, more: bool },
    Document { document: Box<dyn Document>, change: Option<Change> },
    Foreign(String),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let modified = metadata.modified().map_or(Time::MIN, Time::from);
        Stamp {
            identity: (metadata.dev(), metadata.ino()),
            len: metadata.len(),
            modified,
            logged: 0,
        }
    }

    /// Counts a write to a database's log as a write to the database.
    pub fn with_log(self, path: &Path) -> Stamp {
        let Some(log) = crate::transport::sqlite::log_of(path).and_then(|log| log.metadata().ok())
        else {
            return self;
        };
        Stamp { modified: self.modified.max(Stamp::of(&log).modified), logged: log.len(), ..self }
    }
}

impl Source {
    pub fn new(path: PathBuf, discovered: bool, end_first: bool) -> Source {
        let origin = Origin { path: Some(path.clone()), born: None, discovered };
        Source {
            name: path.display().to_string(),
            origin,
            path,
            end_first,
            stamp: None,
            live: false,
            known_foreign: false,
            state: State::Unopened,
            rotated: None,
        }
    }

    /// Says that the file appeared or changed while we watched, so that its end is news.
    pub fn mark_live(&mut self) {
        self.live = true;
    }

    pub fn modified(&self) -> Option<Time> {
        self.stamp.map(|stamp| stamp.modified)
    }

    pub fn is_restless(&self) -> bool {
        matches!(&self.state, State::Document { document, .. } if document.is_restless())
    }

    pub fn is_recognised(&self) -> bool {
        matches!(self.state, State::Document { .. })
            || self.decoder().is_some_and(Decoder::is_recognised)
    }

    /// Why this file is of no use, once that is certain or it has been read to its end.
    pub fn foreign(&self) -> Option<OpenError> {
        match &self.state {
            State::Foreign(what) => {
                Some(OpenError::Unknown { name: self.name.clone(), what: what.clone() })
            }
            _ => self
                .decoder()
                .filter(|decoder| decoder.is_foreign())
                .map(|d| OpenError::unknown(&self.name, d)),
        }
    }

    /// [`Source::foreign`], the first time that it has an answer.
    pub fn newly_foreign(&mut self) -> Option<OpenError> {
        self.foreign().filter(|_| !std::mem::replace(&mut self.known_foreign, true))
    }

    pub fn is_discovered(&self) -> bool {
        self.origin.discovered
    }

    fn decoder(&self) -> Option<&Decoder> {
        match &self.state {
            State::Plain(plain) => Some(&plain.decoder),
            State::Encoded { stream, .. } => Some(&stream.decoder),
            _ => None,
        }
    }

    /// Bytes that are known to be there and have not been read.
    pub fn unread(&self) -> u64 {
        let len = self.stamp.map_or(0, |stamp| stamp.len);
        match &self.state {
            State::Plain(plain) => plain.unread(len),
            State::Unopened | State::Encoded { more: true, .. } => len,
            _ => 0,
        }
    }

    /// Looks at the file, and returns whether there is something to read.
    pub fn poll(&mut self) -> io::Result<bool> {
        let stamp = match std::fs::metadata(&self.path) {
            Ok(metadata) => Some(Stamp::of(&metadata).with_log(&self.path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.stamp.is_some() => None,
            Err(error) => return Err(error),
        };
        let before = std::mem::replace(&mut self.stamp, stamp);
        let changed = before != stamp;
        self.live |= changed && before.is_some();
        let same_file =
            before.zip(stamp).is_some_and(|(before, after)| before.identity == after.identity);
        match &mut self.state {
            State::Document { document, change } => {
                let written = if stamp.is_some() { Change::Written } else { Change::Removed };
                *change = changed
                    .then_some(written)
                    .or(*change)
                    .or(document.is_restless().then_some(Change::None));
                return Ok(change.is_some());
            }
            _ if !changed => return Ok(false),
            // An empty file can still turn out to be a document.
            state if before.is_some_and(|before| before.len == 0) => *state = State::Unopened,
            // What was read stays in the model, and reading it again adds nothing twice.
            State::Plain(plain) if same_file && plain.was_only_appended_to(&self.path) => {}
            state => {
                if let State::Plain(plain) = std::mem::replace(state, State::Unopened) {
                    let renamed = before
                        .filter(|_| !same_file)
                        .and_then(|before| renamed(&self.path, before));
                    // A deleted file's number can pass to a new one.
                    let renamed = renamed.filter(|path| plain.was_only_appended_to(path));
                    self.rotated = renamed.map(|path| (path, plain));
                }
            }
        }
        Ok(stamp.is_some() || self.rotated.is_some())
    }

    /// Reads a little, newest first. Returns whether there is more, and the paths that its reader
    /// asked for.
    pub fn step(&mut self, inlet: &Inlet) -> io::Result<(bool, Vec<PathBuf>)> {
        if let Some((path, mut plain)) = self.rotated.take() {
            // A writer's last lines can come just before it rotates, and texts are read back from
            // the old file.
            plain.moved_to(&path, inlet);
            let mut out = Sink::new(inlet, &self.name, now());
            let rest = open_regular(&path, OFlags::empty());
            let more = rest
                .and_then(|file| plain.step(&file, file.metadata()?.len(), &mut out))
                .unwrap_or(false);
            self.rotated = more.then_some((path, plain));
            return Ok((more || self.stamp.is_some(), out.deliver(true)));
        }
        if matches!(self.state, State::Unopened) {
            self.state = self.open(inlet)?;
        }
        let arrived = self.modified().filter(|_| !self.live).unwrap_or_else(now);
        let mut out = Sink::new(inlet, &self.name, arrived);
        out.set_file(&self.path);
        let mut live = self.live;
        let more = match &mut self.state {
            State::Plain(plain) => {
                let file = open_regular(&self.path, OFlags::empty())?;
                let len = self.stamp.map_or(0, |stamp| stamp.len);
                live &= plain.has_news(len);
                plain.step(&file, len, &mut out)?
            }
            State::Encoded { stream, more } => {
                let filled = stream.fill();
                *more = stream.digest(filled, &mut out);
                *more
            }
            State::Document { document, change } => {
                let change = change.take().unwrap_or(Change::None);
                live &= change != Change::Removed;
                document.read(change, &mut out);
                false
            }
            State::Unopened | State::Foreign(_) => false,
        };
        Ok((more, out.deliver(live)))
    }

    /// Counts a last record that was cut off. Only a file that will not be read again has one.
    pub fn finish(&mut self, inlet: &Inlet) {
        if let State::Plain(plain) = &mut self.state {
            let mut out = Sink::new(inlet, &self.name, now());
            plain.finish(&mut out);
            out.deliver(false);
        }
    }

    fn open(&mut self, inlet: &Inlet) -> io::Result<State> {
        let file = open_regular(&self.path, OFlags::empty())?;
        let metadata = file.metadata()?;
        self.stamp = Some(Stamp::of(&metadata).with_log(&self.path));
        self.origin.born = metadata.created().ok().map(Time::from);
        let mut head = Vec::with_capacity(HEAD as usize);
        (&file).take(HEAD).read_to_end(&mut head)?;
        let registry = inlet.registry;
        let database = crate::transport::sqlite::open(&self.origin, &head, registry);
        if let Some(document) = database.or_else(|| registry.open_document(&self.origin, &head)) {
            return Ok(State::Document { document, change: Some(Change::Written) });
        }
        if stream::is_encoded(&head) {
            let stream = Stream::open(
                io::Cursor::new(head).chain(file),
                self.origin.clone(),
                Payload::Copy,
            )?;
            return Ok(State::Encoded { stream: Box::new(stream), more: true });
        }
        if !could_hold_records(&head, metadata.len()) {
            return Ok(State::Foreign(super::UNKNOWN_FORMAT.into()));
        }
        let mut plain = Plain::new(self.origin.clone(), inlet.bodies.add_file(&self.path));
        if self.end_first {
            plain.skip_to_last_turns(&file, metadata.len(), registry)?;
        }
        Ok(State::Plain(Box::new(plain)))
    }
}

/// The name that the file which was at `path` now has in the same folder.
fn renamed(path: &Path, was: Stamp) -> Option<PathBuf> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let is_same = |metadata: Metadata| Stamp::of(&metadata).identity == was.identity;
    folder
        .read_dir()
        .ok()?
        .flatten()
        .find(|entry| entry.metadata().is_ok_and(is_same))
        .map(|entry| entry.path())
}

/// Spares a folder's images, archives and other binary files from being read in search of a line.
fn could_hold_records(head: &[u8], len: u64) -> bool {
    head.starts_with(crate::storage::recording::MAGIC)
        || len < HEAD
        || !crate::transport::decoder::trim(head).iter().take(64).any(|&byte| byte == 0)
}

/// The text of a small document, however it was saved.
pub fn read_document(path: &Path) -> io::Result<String> {
    let file: File = open_regular(path, OFlags::empty())?;
    let mut bytes = Vec::new();
    stream::decode(file)?
        .take(crate::transport::decoder::LONGEST_RECORD as u64)
        .read_to_end(&mut bytes)?;
    Ok(crate::wire::json::text(&bytes).into_owned())
}
