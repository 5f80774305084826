//! One file: finds out what it is, notices when it changes, and reads it a step at a time.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;
use spanwatch_model::Time;

use super::plain::Plain;
use super::stamp::{Stamp, files_beside};
use crate::api::{Age, Change, Document, Inlet, Loss, Origin, Series, Sink, now};
use crate::storage::bodies::open_regular;
use crate::storage::journal;
use crate::storage::recording::{MAGIC, Payload};
use crate::transport::decoder::Decoder;
use crate::transport::error::OpenError;
use crate::transport::lines::trim;
use crate::transport::otlp_frames::Layout;
use crate::transport::sqlite;
use crate::transport::stream::{self, Stream};

/// How much of a file a document format sees to recognise it.
const HEAD: u64 = 4096;
/// A file that appears with no record newer than this was copied in.
const COPIED_AGE: Duration = Duration::from_secs(10 * 60);

pub struct Source {
    /// It keeps the path that the file had before any rotation.
    origin: Origin,
    path: PathBuf,
    name: String,
    mode: Mode,
    /// None before the first look, and while the file is missing.
    stamp: Option<Stamp>,
    /// Whether what is unread was written while we watched.
    live: bool,
    /// Whether its records have been read to their end once.
    has_caught_up: bool,
    known_foreign: bool,
    /// How many of its bytes had been read when it was last closed.
    read_before: u64,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Read from its start to its end.
    Once,
    /// Read again when it changes, and end first where the format allows.
    Follow(Found),
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// The user named it, or a folder above it.
    Named,
    /// It is in an agent's folder.
    Discovered,
}

/// What a look at the file showed.
#[derive(Default)]
pub struct Polled {
    pub has_unread: bool,
    /// What was at this path until it was renamed or copied away. Its writer may still have it open.
    pub rotated: Option<Source>,
}

/// All that is kept of a source that was read to its end.
#[derive(Clone, Copy)]
pub struct Closed {
    pub stamp: Stamp,
    /// The bytes of records that have been counted.
    read: u64,
}

#[derive(Default)]
pub struct Step {
    pub has_more: bool,
    /// The paths that the reader asked for.
    pub related: Vec<PathBuf>,
}

enum State {
    Unopened,
    Plain(Box<Plain>),
    Encoded {
        stream: Box<Stream>,
        has_more: bool,
    },
    Document {
        document: Box<dyn Document>,
        change: Option<Change>,
        needs_polling: bool,
    },
    /// In no format that is known.
    Foreign,
    /// Its reader panicked. Only another file at this path is read again.
    Failed,
}

impl Source {
    pub fn new(path: PathBuf, mode: Mode) -> Source {
        let discovered = mode == Mode::Follow(Found::Discovered);
        Source {
            origin: Origin { path: Some(path.clone()), born: None, discovered, series: None },
            name: path.display().to_string(),
            path,
            mode,
            stamp: None,
            live: false,
            has_caught_up: false,
            known_foreign: false,
            read_before: 0,
            state: State::Unopened,
        }
    }

