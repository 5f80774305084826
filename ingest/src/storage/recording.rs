//! The recording format: a first line with the version, then frames. `docs/recording.md` describes
//! it for users.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use spanwatch_model::{Signal, Time, hash};

use crate::wire::otlp::Wire;

pub const MAGIC: &[u8] = b"spanwatch-recording ";
pub const FIRST_LINE: &[u8] = b"spanwatch-recording 1\n";
pub const HEADER_LEN: usize = 24;
/// Pipes have the stream numbers below this one.
pub const FIRST_OTHER_STREAM: u16 = 1 << 14;
const MARKER: &[u8] = b"\xffSWF";
const DESCRIPTORS: &str = "/dev/fd";

/// A recording that is being written.
pub struct Recording {
    file: File,
    len: u64,
    path: Arc<Path>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// One export request, inflated.
    Otlp(Signal, Wire),
    /// Whole lines of the stream with this number. A frame with none says that it has ended.
    Lines(u16),
    /// What the readers of OTLP knew when a segment began.
    Notes,
    /// Bytes that exist elsewhere too. They go to the spool, and into no frame.
    Copy,
    /// A kind from a later version.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub payload: Payload,
    pub len: usize,
    pub arrived: Time,
}

/// A frame's kind is its index here.
const OTLP_KINDS: [(Signal, Wire); 6] = [
    (Signal::Traces, Wire::Protobuf),
    (Signal::Logs, Wire::Protobuf),
    (Signal::Metrics, Wire::Protobuf),
    (Signal::Traces, Wire::Json),
    (Signal::Logs, Wire::Json),
    (Signal::Metrics, Wire::Json),
];
const LINES_KIND: u16 = 6;
const COPY_KIND: u16 = 7;
const NOTES_KIND: u16 = 8;

impl Recording {
    /// Fails if the path exists. Only the user can read the file, since it can hold prompts and
    /// secrets.
    pub fn create(path: &Path) -> io::Result<Recording> {
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        Recording::begin(file, path).inspect_err(|_| {
            // The disk is full, and each new try would leave an empty file.
            std::fs::remove_file(path).ok();
        })
    }

    /// In a temporary file, which goes with the process however that ends.
    pub(crate) fn unnamed() -> io::Result<Recording> {
        let file = tempfile::tempfile()?;
        let path = Path::new(DESCRIPTORS).join(file.as_raw_fd().to_string());
        Recording::begin(file, &path)
    }

    fn begin(file: File, path: &Path) -> io::Result<Recording> {
        // Others take the lock for a sign that more may come. One of them may have it for an
        // instant, to find that out.
        if let Err(error) = file.lock() {
            log::debug!("cannot lock {}: {error}", path.display());
        }
        file.write_all_at(FIRST_LINE, 0)?;
        Ok(Recording { file, len: FIRST_LINE.len() as u64, path: path.into() })
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    pub(crate) fn has_name(&self) -> bool {
        !is_unnamed(&self.path)
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == FIRST_LINE.len() as u64
    }

    /// Returns the offset of `bytes`. Nothing is buffered, so a kill loses at most the frame being
    /// written.
    pub(crate) fn append(&mut self, header: &Header, bytes: &[u8]) -> io::Result<u64> {
        let offset = self.len + HEADER_LEN as u64;
        let written = self
            .file
            .write_all_at(&header.encode(), self.len)
            .and_then(|()| self.file.write_all_at(bytes, offset));
        if let Err(error) = written {
            // Half a frame would swallow the start of the next one once the disk has room again.
            self.file.set_len(self.len)?;
            return Err(error);
        }
        self.len = offset + bytes.len() as u64;
        Ok(offset)
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.has_name() && self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// Whether a path stands for one of this process's descriptors.
pub fn is_unnamed(path: &Path) -> bool {
    path.starts_with(DESCRIPTORS)
}

pub fn is_being_written(file: &File) -> bool {
    match file.try_lock_shared() {
        Ok(()) => {
            // Closing the file releases it too.
            file.unlock().ok();
            false
        }
        Err(error) => matches!(error, std::fs::TryLockError::WouldBlock),
    }
}

/// None if it has no frame, or the first is damaged.
pub(crate) fn first_payload(path: &Path) -> Option<Payload> {
    let mut header = [0; HEADER_LEN];
    File::open(path).ok()?.read_exact_at(&mut header, FIRST_LINE.len() as u64).ok()?;
    Some(Header::decode(&header)?.payload)
}

impl Header {
    pub fn encode(&self) -> Vec<u8> {
        let (kind, stream) = match self.payload {
            Payload::Otlp(signal, wire) => {
                (OTLP_KINDS.iter().take_while(|&&kind| kind != (signal, wire)).count() as u16, 0)
            }
            Payload::Lines(stream) => (LINES_KIND, stream),
            Payload::Notes => (NOTES_KIND, 0),
            Payload::Copy | Payload::Unknown => (COPY_KIND, 0),
        };
        let mut bytes = [
            MARKER,
            &kind.to_le_bytes(),
            &stream.to_le_bytes(),
            &(self.len as u32).to_le_bytes(),
            &self.arrived.nanos().to_le_bytes(),
        ]
        .concat();
        bytes.extend((hash(&bytes) as u32).to_le_bytes());
        bytes
    }

    /// None if the bytes are not a sound header.
    pub fn decode(bytes: &[u8; HEADER_LEN]) -> Option<Header> {
        let (fields, check) = bytes.split_last_chunk::<4>()?;
        if hash(fields) as u32 != u32::from_le_bytes(*check) {
            return None;
        }
        let fields = fields.strip_prefix(MARKER)?;
        let (kind, fields) = fields.split_first_chunk()?;
        let (stream, fields) = fields.split_first_chunk()?;
        let (len, arrived) = fields.split_first_chunk()?;
        let payload = match u16::from_le_bytes(*kind) {
            LINES_KIND => Payload::Lines(u16::from_le_bytes(*stream)),
            COPY_KIND => Payload::Copy,
            NOTES_KIND => Payload::Notes,
            kind => OTLP_KINDS
                .get(usize::from(kind))
                .map_or(Payload::Unknown, |&(signal, wire)| Payload::Otlp(signal, wire)),
        };
        let arrived = Time::from_nanos(i64::from_le_bytes(arrived.try_into().ok()?))?;
        Some(Header { payload, len: u32::from_le_bytes(*len) as usize, arrived })
    }

    /// Where the next frame may start after damage at the start of `bytes`.
    pub fn resync(bytes: &[u8]) -> usize {
        memchr::memmem::find(&bytes[1..], MARKER)
            .map_or(bytes.len() - MARKER.len(), |found| found + 1)
    }
}
