//! Where bodies lie on disk, and reading them back.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use spanwatch_model::{BodyStore, Content, Encoding, Location, Time, hash};

use crate::storage::recording::{Header, Payload, Recording};
use crate::storage::spool::Spool;
use crate::wire::{json, otlp};

pub(crate) const REWRITTEN: &str = "The file has been rewritten since this was read.";
const SPOOL: u32 = 0;
const LARGEST_SIDE_FILE: u64 = 256 << 20;

/// The numbered sources that a [`Location`] points into: the spool, and every file that was read.
pub struct Bodies {
    files: Mutex<Vec<PathBuf>>,
    /// The file that was read last. A search reads one file a hundred thousand times.
    open: Mutex<Option<(u32, Arc<File>)>>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// None when nobody will ask for a body.
    spool: Option<Spool>,
    recording: Option<Recording>,
    /// Texts in the spool by hash, so that a message which every request repeats is stored once.
    texts: FxHashMap<u64, u64>,
    unsaved: bool,
    /// Whether something that arrived is not in the spool, because it could not be written or was
    /// evicted.
    has_holes: bool,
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

impl Bodies {
    pub const DEFAULT_CAP: u64 = 4_000_000_000;

    /// `spool_cap` is in bytes. With None, what no file holds is not kept.
    pub fn new(spool_cap: Option<u64>, recording: Option<Recording>) -> Bodies {
        let spool = spool_cap.map(Spool::new);
        let kept = Kept { spool, recording, ..Kept::default() };
        Bodies { files: Mutex::default(), open: Mutex::default(), kept: Mutex::new(kept) }
    }

    /// Whether the spool holds something that is in no file.
    pub fn has_unsaved(&self) -> bool {
        let mut kept = lock(&self.kept);
        kept.give_up_deleted_recording();
        kept.unsaved
    }

    /// Writes what the network and stdin have brought to a new recording. Returns whether that is
    /// all of it.
    pub fn save(&self, path: &Path) -> io::Result<bool> {
        let mut recording = Recording::create(path)?;
        let mut offset = 0;
        loop {
            // The lock is taken for each frame, so that exporters are answered while a large spool
            // is copied.
            let mut kept = lock(&self.kept);
            let next = kept
                .spool
                .as_ref()
                .map(|spool| spool.copy_frame(offset, &mut recording))
                .transpose()?;
            let Some(next) = next.flatten() else {
                kept.unsaved = false;
                recording.sync()?;
                kept.failure = kept.failure.take().filter(|_| kept.has_holes);
                return Ok(!kept.has_holes);
            };
            offset = next;
        }
    }

    /// Waits until the recording is on the disk. Fails if anything is missing from it.
    pub fn sync(&self) -> io::Result<()> {
        let mut kept = lock(&self.kept);
        kept.give_up_deleted_recording();
        kept.recording.iter().try_for_each(Recording::sync)?;
        kept.failure.iter().try_for_each(|why| {
            Err(io::Error::other(format!("the recording is incomplete: {why}")))
        })
    }

    pub(crate) fn add_file(&self, path: &Path) -> u32 {
        let mut files = lock(&self.files);
        files.push(path.to_owned());
        files.len() as u32
    }

    pub(crate) fn move_file(&self, source: u32, path: &Path) {
        lock(&self.files)[source as usize - 1] = path.to_owned();
    }

    /// Stores bytes that no file holds. It fails only for a request that the recording refuses,
    /// which is sent again.
    pub(crate) fn keep(
        &self,
        payload: Payload,
        arrived: Time,
        bytes: &[u8],
    ) -> io::Result<Option<Position>> {
        let header = Header { payload, len: bytes.len(), arrived };
        let mut kept = lock(&self.kept);
        match &mut kept.recording {
            _ if payload == Payload::Copy => {}
            None => kept.unsaved = true,
            Some(recording) => {
                if let Err(error) = recording.append(&header, bytes) {
                    let why = format!("cannot write to {}: {error}", recording.path().display());
                    kept.failure.get_or_insert(why.clone());
                    if matches!(payload, Payload::Otlp(..)) {
                        return Err(io::Error::new(error.kind(), why));
                    }
                    kept.notices.push(why);
                    kept.unsaved = true;
                }
            }
        }
        Ok(kept.spool(&header, bytes).map(|offset| Position { source: SPOOL, offset }))
    }

