//! A file whose bytes are its records: read from where we left off, with its history filled in from
//! the end.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;

use crate::api::{Inlet, Lookup, Origin, RecordFormat, Sink};
use crate::storage::bodies::{Position, open_regular};
use crate::storage::recording;
use crate::transport::decoder::{self, Decoder, Storage};
use crate::transport::lines;

/// Small enough to stay in the processor's cache, and for new lines never to wait long behind
/// history.
const STEP: usize = 512 << 10;
/// What is read before the first frame.
const LAST_TURNS: u64 = 192 << 10;
/// How much history each jump backwards takes in.
const STRETCH: u64 = 4 << 20;
/// How many bytes at each end of what was read must be unchanged for a write to count as an append.
const FINGERPRINTED: u64 = 256;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Plain {
    pub decoder: Decoder,
    origin: Origin,
    source: u32,
    offset: u64,
    leftover: Option<Leftover>,
    /// A hash of both ends of the bytes before `offset`.
    fingerprint: u64,
    history: Option<History>,
}

/// What follows the last whole record. It is not looked at again until the file has grown.
struct Leftover {
    file_len: u64,
    /// Enough to tell a cut record from blank space.
    start: Vec<u8>,
}

/// The part of the file before the point where reading began.
struct History {
    format: &'static RecordFormat,
    /// Everything before this is unread.
    before: u64,
    stretch: Option<Stretch>,
    has_failed: bool,
}

/// The part of the history that is being read.
struct Stretch {
    decoder: Decoder,
    unread: Range<u64>,
}

struct Fed {
    consumed: u64,
    /// Set once the end of the range is reached.
    leftover_start: Option<Vec<u8>>,
}

impl Plain {
    pub fn new(origin: Origin, lookup: &'static dyn Lookup, source: u32) -> Plain {
        Plain {
            decoder: Decoder::new(origin.clone(), lookup),
            origin,
            source,
            offset: 0,
            leftover: None,
            fingerprint: spanwatch_model::hash(&[]),
            history: None,
        }
    }

    pub fn skip_to_last_turns(
        &mut self,
        file: &File,
        len: u64,
        lookup: &dyn Lookup,
    ) -> io::Result<()> {
        if len <= 2 * LAST_TURNS {
            return Ok(());
        }
        let head = read_at(file, 0, LAST_TURNS.min(64 << 10))?;
        let first_lines = head.split(|&byte| byte == b'\n').take(3);
        let format = first_lines
            .filter_map(|line| str::from_utf8(lines::trim(line)).ok())
            .find_map(|json| lookup.record_format(json, &self.origin));
        if let Some(format) = format.filter(|format| format.can_start_at.is_some()) {
            self.offset = starting_point(file, format, len, LAST_TURNS)?;
            self.decoder = self.decoder.resumed(format, self.offset);
            self.history =
                Some(History { format, before: self.offset, stretch: None, has_failed: false });
            self.fingerprint = fingerprint(file, self.offset)?;
        }
        Ok(())
    }

    /// Where the next record begins.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn moved_to(&self, path: &Path, inlet: &Inlet) {
        inlet.bodies.move_file(self.source, path);
    }

    pub fn has_begun(&self) -> bool {
        self.offset > 0
    }

    /// Whether a reader has panicked.
    pub fn has_failed(&self) -> bool {
        self.decoder.has_failed() || self.history.as_ref().is_some_and(|history| history.has_failed)
    }

    pub fn has_news(&self, len: u64) -> bool {
        self.offset < len
            && self.leftover.as_ref().is_none_or(|leftover| leftover.file_len != len)
            && self.decoder.refusal().is_none()
    }

    pub fn unread(&self, len: u64) -> u64 {
        let news = if self.has_news(len) { len - self.offset } else { 0 };
        news + self.history.as_ref().map_or(0, History::unread)
    }

    pub fn was_only_appended_to(&self, path: &Path) -> bool {
        open_regular(path, OFlags::empty()).is_ok_and(|file| self.is_continued_by(&file))
    }

    /// Whether the file starts with what has been read.
    pub fn is_continued_by(&self, file: &File) -> bool {
        fingerprint(file, self.offset).is_ok_and(|fingerprint| fingerprint == self.fingerprint)
    }

    /// Whether sessions that end with the file's writer are still open, though it has gone.
    pub fn has_lost_writer(&self, file: &File) -> bool {
        // We write a file with no name ourselves, and on macOS its lock cannot be looked at.
        let is_ours = self.origin.path.as_deref().is_some_and(recording::is_unnamed);
        self.decoder.awaits_its_writer() && !is_ours && !recording::is_being_written(file)
    }

    /// Returns whether there is more to read.
    pub fn step(&mut self, file: &File, len: u64, out: &mut Sink<'_>) -> io::Result<bool> {
        if self.has_news(len) {
            let fed = feed(file, self.source, self.offset..len, &mut self.decoder, out)?;
            self.offset += fed.consumed;
            self.leftover = fed.leftover_start.map(|start| Leftover { file_len: len, start });
            self.fingerprint = fingerprint(file, self.offset)?;
        } else if let Some(history) = &mut self.history {
            history.step(file, self.source, &self.decoder, out)?;
        }
        if !self.has_news(len) && self.has_lost_writer(file) {
            self.decoder.close(out);
        }
        Ok(self.unread(len) > 0)
    }

    pub fn finish(&mut self, out: &mut Sink<'_>) {
        if let Some(leftover) = &self.leftover {
            self.decoder.finish(&leftover.start, out);
        }
    }
}