    pub fn in_series(mut self, series: Option<Series>) -> Source {
        self.origin.series = series;
        self
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn found(&self) -> Found {
        if self.origin.discovered { Found::Discovered } else { Found::Named }
    }

    /// Says that the file appeared or changed while we watched, so that its end is news.
    pub fn mark_live(&mut self) {
        self.live = true;
    }

    pub fn modified(&self) -> Option<Time> {
        self.stamp.map(|stamp| stamp.modified)
    }

    /// Whether it can change while its file does not.
    pub fn needs_polling(&self) -> bool {
        match &self.state {
            State::Document { needs_polling, .. } => *needs_polling,
            State::Plain(plain) => plain.decoder.awaits_its_writer(),
            _ => false,
        }
    }

    pub fn is_recognised(&self) -> bool {
        matches!(self.state, State::Document { .. } | State::Failed)
            || self.decoder().is_some_and(Decoder::is_recognised)
    }

    /// None unless nothing is left to read, and a new reader would make the same of the file. That
    /// holds for an agent's own files, whose records have times. Others may be dated by when they
    /// were read, and the requests in a recording would be counted as received once more.
    pub fn closed(&self) -> Option<Closed> {
        let read = match &self.state {
            State::Plain(plain) if !plain.decoder.is_recording() => plain.offset(),
            State::Document { document, change: None, .. } if document.can_be_closed() => 0,
            State::Foreign => 0,
            _ => return None,
        };
        let can_close = self.origin.discovered && self.unread() == 0 && self.stands_alone();
        can_close.then_some(Closed { stamp: self.stamp?, read })
    }

    /// Goes on from an earlier source of the same file, which it reads again from its start.
    pub fn reopening(mut self, closed: Closed) -> Source {
        self.stamp = Some(closed.stamp);
        self.read_before = closed.read;
        self
    }

    /// Whether its file has gone, and no reader waits for it to come back.
    pub fn is_gone(&self) -> bool {
        self.stamp.is_none() && matches!(self.state, State::Unopened)
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.state, State::Plain(_))
    }

    /// Why this file is of no use, once that is certain or it has been read to its end.
    pub fn foreign(&self) -> Option<OpenError> {
        if matches!(self.state, State::Foreign) {
            return Some(OpenError::unknown(&self.name, None));
        }
        let decoder = self.decoder()?;
        decoder.is_foreign().then(|| OpenError::unknown(&self.name, decoder.refusal()))
    }

    /// [`Source::foreign`], the first time that it has an answer.
    pub fn newly_foreign(&mut self) -> Option<OpenError> {
        if self.known_foreign {
            return None;
        }
        let foreign = self.foreign();
        self.known_foreign = foreign.is_some();
        foreign
    }

    /// Bytes that are known to be there and have not been read.
    pub fn unread(&self) -> u64 {
        match &self.state {
            State::Plain(plain) => plain.unread(self.len()),
            State::Unopened | State::Encoded { has_more: true, .. } => self.len(),
            State::Document { document, .. } => document.unread(self.len()),
            _ => 0,
        }
    }

    /// Looks at the file.
    pub fn poll(&mut self, inlet: &Inlet) -> io::Result<Polled> {
        let stamp = match std::fs::metadata(&self.path) {
            Ok(metadata) => Some(Stamp::of(&metadata).with_log(&self.path)),
            Err(error) if error.kind() == ErrorKind::NotFound && self.stamp.is_some() => None,
            Err(error) => return Err(error),
        };
        let before = std::mem::replace(&mut self.stamp, stamp);
        let changed = before != stamp;
        self.live |= changed && before.is_some();
        if let State::Document { change, needs_polling, .. } = &mut self.state {
            if changed {
                *change = Some(if stamp.is_some() { Change::Written } else { Change::Removed });
            } else if *needs_polling {
                change.get_or_insert(Change::None);
            }
            return Ok(Polled { has_unread: change.is_some(), rotated: None });
        }
        if !changed {
            return Ok(Polled { has_unread: self.has_lost_writer(), rotated: None });
        }
        let rotated = before.and_then(|before| self.note_change(before, inlet));
        Ok(Polled { has_unread: stamp.is_some(), rotated })
    }

