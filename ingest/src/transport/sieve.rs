//! Tells one session's records from the others in a segment of the journal, to erase or to copy
//! them. One request can hold records of many sessions.
//!
//! A record is taken out by blanking it, so that nothing moves under a writer or a reader.

use std::fs::{self, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{Key, Signal};

use super::decoder::{Decoder, Storage};
use super::lines::{is_whole_json, trim};
use super::otlp_records::Readers;
use crate::api::{Age, Inlet, Origin, Registry, Sink};
use crate::storage::recording::{self, FIRST_LINE, HEADER_LEN, Header, Payload};
use crate::storage::{Bodies, Recording};
use crate::wire::otlp::{Request, Wire};

/// The tag of a record in its protobuf list, and that of a field which no reader knows.
const RECORD_TAG: u8 = 2 << 3 | 2;
const UNKNOWN_TAG: u8 = 15 << 3 | 2;
/// A shorter id would be found in other sessions' records by chance.
const SHORTEST_TELLING_ID: usize = 8;

/// The session in question.
pub struct Subject<'a> {
    pub keys: &'a [Key],
    pub id: &'a str,
    /// The keys of every session. A trace that is not among them belongs to its process.
    pub taken: &'a FxHashSet<Key>,
}

/// What a segment holds of the subject's.
#[derive(Default)]
struct Findings {
    frames: Vec<Frame>,
    /// Bytes that are in no whole frame, and name it.
    damage: Vec<Range<usize>>,
}

/// A frame that has records of the subject's.
struct Frame {
    /// Of its header.
    offset: usize,
    header: Header,
    payload: Bytes,
    own: Vec<Range<usize>>,
    others: Vec<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Subject,
    Other,
    /// Its reader made nothing of it, or nothing yet.
    Nobody,
}

struct Sieve<'a> {
    subject: &'a Subject<'a>,
    inlet: Inlet,
    otlp: Readers,
    streams: FxHashMap<u16, Stream>,
}

struct Stream {
    decoder: Decoder,
    last_owner: Owner,
}

/// Returns how many records were erased.
pub fn erase(path: &Path, subject: &Subject<'_>, registry: &'static Registry) -> io::Result<u64> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let before = file.metadata()?;
    let Findings { frames, mut damage } = find(path, subject, registry)?;
    // What looks like a frame that was cut off is then one that is not yet whole.
    if recording::is_being_written(&file) {
        damage.retain(|range| (range.end as u64) < before.len());
    }
    if frames.is_empty() && damage.is_empty() {
        return Ok(0);
    }
    let mut erased = 0;
    for range in damage {
        file.write_all_at(&vec![b'\n'; range.len()], range.start as u64)?;
        erased += 1;
    }
    for frame in frames {
        let mut header = frame.header;
        let kept = if frame.others.is_empty() { None } else { frame.without(&frame.own) };
        let payload = kept.unwrap_or_else(|| {
            // Blank lines are sound in any stream.
            if matches!(header.payload, Payload::Otlp(..)) {
                header.payload = Payload::Lines(0);
            }
            vec![b'\n'; header.len]
        });
        file.write_all_at(&[header.encode(), payload].concat(), frame.offset as u64)?;
        erased += frame.own.len() as u64;
    }
    // A segment is as old as its last write, and the other sessions in it are no newer than before.
    if file.metadata()?.len() == before.len() {
        file.set_modified(before.modified()?)?;
    }
    file.sync_data()?;
    Ok(erased)
}

/// Adds the subject's records to a recording, where the segment's lines become `stream`. Returns
/// how many they were.
pub fn copy(
    path: &Path,
    subject: &Subject<'_>,
    registry: &'static Registry,
    stream: u16,
    recording: &mut Recording,
) -> io::Result<u64> {
    let mut copied = 0;
    for frame in find(path, subject, registry)?.frames {
        let Some(payload) = frame.without(&frame.others) else {
            return Err(io::Error::other(
                "a request cannot be parted from other sessions' records",
            ));
        };
        let mut header = frame.header;
        if matches!(header.payload, Payload::Lines(_)) {
            header.payload = Payload::Lines(stream);
        }
        recording.append(&header, &payload)?;
        copied += frame.own.len() as u64;
    }
    Ok(copied)
}

