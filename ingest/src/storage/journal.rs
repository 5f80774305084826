//! The journal keeps what exists nowhere else, in segments that are recordings.
//!
//! Each process writes segments of its own, so writers need no agreement and any process can follow
//! the others. Readers keep state from one record to the next, and each segment is read by itself.
//! So every stream has its own segments, which end at a pause where that is possible, and a segment
//! of exports starts with its readers' notes.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashMap;
use spanwatch_model::{Keeping, Time};

use super::recording::{self, HEADER_LEN, Header, Payload, Recording};

const EXTENSION: &str = "journal";
/// The oldest segment goes as a whole, so a segment of exports is at most this part of the cap.
const PARTS: u64 = 16;
/// A segment that has grown is read again by the catalog, so they end at a pause once this large.
const LARGE: u64 = 4 << 20;
/// Exports that never pause are cut here.
const LARGEST_OF_EXPORTS: u64 = 32 << 20;
/// Exporters send every second while their agent works.
const PAUSE_IN_EXPORTS: Duration = Duration::from_secs(5);
/// A segment is as old as its last write, so one that went on for days would outlast `keep_days`.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Each takes a descriptor.
const MOST_UNNAMED: usize = 64;
/// A folder that has failed is tried again after this long, and then after twice as long each time.
/// Each try ends a segment that has no name, and only so many of those can be kept.
const FIRST_RETRY: Duration = Duration::from_secs(5);

/// In the names of this process's segments.
static WRITER: LazyLock<String> =
    LazyLock::new(|| format!("-{}.{:08x}-", std::process::id(), fastrand::u32(..)));
static NEXT_SEGMENT: AtomicU32 = AtomicU32::new(0);

pub struct Journal {
    /// None if nothing is to outlive the process.
    folder: Option<PathBuf>,
    retention: Retention,
    open: FxHashMap<Series, Segment>,
    /// Finished segments that have no name, oldest first. They last as long as they are open.
    unnamed: VecDeque<Recording>,
    /// How often the folder has failed.
    failures: u32,
    notices: Vec<String>,
}

/// How much the journal keeps.
#[derive(Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    pub bytes: u64,
}

/// The readers that a frame goes to next.
pub(crate) trait ReaderState {
    /// Whether a new reader would miss something, even with the notes.
    fn is_midway(&self, now: Time) -> bool;

    fn notes(&self) -> Vec<u8>;
}

/// Where a frame's payload was written.
pub(super) struct Written {
    pub path: Arc<Path>,
    pub source: u32,
    pub offset: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Series {
    Exports,
    Stream(u16),
}

struct Segment {
    recording: Recording,
    source: u32,
    begun: Instant,
    last_write: Instant,
}

impl Journal {
    /// Touches nothing until the first frame comes.
    pub fn new(folder: Option<PathBuf>, retention: Retention) -> Journal {
        Journal {
            folder,
            retention,
            open: FxHashMap::default(),
            unnamed: VecDeque::new(),
            failures: 0,
            notices: Vec::new(),
        }
    }

    pub fn keeping(&self) -> Keeping {
        Keeping {
            folder: self.folder.as_ref().map(|folder| folder.display().to_string()),
            days: self.retention.age.as_secs() / DAY.as_secs(),
        }
    }

    /// If the folder cannot take the frame, a file with no name does. `register` gives each new
    /// segment its number as a source.
    pub(super) fn append(
        &mut self,
        header: &Header,
        bytes: &[u8],
        readers: Option<&dyn ReaderState>,
        register: impl Fn(&Path) -> u32,
    ) -> io::Result<Written> {
        let series = match header.payload {
            Payload::Lines(stream) => Series::Stream(stream),
            _ => Series::Exports,
        };
        if let Some(segment) = self.open.get(&series) {
            let can_end = series == Series::Exports
                && self.can_end_after(PAUSE_IN_EXPORTS, segment)
                && !readers.is_some_and(|readers| readers.is_midway(header.arrived));
            if can_end || self.must_end(series, segment) {
                self.finish(series);
            }
        }
        if !self.open.contains_key(&series) {
            let recording = self.create().or_else(|error| self.fall_back(&error))?;
            self.open.insert(series, Segment::new(recording, &register));
        }
        let part = (self.retention.bytes / PARTS).max(1);
        let len = self.open[&series].recording.len();
        if series != Series::Exports
            && len / part < (len + (HEADER_LEN + bytes.len()) as u64) / part
        {
            self.make_room();
        }
        let segment = self.open.get_mut(&series).expect("it was just opened");
        match segment.append(header, bytes, readers) {
            Err(error) if segment.recording.has_name() => {
                self.finish(series);
                let mut segment = Segment::new(self.fall_back(&error)?, &register);
                let written = segment.append(header, bytes, readers);
                self.open.insert(series, segment);
                written
            }
            written => {
                if segment.recording.has_name() {
                    self.failures = 0;
                }
                written
            }
        }
    }

