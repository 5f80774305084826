//! A file whose bytes are its records: read from where we left off, with its history filled in from
//! the end.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;

use crate::api::{Origin, RecordFormat, Registry, Sink};
use crate::storage::bodies::{Position, open_regular};
use crate::storage::recording;
use crate::transport::decoder;
use crate::transport::decoder::{Decoder, Storage};

/// Small enough to stay in the processor's cache, and for new lines never to wait long behind
/// history.
const STEP: usize = 512 << 10;
/// What is read before the first frame.
const LAST_TURNS: u64 = 192 << 10;
/// How much history each jump backwards takes in.
const STRETCH: u64 = 4 << 20;
/// How many bytes at each end of what was read must be unchanged for a write to count as an append.
const WITNESS: u64 = 256;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Plain {
    pub decoder: Decoder,
    origin: Origin,
    source: u32,
    offset: u64,
    /// The length at which the rest was last found to be no whole record, and the start of that
    /// rest.
    stalled: Option<(u64, Vec<u8>)>,
    witness: u64,
    history: Option<History>,
}

/// The part of the file before the point where reading began.
struct History {
    format: &'static RecordFormat,
    /// Everything before this is unread.
    before: u64,
    /// The stretch being read, from its offset to its end.
    stretch: Option<(Decoder, u64, u64)>,
}

impl Plain {
    pub fn new(origin: Origin, source: u32) -> Plain {
        let (decoder, witness) = (Decoder::new(origin.clone()), spanwatch_model::hash(&[]));
        Plain { decoder, origin, source, offset: 0, stalled: None, witness, history: None }
    }

    pub fn skip_to_last_turns(
        &mut self,
        file: &File,
        len: u64,
        registry: &Registry,
    ) -> io::Result<()> {
        if len <= 2 * LAST_TURNS {
            return Ok(());
        }
        let head = read_at(file, 0, LAST_TURNS.min(64 << 10))?;
        let first_lines = head.split(|&byte| byte == b'\n').take(3);
        let format = first_lines
            .filter_map(|line| str::from_utf8(decoder::trim(line)).ok())
            .find_map(|json| registry.record_format(json));
        if let Some(format) = format.filter(|format| format.can_start_at.is_some()) {
            self.offset = starting_point(file, format, len, LAST_TURNS)?;
            self.decoder = Decoder::resume(self.origin.clone(), format, self.offset);
            self.history = Some(History { format, before: self.offset, stretch: None });
            self.witness = witness(file, self.offset)?;
        }
        Ok(())
    }

    pub fn moved_to(&self, path: &Path, inlet: &crate::api::Inlet) {
        inlet.bodies.move_file(self.source, path);
    }

    pub fn has_news(&self, len: u64) -> bool {
        self.offset < len
            && self.stalled.as_ref().is_none_or(|(at, _)| *at != len)
            && self.decoder.refusal().is_none()
    }

    pub fn unread(&self, len: u64) -> u64 {
        let stretch =
            |history: &History| history.stretch.as_ref().map_or(0, |(_, offset, end)| end - offset);
        let history = self.history.as_ref().map_or(0, |history| history.before + stretch(history));
        history + if self.has_news(len) { len - self.offset } else { 0 }
    }

    pub fn was_only_appended_to(&self, path: &Path) -> bool {
        let file = open_regular(path, OFlags::empty());
        file.and_then(|file| witness(&file, self.offset))
            .is_ok_and(|witness| witness == self.witness)
    }

    /// Returns whether there is more to read.
    pub fn step(&mut self, file: &File, len: u64, out: &mut Sink<'_>) -> io::Result<bool> {
        if self.has_news(len) {
            let (consumed, rest) =
                feed(file, self.source, self.offset..len, &mut self.decoder, out)?;
            self.offset += consumed;
            self.stalled = rest.map(|rest| (len, rest));
            self.witness = witness(file, self.offset)?;
            if self.stalled.is_some()
                && self.decoder.is_recording()
                && !recording::is_being_written(file)
            {
                self.decoder.close(out);
            }
        } else if let Some(history) = &mut self.history {
            history.step(file, self.source, &self.origin, out)?;
        }
        Ok(self.unread(len) > 0)
    }

    pub fn finish(&mut self, out: &mut Sink<'_>) {
        self.decoder.finish(self.stalled.as_ref().map_or(&[], |(_, rest)| rest), out);
    }
}

impl History {
    fn step(
        &mut self,
        file: &File,
        source: u32,
        origin: &Origin,
        out: &mut Sink<'_>,
    ) -> io::Result<()> {
        let (mut decoder, offset, end) = match self.stretch.take() {
            Some(stretch) => stretch,
            None => {
                let end = self.before;
                self.before = starting_point(file, self.format, end, STRETCH)?;
                (Decoder::resume(origin.clone(), self.format, self.before), self.before, end)
            }
        };
        let (consumed, rest) = feed(file, source, offset..end, &mut decoder, out)?;
        self.stretch = rest.is_none().then_some((decoder, offset + consumed, end));
        Ok(())
    }
}

/// Feeds one step of a range. Returns how much was consumed and, at the range's end, the start of
/// what was left over.
fn feed(
    file: &File,
    source: u32,
    range: std::ops::Range<u64>,
    decoder: &mut Decoder,
    out: &mut Sink<'_>,
) -> io::Result<(u64, Option<Vec<u8>>)> {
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
            if consumed > 0 || filled == available {
                let rest = (filled == available).then(|| {
                    decoder::trim(&buffer[consumed..filled]).iter().take(8).copied().collect()
                });
                break (consumed as u64, rest);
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
    let can_start_at = |line: &[u8]| {
        format.can_start_at.zip(str::from_utf8(line).ok()).is_some_and(|(test, line)| test(line))
    };
    let mut limit = end;
    for from in (1..).map(|jumps| end.saturating_sub(jumps * distance)).take_while(|&from| from > 0)
    {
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

fn witness(file: &File, offset: u64) -> io::Result<u64> {
    let len = WITNESS.min(offset);
    Ok(spanwatch_model::hash(&[read_at(file, 0, len)?, read_at(file, offset - len, len)?].concat()))
}

fn read_at(file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