fn find(path: &Path, subject: &Subject<'_>, registry: &'static Registry) -> io::Result<Findings> {
    let bytes = Bytes::from(fs::read(path)?);
    let bodies = Arc::new(Bodies::new(None, None));
    let inlet = Inlet { registry, bodies, deliver: Arc::new(drop) };
    let otlp = Readers::new(&Origin::default(), registry);
    let mut sieve = Sieve { subject, inlet, otlp, streams: Default::default() };
    let mut findings = Findings::default();
    let mut offset = FIRST_LINE.len();
    while let Some(header) = bytes.get(offset..).and_then(|rest| rest.first_chunk()) {
        let Some(header) = Header::decode(header) else {
            let end = offset + Header::resync(&bytes[offset..]);
            if subject.is_named_in(&bytes[offset..end]) {
                findings.damage.push(offset..end);
            }
            offset = end;
            continue;
        };
        let start = offset + HEADER_LEN;
        let end = start + header.len;
        // A kill can leave the last frame cut off.
        if end > bytes.len() {
            if subject.is_named_in(&bytes[start..]) {
                findings.damage.push(start..bytes.len());
            }
            break;
        }
        let payload = bytes.slice(start..end);
        let mut frame = Frame { offset, header, payload, own: Vec::new(), others: Vec::new() };
        match frame.header.payload {
            Payload::Otlp(signal, wire) => sieve.sort_request(signal, wire, &mut frame),
            Payload::Lines(stream) => sieve.sort_lines(stream, &mut frame),
            Payload::Copy | Payload::Unknown => {}
        }
        if !frame.own.is_empty() {
            findings.frames.push(frame);
        }
        offset = end;
    }
    Ok(findings)
}

impl Sieve<'_> {
    fn sort_request(&mut self, signal: Signal, wire: Wire, frame: &mut Frame) {
        let payload = frame.payload.clone();
        let Ok(request) = Request::decode(Some(signal), wire, &payload) else {
            return frame.note(self.subject.owner_by_text(&payload), 0..payload.len());
        };
        for mut group in request.groups {
            for (bytes, record) in group.take_records(wire) {
                let mut owner = Owner::Nobody;
                if let Some(record) = record {
                    let mut out = self.inlet.sink("", frame.header.arrived);
                    self.otlp.read_record(&group.scope, &record, &mut out);
                    owner = self.subject.owner_of(out);
                    if record.trace().is_some_and(|trace| self.subject.keys.contains(&trace))
                        && owner == Owner::Nobody
                    {
                        owner = Owner::Subject;
                    }
                }
                if owner == Owner::Nobody {
                    owner = self.subject.owner_by_text(&bytes);
                }
                frame.note(owner, range_within(&payload, &bytes));
            }
        }
    }

    /// A line that says nothing by itself, such as a piece of a reply, goes with the one before.
    fn sort_lines(&mut self, number: u16, frame: &mut Frame) {
        let stream = self.streams.entry(number).or_insert_with(|| Stream {
            decoder: Decoder::new(Origin::default(), self.inlet.registry),
            last_owner: Owner::Nobody,
        });
        let payload = frame.payload.clone();
        let mut records: Vec<&[u8]> = payload.split_inclusive(|&byte| byte == b'\n').collect();
        // Indented JSON has one value in each frame.
        if records.first().is_none_or(|first| trim(first).ends_with(b"{") || trim(first) == b"[")
            && (payload.is_empty() || is_whole_json(trim(&payload)))
        {
            records = vec![&payload];
        }
        for record in records {
            if trim(record).is_empty() && !payload.is_empty() {
                continue;
            }
            let mut out = self.inlet.sink("", frame.header.arrived);
            stream.decoder.feed(record, Storage::At(None), &mut out);
            let mut owner = self.subject.owner_of(out);
            if owner == Owner::Nobody {
                owner = self.subject.owner_by_text(record);
            }
            if owner != Owner::Nobody {
                stream.last_owner = owner;
            }
            frame.note(stream.last_owner, range_within(&payload, record));
        }
    }
}