impl History {
    fn unread(&self) -> u64 {
        let stretch = self.stretch.as_ref();
        self.before + stretch.map_or(0, |stretch| stretch.unread.end - stretch.unread.start)
    }

    fn step(
        &mut self,
        file: &File,
        source: u32,
        main: &Decoder,
        out: &mut Sink<'_>,
    ) -> io::Result<()> {
        let mut stretch = match self.stretch.take() {
            Some(stretch) => stretch,
            None => {
                let end = self.before;
                self.before = starting_point(file, self.format, end, STRETCH)?;
                let decoder = main.resumed(self.format, self.before);
                Stretch { decoder, unread: self.before..end }
            }
        };
        let fed = feed(file, source, stretch.unread.clone(), &mut stretch.decoder, out)?;
        self.has_failed = stretch.decoder.has_failed();
        if fed.leftover_start.is_none() {
            stretch.unread.start += fed.consumed;
            self.stretch = Some(stretch);
        }
        Ok(())
    }
}

/// Feeds one step of a range, or as much more as its first record takes.
fn feed(
    file: &File,
    source: u32,
    range: Range<u64>,
    decoder: &mut Decoder,
    out: &mut Sink<'_>,
) -> io::Result<Fed> {
    BUFFER.with_borrow_mut(|buffer| {
        let storage = Storage::At(Some(Position { source, offset: range.start }));
        let available = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
        let mut filled = 0;
        let result = loop {
            let wanted = (filled * 2).clamp(STEP, decoder::LONGEST_RECORD + 1).min(available);
            buffer.resize(buffer.len().max(wanted), 0);
            file.read_exact_at(&mut buffer[filled..wanted], range.start + filled as u64)?;
            filled = wanted;
            let consumed = decoder.feed(&buffer[..filled], storage, out);
            if filled == available {
                let leftover = lines::trim(&buffer[consumed..filled]);
                let start = leftover.iter().take(8).copied().collect();
                break Fed { consumed: consumed as u64, leftover_start: Some(start) };
            }
            if consumed > 0 {
                break Fed { consumed: consumed as u64, leftover_start: None };
            }
        };
        buffer.truncate(STEP);
        buffer.shrink_to(STEP);
        Ok(result)
    })
}

/// The offset of a record at which a reader can start, about `distance` before `end` or else at the
/// file's start.
fn starting_point(file: &File, format: &RecordFormat, end: u64, distance: u64) -> io::Result<u64> {
    let Some(can_start_at) = format.can_start_at else { return Ok(0) };
    let can_start_at = |line: &[u8]| str::from_utf8(line).is_ok_and(can_start_at);
    let mut limit = end;
    while limit > distance {
        let from = limit - distance;
        // Each window starts inside a line, so a line that two windows share is passed over. That
        // only moves the start.
        for offset in (from..limit).step_by(LAST_TURNS as usize) {
            let window = read_at(file, offset, LAST_TURNS.min(limit - offset))?;
            let ends: Vec<usize> = memchr::memchr_iter(b'\n', &window).collect();
            if let Some(line) =
                ends.windows(2).find(|line| can_start_at(&window[line[0] + 1..line[1]]))
            {
                return Ok(offset + line[0] as u64 + 1);
            }
        }
        limit = from;
    }
    Ok(0)
}

fn fingerprint(file: &File, offset: u64) -> io::Result<u64> {
    let len = FINGERPRINTED.min(offset);
    Ok(spanwatch_model::hash(&[read_at(file, 0, len)?, read_at(file, offset - len, len)?].concat()))
}

fn read_at(file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