    /// Starts afresh unless the file has only grown. What was read stays in the model, and reading
    /// it again adds nothing twice. Returns the file that was here, if it was renamed or copied.
    fn note_change(&mut self, before: Stamp, inlet: &Inlet) -> Option<Source> {
        // An empty file can still turn out to be a document.
        if before.len == 0 {
            self.state = State::Unopened;
        }
        let is_same_file = self.stamp.is_some_and(|stamp| stamp.has_inode_of(before));
        let goes_on = match &self.state {
            State::Plain(plain) => is_same_file && plain.was_only_appended_to(&self.path),
            State::Unopened | State::Failed => is_same_file,
            _ => false,
        };
        if !goes_on || self.len() < before.len {
            self.read_before = 0;
        }
        if goes_on {
            return None;
        }

        let state = std::mem::replace(&mut self.state, State::Unopened);
        if !matches!(state, State::Plain(_) | State::Unopened) {
            return None;
        }
        let (path, stamp) = match &state {
            State::Plain(plain) if plain.has_begun() && is_same_file => {
                find_copy(plain, &self.path)?
            }
            _ => before.find_beside(&self.path)?,
        };
        let is_ours = match &state {
            State::Plain(plain) if plain.has_begun() => plain.was_only_appended_to(&path),
            _ => stamp.born.is_some() && stamp.born == before.born,
        };
        if !is_ours {
            return None;
        }
        if let State::Plain(plain) = &state {
            plain.moved_to(&path, inlet);
        }
        Some(Source {
            origin: self.origin.clone(),
            name: self.name.clone(),
            path,
            stamp: Some(stamp),
            state,
            ..*self
        })
    }

    /// Reads a little, newest first.
    pub fn step(&mut self, inlet: &Inlet) -> io::Result<Step> {
        let name = self.name.clone();
        let mut out = inlet.sink(&name, now());
        out.counted_until = self.read_before;
        let mut live = self.live;
        let has_more = out.guard(Loss::Source, |out| {
            if matches!(self.state, State::Unopened) {
                self.state = self.open(inlet)?;
            }
            live &= self.has_news();
            self.read(out)
        });
        let has_more = match has_more {
            Ok(has_more) if !self.has_failed_decoder() => has_more?,
            _ => {
                self.state = State::Failed;
                false
            }
        };
        if !self.has_caught_up && self.decoder().is_some() {
            let latest = out.latest_time();
            live &= latest.is_some_and(|latest| out.arrived.since(latest) < COPIED_AGE);
            self.has_caught_up = latest.is_some() && !has_more;
        }
        let age = if live && !out.is_history { Age::Live } else { Age::History };
        Ok(Step { has_more, related: inlet.hand_over(out, age) })
    }

    /// Counts a last record that was cut off. Only a file that will not be read again has one, and
    /// in an open segment it is still being written.
    pub fn finish(&mut self, inlet: &Inlet) {
        if let State::Plain(plain) = &mut self.state
            && !journal::is_open(&self.path)
        {
            let mut out = inlet.sink(&self.name, now());
            plain.finish(&mut out);
            inlet.hand_over(out, Age::History);
        }
    }

    fn open(&mut self, inlet: &Inlet) -> io::Result<State> {
        let mut file = open_as_seen(&self.path, self.stamp, self.mode)?;
        // On macOS a segment with no name is opened at its last reader's position.
        file.rewind()?;
        let stamp = Stamp::of(&file.metadata()?).with_log(&self.path);
        self.stamp = Some(stamp);
        self.origin.born = stamp.born;
        let mut head = Vec::with_capacity(HEAD as usize);
        (&file).take(HEAD).read_to_end(&mut head)?;
        let registry = inlet.registry;
        let database = sqlite::open(&self.origin, &head, registry);
        if let Some(document) = database.or_else(|| registry.open_document(&self.origin, &head)) {
            let change = Some(Change::Written);
            return Ok(State::Document { document, change, needs_polling: false });
        }
        if stream::is_encoded(&head) {
            let input = io::Cursor::new(head).chain(file);
            let stream = Stream::open(input, self.origin.clone(), registry, Payload::Copy)?;
            return Ok(State::Encoded { stream: Box::new(stream), has_more: true });
        }
        if !could_hold_records(&head, stamp.len) && !journal::holds(&self.path) {
            return Ok(State::Foreign);
        }
        let mut plain =
            Plain::new(self.origin.clone(), registry, inlet.bodies.add_file(&self.path));
        if self.mode != Mode::Once {
            plain.skip_to_last_turns(&file, stamp.len, registry)?;
        }
        Ok(State::Plain(Box::new(plain)))
    }