impl Subject<'_> {
    /// Whose the record is that `out` was given.
    fn owner_of(&self, out: Sink<'_>) -> Owner {
        let batch = out.into_reading(Age::History).batch;
        for (address, seen) in &batch {
            let home = seen.home(*address);
            let session = if self.taken.contains(&home) { home } else { *address };
            if self.keys.contains(&session) {
                return Owner::Subject;
            }
        }
        if batch.is_empty() { Owner::Nobody } else { Owner::Other }
    }

    fn owner_by_text(&self, record: &[u8]) -> Owner {
        if self.is_named_in(record) { Owner::Subject } else { Owner::Nobody }
    }

    /// `session-1` is not named in `session-12`. In protobuf any byte can follow a text, and the
    /// one before it is its length.
    fn is_named_in(&self, bytes: &[u8]) -> bool {
        if self.id.len() < SHORTEST_TELLING_ID {
            return false;
        }
        let is_of_an_id = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        memchr::memmem::find_iter(bytes, self.id.as_bytes()).any(|at| {
            let (before, after) = (bytes[..at].last(), bytes.get(at + self.id.len()));
            before.is_some_and(|&length| usize::from(length) == self.id.len())
                || !(before.is_some_and(is_of_an_id) || after.is_some_and(is_of_an_id))
        })
    }
}

impl Frame {
    fn note(&mut self, owner: Owner, record: Range<usize>) {
        match owner {
            Owner::Subject => self.own.push(record),
            Owner::Other => self.others.push(record),
            Owner::Nobody => {}
        }
    }

    /// The payload with these records blanked. None if one of them cannot be told from the rest.
    fn without(&self, records: &[Range<usize>]) -> Option<Vec<u8>> {
        let mut payload = self.payload.to_vec();
        for record in records.iter().cloned() {
            match self.header.payload {
                Payload::Otlp(..) if record.len() == payload.len() => return None,
                Payload::Otlp(_, Wire::Protobuf) => blank_field(&mut payload, record)?,
                Payload::Otlp(_, Wire::Json) => blank_item(&mut payload, record),
                _ => payload[record].fill(b'\n'),
            }
        }
        Some(payload)
    }
}

/// All of `payload` if the record is a copy, as it is once its text has been repaired.
fn range_within(payload: &[u8], record: &[u8]) -> Range<usize> {
    match record.as_ptr().addr().checked_sub(payload.as_ptr().addr()) {
        Some(start) if start + record.len() <= payload.len() => start..start + record.len(),
        _ => 0..payload.len(),
    }
}

fn blank_field(payload: &mut [u8], record: Range<usize>) -> Option<()> {
    let tag = record.start.checked_sub(prost::length_delimiter_len(record.len()) + 1)?;
    if payload[tag] != RECORD_TAG {
        return None;
    }
    payload[tag] = UNKNOWN_TAG;
    payload[record].fill(0);
    Some(())
}

/// One of the commas beside the item goes with it.
fn blank_item(payload: &mut [u8], record: Range<usize>) {
    payload[record.clone()].fill(b' ');
    let is_visible = |index: &usize| !payload[*index].is_ascii_whitespace();
    let neighbours =
        [(record.end..payload.len()).find(is_visible), (0..record.start).rfind(is_visible)];
    if let Some(comma) = neighbours.into_iter().flatten().find(|&index| payload[index] == b',') {
        payload[comma] = b' ';
    }
}