    pub(crate) fn keep_text(&self, text: &str, hash: u64, arrived: Time) -> Option<Position> {
        let mut kept = lock(&self.kept);
        let offset = kept.texts.get(&hash).copied().or_else(|| {
            let offset = kept.spool(
                &Header { payload: Payload::Copy, len: text.len(), arrived },
                text.as_bytes(),
            )?;
            kept.texts.insert(hash, offset);
            Some(offset)
        });
        offset.map(|offset| Position { source: SPOOL, offset })
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.kept).notices)
    }

    fn read(&self, location: Location) -> Result<Vec<u8>, String> {
        if location.source == SPOOL {
            let kept = lock(&self.kept);
            let read = kept
                .spool
                .as_ref()
                .and_then(|spool| spool.read(location.offset, location.len as usize));
            let read = read.ok_or("This text was dropped to keep the spool under its cap.")?;
            return read.map_err(|error| format!("Cannot read the spool: {error}."));
        }
        let mut bytes = vec![0; location.len as usize];
        let read = self.file(location).and_then(|file| match location.encoding {
            Encoding::SideFile => {
                (&*file).take(LARGEST_SIDE_FILE).read_to_end(&mut bytes).map(drop)
            }
            _ => file.read_exact_at(&mut bytes, location.offset),
        });
        read.map(|()| bytes)
            .map_err(|error| format!("Cannot read {}: {error}.", self.path(location).display()))
    }

    fn path(&self, location: Location) -> PathBuf {
        lock(&self.files).get(location.source as usize - 1).cloned().unwrap_or_default()
    }

    fn file(&self, location: Location) -> io::Result<Arc<File>> {
        if location.encoding == Encoding::SideFile {
            // The name came from a record, so it must not lead anywhere else through a link.
            return open_regular(&self.path(location), OFlags::NOFOLLOW).map(Arc::new);
        }
        if let Some((_, file)) =
            lock(&self.open).as_ref().filter(|(source, _)| *source == location.source)
        {
            return Ok(file.clone());
        }
        let file = Arc::new(open_regular(&self.path(location), OFlags::empty())?);
        *lock(&self.open) = Some((location.source, file.clone()));
        Ok(file)
    }
}

impl Kept {
    fn give_up_deleted_recording(&mut self) {
        if let Some(deleted) = self.recording.take_if(|recording| recording.is_deleted()) {
            self.failure = Some(format!("{} was deleted", deleted.path().display()));
            self.unsaved = true;
        }
    }

    fn spool(&mut self, header: &Header, bytes: &[u8]) -> Option<u64> {
        let spool = self.spool.as_mut()?;
        let oldest = spool.start();
        let appended = spool.append(header, bytes);
        self.has_holes |=
            spool.start() > oldest || (appended.is_err() && header.payload != Payload::Copy);
        if spool.start() > oldest {
            self.texts.retain(|_, offset| *offset >= spool.start());
            self.notices
                .push("The spool is at its cap, so the oldest texts were dropped. Trees and totals are whole.".into());
        }
        let failed = |error| {
            format!(
                "Cannot write to the spool, so new texts are not kept: {error}. TMPDIR moves it."
            )
        };
        appended.map_err(|error| self.notices.push(failed(error))).ok()
    }
}

impl BodyStore for Bodies {
    fn text(&self, content: &Content) -> Result<String, String> {
        let Some(body) = content.body() else { return Ok(content.preview().to_string()) };
        let bytes = self.read(body)?;
        if body.encoding != Encoding::SideFile && hash(&bytes) != content.hash() {
            return Err(REWRITTEN.into());
        }
        let text = json::text(&bytes);
        let decoded =
            (body.encoding == Encoding::Json).then(|| json::decode_string(&text)).flatten();
        Ok(decoded.as_deref().unwrap_or(&text).to_owned())
    }

    fn record(&self, location: Location) -> Result<String, String> {
        let bytes = self.read(location)?;
        match location.encoding {
            Encoding::ProtobufSpan | Encoding::ProtobufLog => {
                otlp::describe(location.encoding, bytes.into()).ok_or_else(|| REWRITTEN.to_owned())
            }
            // A record has no hash, but the same stretch of another file is hardly ever a whole
            // value.
            Encoding::Json if !json::Raw::of(&json::text(&bytes)).exists() => Err(REWRITTEN.into()),
            _ => Ok(json::text(&bytes).into_owned()),
        }
    }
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

/// A panic ends the program, so a poisoned lock is never seen by anything that matters.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