    /// Returns whether there is more.
    fn read(&mut self, out: &mut Sink<'_>) -> io::Result<bool> {
        if !self.live
            && let Some(modified) = self.modified()
        {
            out.arrived = modified;
        }
        if self.stands_alone() {
            out.set_file(self.path.as_path().into());
        }
        let len = self.len();
        match &mut self.state {
            State::Plain(plain) => {
                let file = open_as_seen(&self.path, self.stamp, self.mode)?;
                // It can have been emptied and filled again since the look. The next one finds out.
                if self.mode != Mode::Once && !plain.is_continued_by(&file) {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                plain.step(&file, len, out)
            }
            State::Encoded { stream, has_more } => {
                let filled = stream.fill();
                *has_more = stream.digest(filled, out);
                Ok(*has_more)
            }
            State::Document { document, change, needs_polling } => {
                document.read(change.take().unwrap_or(Change::None), out);
                *needs_polling = document.needs_polling();
                Ok(document.unread(len) > 0)
            }
            State::Unopened | State::Foreign | State::Failed => Ok(false),
        }
    }

    /// A rotated file will be renamed again or deleted, so it cannot be counted on for later. One of
    /// a series would not read the same again by itself.
    fn stands_alone(&self) -> bool {
        self.origin.path.as_ref() == Some(&self.path) && self.origin.series.is_none()
    }

    /// False if the next step only fills in history, or finds the file gone.
    fn has_news(&self) -> bool {
        match &self.state {
            State::Plain(plain) => plain.has_news(self.len()),
            State::Document { change, .. } => *change != Some(Change::Removed),
            _ => true,
        }
    }

    fn has_lost_writer(&self) -> bool {
        let State::Plain(plain) = &self.state else { return false };
        plain.decoder.awaits_its_writer()
            && open_regular(&self.path, OFlags::empty())
                .is_ok_and(|file| plain.has_lost_writer(&file))
    }

    fn has_failed_decoder(&self) -> bool {
        match &self.state {
            State::Plain(plain) => plain.has_failed(),
            State::Encoded { stream, .. } => stream.decoder.has_failed(),
            _ => false,
        }
    }

    fn decoder(&self) -> Option<&Decoder> {
        match &self.state {
            State::Plain(plain) => Some(&plain.decoder),
            State::Encoded { stream, .. } => Some(&stream.decoder),
            _ => None,
        }
    }

    fn len(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.len)
    }
}

/// The copy that a rotation made before it emptied the file, such as `log.1` for `log`. An earlier
/// backup can have the same start, so the longest is taken.
fn find_copy(plain: &Plain, path: &Path) -> Option<(PathBuf, Stamp)> {
    let stem = path.file_stem()?.as_encoded_bytes();
    let mut copies = files_beside(path);
    copies.retain(|(copy, _)| {
        copy.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(stem))
            && plain.was_only_appended_to(copy)
    });
    copies.into_iter().max_by_key(|(_, stamp)| stamp.len)
}

/// Fails if a followed file was rotated since the last look. Our place in the old file means
/// nothing in the new one, and the next look sorts the two out.
fn open_as_seen(path: &Path, seen: Option<Stamp>, mode: Mode) -> io::Result<File> {
    let file = open_regular(path, OFlags::empty())?;
    if mode != Mode::Once
        && let Some(seen) = seen
        && !Stamp::of(&file.metadata()?).has_inode_of(seen)
    {
        return Err(ErrorKind::NotFound.into());
    }
    Ok(file)
}

/// Spares a folder's images, archives and other binary files from being read in search of a line.
fn could_hold_records(head: &[u8], len: u64) -> bool {
    head.starts_with(MAGIC)
        || Layout::of(head).is_some()
        || len < HEAD
        || !trim(head).iter().take(64).any(|&byte| byte == 0)
}
