//! Keeps bytes that cannot be read again from their source, in private files that have no name.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::storage::recording::{HEADER_LEN, Header, Payload, Recording};

/// The oldest part goes as a whole, so the cap is divided into this many.
const PARTS: u64 = 16;

/// Frames in the recording format. Offsets count from the first byte ever written, so eviction
/// moves nothing.
pub struct Spool {
    parts: VecDeque<Part>,
    end: u64,
    cap: u64,
}

struct Part {
    file: File,
    start: u64,
}

impl Spool {
    pub fn new(cap: u64) -> Spool {
        Spool { parts: VecDeque::new(), end: 0, cap }
    }

    /// Returns the offset of `bytes`.
    pub fn append(&mut self, header: &Header, bytes: &[u8]) -> io::Result<u64> {
        if self.parts.back().is_none_or(|part| self.end - part.start >= self.cap / PARTS) {
            self.parts.push_back(Part { file: tempfile::tempfile()?, start: self.end });
        }
        let part = self.parts.back().expect("a part was just made");
        let at = self.end - part.start;
        part.file.write_all_at(&header.encode(), at)?;
        part.file.write_all_at(bytes, at + HEADER_LEN as u64)?;
        self.end += (HEADER_LEN + bytes.len()) as u64;
        while self.parts.len() > 1 && self.end - self.start() > self.cap {
            self.parts.pop_front();
        }
        Ok(self.end - bytes.len() as u64)
    }

    /// The offset of the oldest byte that is still kept, which is also how many were evicted.
    pub fn start(&self) -> u64 {
        self.parts.front().map_or(0, |part| part.start)
    }

    /// None once evicted.
    pub fn read(&self, offset: u64, len: usize) -> Option<io::Result<Vec<u8>>> {
        let part = self.parts.iter().rfind(|part| part.start <= offset)?;
        let mut bytes = vec![0; len];
        Some(part.file.read_exact_at(&mut bytes, offset - part.start).map(|()| bytes))
    }

    /// Copies the frame at `offset` if it exists nowhere else, and returns the next one's offset.
    pub fn copy_frame(&self, offset: u64, recording: &mut Recording) -> io::Result<Option<u64>> {
        let offset = offset.max(self.start());
        if offset >= self.end {
            return Ok(None);
        }
        let damaged = || io::Error::other("the spool is damaged");
        let bytes = self.read(offset, HEADER_LEN).ok_or_else(damaged)??;
        let header = bytes.first_chunk().and_then(Header::decode).ok_or_else(damaged)?;
        let start = offset + HEADER_LEN as u64;
        if header.payload != Payload::Copy {
            recording.append(&header, &self.read(start, header.len).ok_or_else(damaged)??)?;
        }
        Ok(Some(start + header.len as u64))
    }
}
