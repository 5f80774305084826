//! Where bodies lie on disk, and reading them back.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use spanwatch_model::{
    BodyError, BodyStore, Content, Encoding, Keeping, Location, Signal, Time, hash,
};

use crate::storage::journal::{self, Journal};
use crate::storage::locking::lock;
use crate::storage::recording::{self, Header, Payload, Recording};
use crate::storage::spool::Spool;
use crate::wire::otlp::{Record, Wire};
use crate::wire::{json, otlp};

const SPOOL: u32 = 0;
const LARGEST_SIDE_FILE: u64 = 256 << 20;
/// Past this many, the texts in the spool are forgotten, and one that comes again is stored again.
const MOST_TEXTS_KNOWN: usize = 50_000;

/// The numbered sources that a [`Location`] points into: the spool, and every file that was read
/// or written.
pub struct Bodies {
    files: Mutex<Vec<PathBuf>>,
    /// The file that was read last. A search reads one file a hundred thousand times.
    open: Mutex<Option<OpenFile>>,
    kept: Mutex<Kept>,
}

struct OpenFile {
    source: u32,
    file: Arc<File>,
}

#[derive(Default)]
struct Kept {
    /// None when nobody will ask for a body.
    spool: Option<Spool>,
    /// None for a command, which leaves nothing behind.
    journal: Option<Journal>,
    recording: Option<Recording>,
    /// Texts in the spool by hash, so that a message which every request repeats is stored once.
    texts: FxHashMap<u64, u64>,
    /// The first write that the recording refused.
    failure: Option<String>,
    /// What went wrong since the last look.
    notices: Vec<String>,
}

/// The position of a buffer's first byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub source: u32,
    pub offset: u64,
}

/// Where bytes went that no file held.
#[derive(Default)]
pub(crate) struct Stored {
    pub position: Option<Position>,
    /// The segment of the journal that has them.
    pub segment: Option<Arc<Path>>,
}

impl Position {
    pub fn after(self, bytes: usize) -> Position {
        Position { offset: self.offset + bytes as u64, ..self }
    }
}

impl Bodies {
    pub const DEFAULT_CAP: u64 = 4_000_000_000;

    /// `spool_cap` is in bytes. With None, what no file holds is not kept.
    pub fn new(spool_cap: Option<u64>, recording: Option<Recording>) -> Bodies {
        let spool = spool_cap.map(Spool::new);
        let kept = Kept { spool, recording, ..Kept::default() };
        Bodies { files: Mutex::default(), open: Mutex::default(), kept: Mutex::new(kept) }
    }

    pub fn with_journal(self, journal: Journal) -> Bodies {
        lock(&self.kept).journal = Some(journal);
        self
    }

    pub fn keeping(&self) -> Option<Keeping> {
        lock(&self.kept).journal.as_ref().map(Journal::keeping)
    }

    /// The segments of the journal that this process has written and can still read.
    pub fn own_segments(&self) -> Vec<Arc<Path>> {
        lock(&self.kept).journal.as_ref().map(Journal::own).unwrap_or_default()
    }

    pub(crate) fn last_exports(&self) -> Option<PathBuf> {
        lock(&self.kept).journal.as_ref()?.last_exports()
    }

    /// Whether a write to the recording has failed, or found its file deleted.
    pub fn has_lost_recording(&self) -> bool {
        lock(&self.kept).failure.is_some()
    }

    /// Waits until the recording is on the disk. Fails if anything is missing from it.
    pub fn sync(&self) -> io::Result<()> {
        let mut kept = lock(&self.kept);
        kept.give_up_deleted_recording();
        if let Some(recording) = &kept.recording {
            recording.sync()?;
        }
        match &kept.failure {
            Some(why) => Err(io::Error::other(format!("the recording is incomplete: {why}"))),
            None => Ok(()),
        }
    }

    pub(crate) fn add_file(&self, path: &Path) -> u32 {
        let mut files = lock(&self.files);
        files.push(path.to_owned());
        files.len() as u32
    }

    pub(crate) fn move_file(&self, source: u32, path: &Path) {
        lock(&self.files)[source as usize - 1] = path.to_owned();
        // After a copy, the open descriptor is that of the file that was emptied.
        *lock(&self.open) = None;
    }

