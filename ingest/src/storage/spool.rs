//! Keeps text that cannot be read back from its source as it stands, in private files that have no
//! name: what was decoded, inflated or selected from a database.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The oldest part goes as a whole, so the cap is divided into this many.
const PARTS: u64 = 16;

/// Offsets count from the first byte ever written, so eviction moves nothing.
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
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        if self.parts.back().is_none_or(|part| self.end - part.start >= self.cap / PARTS) {
            self.parts.push_back(Part { file: tempfile::tempfile()?, start: self.end });
        }
        let part = self.parts.back().expect("a part was just made");
        part.file.write_all_at(bytes, self.end - part.start)?;
        self.end += bytes.len() as u64;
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
}