    /// The stream's next record begins a segment, since its reader starts afresh there.
    pub(super) fn end_stream(&mut self, stream: u16) {
        self.finish(Series::Stream(stream));
    }

    /// Ends the stream's segment if it is due, and nothing has come for `pause`. Returns whether it
    /// did.
    pub(super) fn split_stream(&mut self, stream: u16, pause: Duration) -> bool {
        let series = Series::Stream(stream);
        let can_end = self.open.get(&series).is_some_and(|it| self.can_end_after(pause, it));
        if can_end {
            self.finish(series);
        }
        can_end
    }

    /// The paths of the segments that this process has written.
    pub(super) fn own(&self) -> Vec<Arc<Path>> {
        let mut paths: Vec<Arc<Path>> = self.all_unnamed().map(|it| it.path().clone()).collect();
        if let Some(folder) = &self.folder {
            let all = segments(folder).unwrap_or_default();
            paths.extend(all.into_iter().filter(|it| !is_anothers_segment(it)).map(Arc::from));
        }
        paths
    }

    /// The newest segment that a receiver began.
    pub(super) fn last_exports(&self) -> Option<PathBuf> {
        let all = segments(self.folder.as_ref()?).ok()?;
        all.into_iter().rfind(|path| recording::first_payload(path) == Some(Payload::Notes))
    }

    pub(super) fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    fn all_unnamed(&self) -> impl Iterator<Item = &Recording> {
        let open = self.open.values().map(|segment| &segment.recording);
        self.unnamed.iter().chain(open).filter(|recording| !recording.has_name())
    }

    fn must_end(&self, series: Series, segment: &Segment) -> bool {
        let len = segment.recording.len();
        // A stream has no notes, so what follows a cut reads as if its start were missing.
        let parts = if series == Series::Exports { PARTS } else { 2 };
        if len >= self.retention.bytes / parts {
            return true;
        }
        if self.folder.is_none() {
            return false;
        }
        // `forget --all` deletes segments under their writers.
        segment.recording.is_deleted() || (series == Series::Exports && len >= LARGEST_OF_EXPORTS)
    }

    fn can_end_after(&self, pause: Duration, segment: &Segment) -> bool {
        let is_due = if segment.recording.has_name() {
            segment.recording.len() >= LARGE || segment.begun.elapsed() >= DAY
        } else {
            let wait = FIRST_RETRY * 2u32.saturating_pow(self.failures.saturating_sub(1));
            self.folder.is_some() && segment.begun.elapsed() >= wait
        };
        is_due && segment.last_write.elapsed() >= pause
    }

    fn finish(&mut self, series: Series) {
        let Some(Segment { recording, .. }) = self.open.remove(&series) else { return };
        if recording.has_name() {
            if recording.is_empty() {
                remove(recording.path());
            }
            return;
        }
        self.unnamed.push_back(recording);
        self.drop_oldest_unnamed();
    }

    /// For one more part of the cap.
    fn make_room(&mut self) {
        self.drop_oldest_unnamed();
        if self.folder.as_ref().is_some_and(|folder| prune(folder, self.retention) > 0) {
            self.report_cap();
        }
    }