    /// Stores bytes that no file holds. It fails only for a request that the recording refuses,
    /// which is sent again.
    pub(crate) fn keep(
        &self,
        payload: Payload,
        arrived: Time,
        bytes: &[u8],
        readers: Option<&dyn journal::ReaderState>,
    ) -> io::Result<Stored> {
        let header = Header { payload, len: bytes.len(), arrived };
        let mut kept = lock(&self.kept);
        if payload != Payload::Copy {
            kept.record(&header, bytes)?;
            if let Some(journal) = &mut kept.journal {
                match journal.append(&header, bytes, readers, |path| self.add_file(path)) {
                    Ok(journal::Written { path, source, offset }) => {
                        let position = Some(Position { source, offset });
                        return Ok(Stored { position, segment: Some(path) });
                    }
                    Err(error) => log::warn!("cannot write to the journal: {error}"),
                }
            }
        }
        Ok(Stored { position: kept.spool(bytes), segment: None })
    }

    pub(crate) fn keep_text(&self, text: &str, hash: u64) -> Option<Position> {
        let mut kept = lock(&self.kept);
        if let Some(&offset) = kept.texts.get(&hash) {
            return Some(Position { source: SPOOL, offset });
        }
        let position = kept.spool(text.as_bytes())?;
        if kept.texts.len() >= MOST_TEXTS_KNOWN {
            kept.texts.clear();
        }
        kept.texts.insert(hash, position.offset);
        Some(position)
    }

    /// False when nobody will ask for a body, so that one which is not kept is no loss.
    pub(crate) fn keeps_texts(&self) -> bool {
        lock(&self.kept).spool.is_some()
    }

    /// Says that a new reader takes over at the stream's next record.
    pub(crate) fn end_stream(&self, stream: u16) {
        if let Some(journal) = &mut lock(&self.kept).journal {
            journal.end_stream(stream);
        }
    }

    /// Says that a new reader could take over at the stream's next record, if nothing has come for
    /// `pause`. Returns whether one will.
    pub(crate) fn split_stream(&self, stream: u16, pause: Duration) -> bool {
        lock(&self.kept).journal.as_mut().is_some_and(|journal| journal.split_stream(stream, pause))
    }

    /// What the user should know about storage, since the last call.
    pub fn take_notices(&self) -> Vec<String> {
        let mut kept = lock(&self.kept);
        kept.give_up_deleted_recording();
        let mut notices = kept.journal.as_mut().map(Journal::take_notices).unwrap_or_default();
        notices.append(&mut kept.notices);
        notices
    }

    /// A span or a log record. None for any other, or one that can no longer be read.
    pub(crate) fn otlp(&self, location: Location) -> Option<Record> {
        let bytes = self.read_checked(location).ok()?.into();
        match location.encoding {
            Encoding::ProtobufSpan => Record::decode(Signal::Traces, Wire::Protobuf, &bytes),
            Encoding::ProtobufLog => Record::decode(Signal::Logs, Wire::Protobuf, &bytes),
            _ => {
                // A log record in JSON passes for a span too, but for one that never began.
                let span = Record::decode(Signal::Traces, Wire::Json, &bytes);
                span.filter(|span| matches!(span, Record::Span(span) if span.start().is_some()))
                    .or_else(|| Record::decode(Signal::Logs, Wire::Json, &bytes))
            }
        }
    }

    /// Fails if the bytes there are no longer the ones that were read.
    fn read_checked(&self, location: Location) -> Result<Vec<u8>, BodyError> {
        let error = match self.read(location) {
            Ok(bytes) if location.encoding == Encoding::SideFile => return Ok(bytes),
            Ok(bytes) if hash(&bytes) as u32 == location.check => return Ok(bytes),
            Ok(_) => BodyError::Rewritten,
            Err(error) => error,
        };
        // The descriptor of a segment with no name goes to another file once it is dropped.
        let was_dropped = location.source != SPOOL && recording::is_unnamed(&self.path(location));
        Err(if was_dropped { BodyError::Evicted } else { error })
    }

    fn read(&self, location: Location) -> Result<Vec<u8>, BodyError> {
        if location.source != SPOOL {
            return self.read_file(location).map_err(|error| {
                let path = self.path(location);
                if journal::holds(&path) && error.kind() == io::ErrorKind::NotFound {
                    return BodyError::Evicted;
                }
                unreadable(path.display(), error)
            });
        }
        let kept = lock(&self.kept);
        let spool = kept.spool.as_ref().ok_or(BodyError::Evicted)?;
        let read = spool.read(location.offset, location.len as usize).ok_or(BodyError::Evicted)?;
        read.map_err(|error| unreadable("the spool", error))
    }