    fn drop_oldest_unnamed(&mut self) {
        let mut bytes: u64 = self.all_unnamed().map(Recording::len).sum();
        while (bytes > self.retention.room() || self.unnamed.len() > MOST_UNNAMED)
            && let Some(oldest) = self.unnamed.pop_front()
        {
            bytes -= oldest.len();
            self.report_cap();
        }
    }

    fn create(&mut self) -> io::Result<Recording> {
        let Some(folder) = self.folder.clone() else { return Recording::unnamed() };
        if !folder.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let days = self.keeping().days;
            self.notices.push(format!(
                "What arrives is now kept on disk for {days} day{}. See `spanwatch forget --help`.",
                if days == 1 { "" } else { "s" }
            ));
        }
        self.make_room();
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let number = NEXT_SEGMENT.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}{}{number}.{EXTENSION}", since_1970.as_millis(), *WRITER);
        Recording::create(&folder.join(name))
    }

    fn fall_back(&mut self, error: &io::Error) -> io::Result<Recording> {
        if self.folder.is_some() {
            self.failures += 1;
            self.notices.push(format!(
                "Cannot write to the journal, so what arrives lasts only until you quit: {error}."
            ));
        }
        Recording::unnamed()
    }

    fn report_cap(&mut self) {
        let notice = "The journal is at its cap (spool_mb), so its oldest part was dropped.";
        self.notices.push(notice.into());
    }
}

impl Retention {
    /// What finished segments may take, so that the open one fits too.
    fn room(self) -> u64 {
        self.bytes - self.bytes / PARTS
    }
}

impl Segment {
    fn new(recording: Recording, register: impl Fn(&Path) -> u32) -> Segment {
        let source = register(recording.path());
        Segment { recording, source, begun: Instant::now(), last_write: Instant::now() }
    }

    fn append(
        &mut self,
        header: &Header,
        bytes: &[u8],
        readers: Option<&dyn ReaderState>,
    ) -> io::Result<Written> {
        if let Some(readers) = readers
            && self.recording.is_empty()
        {
            let notes = readers.notes();
            let header = Header { payload: Payload::Notes, len: notes.len(), ..*header };
            self.recording.append(&header, &notes)?;
        }
        let offset = self.recording.append(header, bytes)?;
        self.last_write = Instant::now();
        Ok(Written { path: self.recording.path().clone(), source: self.source, offset })
    }
}

pub fn is_segment(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// Whether it is a segment, with a name or without.
pub fn holds(path: &Path) -> bool {
    is_segment(path) || recording::is_unnamed(path)
}

/// Whether it is a segment that some process may still add to.
pub fn is_open(path: &Path) -> bool {
    is_segment(path) && File::open(path).is_ok_and(|file| recording::is_being_written(&file))
}

/// Whether it is a segment that this process has not written, and so has not read either.
pub fn is_anothers_segment(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_segment(path) && !name.contains(&*WRITER)
}

/// Oldest first. A folder that is not there has none.
pub fn segments(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        paths.push(entry?.path());
    }
    paths.retain(|path| is_segment(path));
    paths.sort();
    Ok(paths)
}

/// Deletes the segments that are too old, and then the oldest until the rest fit. Returns how many
/// went for want of room.
pub fn prune(folder: &Path, retention: Retention) -> usize {
    let mut kept = Vec::new();
    for path in segments(folder).unwrap_or_default() {
        let Ok(metadata) = path.metadata() else { continue };
        let age = metadata.modified().ok().and_then(|modified| modified.elapsed().ok());
        if age.unwrap_or_default() >= retention.age {
            remove(&path);
        } else {
            kept.push((path, metadata.len()));
        }
    }

    let mut bytes: u64 = kept.iter().map(|(_, len)| len).sum();
    let mut dropped = 0;
    for (path, len) in kept {
        if bytes > retention.room() && !is_open(&path) {
            remove(&path);
            bytes -= len;
            dropped += 1;
        }
    }
    dropped
}

fn remove(segment: &Path) {
    // Another process may have been quicker.
    if let Err(error) = fs::remove_file(segment)
        && error.kind() != ErrorKind::NotFound
    {
        log::warn!("cannot remove {}: {error}", segment.display());
    }
}