    fn read_file(&self, location: Location) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; location.len as usize];
        if location.encoding == Encoding::SideFile {
            // The name came from a record, so it must not lead anywhere else through a link.
            let file = open_regular(&self.path(location), OFlags::NOFOLLOW)?;
            file.take(LARGEST_SIDE_FILE).read_to_end(&mut bytes)?;
        } else {
            self.file(location)?.read_exact_at(&mut bytes, location.offset)?;
        }
        Ok(bytes)
    }

    fn path(&self, location: Location) -> PathBuf {
        lock(&self.files).get(location.source as usize - 1).cloned().unwrap_or_default()
    }

    fn file(&self, location: Location) -> io::Result<Arc<File>> {
        if let Some(open) = &*lock(&self.open)
            && open.source == location.source
        {
            return Ok(open.file.clone());
        }
        let file = Arc::new(open_regular(&self.path(location), OFlags::empty())?);
        *lock(&self.open) = Some(OpenFile { source: location.source, file: file.clone() });
        Ok(file)
    }
}

impl Kept {
    fn record(&mut self, header: &Header, bytes: &[u8]) -> io::Result<()> {
        let Some(recording) = &mut self.recording else { return Ok(()) };
        let Err(error) = recording.append(header, bytes) else { return Ok(()) };
        let why = format!("cannot write to {}: {error}", recording.path().display());
        self.failure.get_or_insert(why.clone());
        if matches!(header.payload, Payload::Otlp(..)) {
            return Err(io::Error::new(error.kind(), why));
        }
        self.notices.push(why);
        Ok(())
    }

    fn give_up_deleted_recording(&mut self) {
        if let Some(deleted) = self.recording.take_if(|recording| recording.is_deleted()) {
            let why = format!("{} was deleted", deleted.path().display());
            self.notices.push(format!("{why}, so recording has stopped."));
            self.failure = Some(why);
        }
    }

    fn spool(&mut self, bytes: &[u8]) -> Option<Position> {
        let spool = self.spool.as_mut()?;
        let oldest = spool.start();
        let appended = spool.append(bytes);
        if spool.start() > oldest {
            self.texts.retain(|_, offset| *offset >= spool.start());
            let notice = "The spool is at its cap, so the oldest texts were dropped. \
                          Trees and totals are whole.";
            self.notices.push(notice.into());
        }
        match appended {
            Ok(offset) => Some(Position { source: SPOOL, offset }),
            Err(error) => {
                self.notices.push(format!(
                    "Cannot write to the spool, so new texts are not kept: {error}. \
                     TMPDIR moves it."
                ));
                None
            }
        }
    }
}

impl BodyStore for Bodies {
    fn text(&self, content: &Content) -> Result<String, BodyError> {
        let Some(body) = content.body() else { return Ok(content.preview().to_string()) };
        let bytes = self.read_checked(body)?;
        let text = json::text(&bytes);
        if body.encoding == Encoding::Json
            && let Some(decoded) = json::decode_string(&text)
        {
            return Ok(decoded.into_owned());
        }
        Ok(text.into_owned())
    }

    fn record(&self, location: Location) -> Result<String, BodyError> {
        let bytes = self.read_checked(location)?;
        match location.encoding {
            Encoding::ProtobufSpan | Encoding::ProtobufLog => {
                otlp::describe(location.encoding, bytes.into()).ok_or(BodyError::Rewritten)
            }
            _ => Ok(json::text(&bytes).into_owned()),
        }
    }
}

fn unreadable(place: impl ToString, error: io::Error) -> BodyError {
    BodyError::Unreadable { place: place.to_string(), cause: error.to_string() }
}

/// Opening a FIFO would wait for a writer, and reading a device might never end.
pub(crate) fn open_regular(path: &Path, flags: OFlags) -> io::Result<File> {
    let file = File::from(rustix::fs::open(
        path,
        OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | flags,
        Mode::empty(),
    )?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_read_from_the_copy_once_its_file_is_emptied() {
        let folder = tempfile::tempdir().unwrap();
        let (log, copy) = (folder.path().join("log"), folder.path().join("log.1"));
        std::fs::write(&log, "{}").unwrap();
        let bodies = Bodies::new(None, None);
        let source = bodies.add_file(&log);
        let check = hash(b"{}") as u32;
        let location = Location { source, offset: 0, len: 2, check, encoding: Encoding::Json };
        assert_eq!(bodies.record(location).unwrap(), "{}");

        std::fs::copy(&log, &copy).unwrap();
        std::fs::write(&log, "").unwrap();
        bodies.move_file(source, &copy);
        assert_eq!(bodies.record(location).unwrap(), "{}");
    }
}
