//! Tells one session's records from the others in a segment of the journal, to erase or to copy
//! them. One request can hold records of many sessions.
//!
//! A record is taken out by blanking it, so that nothing moves under a writer or a reader.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{Batch, Key, Signal, Time};

use super::decoder::{Decoder, Storage};
use super::lines::{is_whole_json, record_in_line, trim};
use super::number_stub::{self, NumberStub};
use super::otlp_records::Readers;
use crate::api::{Age, Inlet, Lookup, Origin, Registry};
use crate::storage::recording::{self, FIRST_LINE, HEADER_LEN, Header, Payload};
use crate::storage::{Bodies, Recording};
use crate::wire::json::Raw;
use crate::wire::otlp::{Request, Wire};

/// The tag of a record in its protobuf list, and that of a field which no reader knows.
const RECORD_TAG: u8 = 2 << 3 | 2;
const UNKNOWN_TAG: u8 = 15 << 3 | 2;
const STUBS: Payload = Payload::Otlp(Signal::Logs, Wire::Json);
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
    /// The numbered records of other sessions.
    other_numbers: Vec<NumberStub>,
}

/// A frame that has records of the subject's.
struct Frame {
    /// Of its header.
    offset: usize,
    header: Header,
    payload: Bytes,
    own: Vec<Part>,
    others: Vec<Part>,
    /// By where each record starts.
    own_numbers: BTreeMap<usize, NumberStub>,
    other_numbers: Vec<NumberStub>,
}

/// Where a record lies in its frame.
enum Part {
    Line(Range<usize>),
    /// In a list, which must stay sound without it.
    Item(Range<usize>, Wire),
}

/// A record that has been read to learn whose it is.
struct Sorted {
    bytes: Bytes,
    owner: Owner,
    number: Option<NumberStub>,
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
    let Findings { frames, mut damage, .. } = find(path, subject, registry)?;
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
            if let Some(stubs) = frame.only_numbers() {
                header.payload = STUBS;
                return stubs;
            }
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
    let findings = find(path, subject, registry)?;
    let stubs = findings.preceding_numbers();
    if let Some(first) = findings.frames.first()
        && !stubs.is_empty()
    {
        let request = number_stub::request(&stubs);
        recording
            .append(&Header { payload: STUBS, len: request.len(), ..first.header }, &request)?;
    }
    for frame in findings.frames {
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
    let inlet = Inlet::new(registry, bodies, drop);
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
        let mut frame = Frame::new(offset, header, payload);
        match frame.header.payload {
            Payload::Otlp(signal, wire) => sieve.sort_request(signal, wire, &mut frame),
            Payload::Lines(stream) => sieve.sort_lines(stream, &mut frame),
            // Without them, records are still sorted by their text.
            Payload::Notes => _ = sieve.otlp.read_notes(&frame.payload),
            Payload::Copy | Payload::Unknown => {}
        }
        findings.other_numbers.append(&mut frame.other_numbers);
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
            let whole = Part::Item(0..payload.len(), wire);
            return frame.note(self.subject.owner_by_text(&payload), whole);
        };
        for record in self.read_request(request, frame.header.arrived) {
            let range = range_within(&payload, &record.bytes);
            if let Some(stub) = record.number {
                frame.note_number(record.owner, range.start, stub);
            }
            frame.note(record.owner, Part::Item(range, wire));
        }
    }

    fn sort_lines(&mut self, stream: u16, frame: &mut Frame) {
        let payload = frame.payload.clone();
        // Indented JSON has one value in each frame.
        if payload.is_empty() || is_whole_json(trim(&payload)) {
            return self.sort_line(stream, &payload, frame);
        }
        for line in payload.split_inclusive(|&byte| byte == b'\n') {
            if !trim(line).is_empty() {
                self.sort_line(stream, &payload.slice_ref(line), frame);
            }
        }
    }

    /// A line goes whole, unless it is a list or a request that the subject shares with others.
    fn sort_line(&mut self, stream: u16, line: &Bytes, frame: &mut Frame) {
        let mut values = listed_records(line, self.inlet.registry);
        if values.is_empty() {
            values.push(line.clone());
        }
        let mut records = Vec::new();
        for value in values {
            records.extend(self.read_value(stream, value, frame.header.arrived));
        }
        let has = |owner| records.iter().any(|record| record.owner == owner);
        let is_located = |record: &Sorted| range_within(line, &record.bytes).len() < line.len();
        if has(Owner::Subject) && has(Owner::Other) && records.iter().all(is_located) {
            for record in &records {
                let range = range_within(&frame.payload, &record.bytes);
                frame.note(record.owner, Part::Item(range, Wire::Json));
            }
            return;
        }
        let owner = if has(Owner::Subject) {
            Owner::Subject
        } else if has(Owner::Other) {
            Owner::Other
        } else {
            self.subject.owner_by_text(line)
        };
        frame.note(owner, Part::Line(range_within(&frame.payload, line)));
    }

    /// A value that says nothing by itself, such as a piece of a reply, goes with the one before.
    fn read_value(&mut self, stream: u16, bytes: Bytes, arrived: Time) -> Vec<Sorted> {
        if let Some(json) = record_in_line(trim(&bytes))
            && let Ok(request) = Request::decode(None, Wire::Json, &bytes.slice_ref(json))
            && request.records() > 0
        {
            return self.read_request(request, arrived);
        }
        let stream = self.streams.entry(stream).or_insert_with(|| Stream {
            decoder: Decoder::new(Origin::default(), self.inlet.registry),
            last_owner: Owner::Nobody,
        });
        let mut out = self.inlet.sink("", arrived);
        stream.decoder.feed(&bytes, Storage::At(None), &mut out);
        let mut owner = self.subject.owner_of(&out.into_reading(Age::History).batch);
        if owner == Owner::Nobody {
            owner = self.subject.owner_by_text(&bytes);
        }
        if owner != Owner::Nobody {
            stream.last_owner = owner;
        }
        vec![Sorted { bytes, owner: stream.last_owner, number: None }]
    }

    fn read_request(&mut self, request: Request, arrived: Time) -> Vec<Sorted> {
        let mut sorted = Vec::new();
        for mut group in request.groups {
            for (bytes, record) in group.take_records(request.wire) {
                let mut owner = Owner::Nobody;
                let mut number = None;
                if let Some(record) = record {
                    let mut out = self.inlet.sink("", arrived);
                    self.otlp.read_record(&group.scope, &record, &mut out);
                    let batch = out.into_reading(Age::History).batch;
                    owner = self.subject.owner_of(&batch);
                    number = NumberStub::of(&batch);
                    if record.trace().is_some_and(|trace| self.subject.keys.contains(&trace))
                        && owner == Owner::Nobody
                    {
                        owner = Owner::Subject;
                    }
                }
                if owner == Owner::Nobody {
                    owner = self.subject.owner_by_text(&bytes);
                }
                sorted.push(Sorted { bytes, owner, number });
            }
        }
        sorted
    }
}

impl Subject<'_> {
    /// Whose the record is that gave this batch.
    fn owner_of(&self, batch: &Batch) -> Owner {
        for (address, seen) in batch {
            let home = seen.home(*address);
            let session = if self.taken.contains(&home) { home } else { *address };
            if self.keys.contains(&session) {
                return Owner::Subject;
            }
        }
        let has_session = batch.iter().any(|(address, _)| *address != number_stub::address());
        if has_session { Owner::Other } else { Owner::Nobody }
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

impl Findings {
    /// Those of other sessions from which the subject's records count on.
    fn preceding_numbers(&self) -> Vec<NumberStub> {
        let own = self.frames.iter().flat_map(|frame| frame.own_numbers.values());
        let own: FxHashSet<u64> = own.map(|stub| stub.number).collect();
        let mut stubs = self.other_numbers.clone();
        stubs.retain(|stub| own.contains(&stub.number.wrapping_add(1)));
        stubs
    }
}

impl Frame {
    fn new(offset: usize, header: Header, payload: Bytes) -> Frame {
        Frame {
            offset,
            header,
            payload,
            own: Vec::new(),
            others: Vec::new(),
            own_numbers: BTreeMap::new(),
            other_numbers: Vec::new(),
        }
    }

    fn note_number(&mut self, owner: Owner, start: usize, stub: NumberStub) {
        if owner == Owner::Subject {
            self.own_numbers.insert(start, stub);
        } else {
            self.other_numbers.push(stub);
        }
    }

    /// A payload of the same size that has nothing but the subject's numbers.
    fn only_numbers(&self) -> Option<Vec<u8>> {
        let stubs: Vec<NumberStub> = self.own_numbers.values().copied().collect();
        let mut request = number_stub::request(&stubs);
        if stubs.is_empty() || request.len() > self.payload.len() {
            return None;
        }
        request.resize(self.payload.len(), b' ');
        Some(request)
    }

    fn note(&mut self, owner: Owner, record: Part) {
        match owner {
            Owner::Subject => self.own.push(record),
            Owner::Other => self.others.push(record),
            Owner::Nobody => {}
        }
    }

    /// The payload with these records blanked. None if one of them cannot be told from the rest.
    fn without(&self, records: &[Part]) -> Option<Vec<u8>> {
        let mut payload = self.payload.to_vec();
        for record in records {
            match record {
                Part::Line(range) => payload[range.clone()].fill(b'\n'),
                Part::Item(range, wire) => self.take_out(&mut payload, range.clone(), *wire)?,
            }
        }
        Some(payload)
    }

    fn take_out(&self, payload: &mut [u8], record: Range<usize>, wire: Wire) -> Option<()> {
        if record.len() == payload.len() {
            return None;
        }
        let stub = self.own_numbers.get(&record.start);
        match (stub.and_then(|stub| stub.sized(record.len(), wire)), wire) {
            (Some(stub), _) => payload[record].copy_from_slice(&stub),
            (None, Wire::Protobuf) => blank_field(payload, record)?,
            (None, Wire::Json) => blank_item(payload, record),
        }
        Some(())
    }
}

/// All of `payload` if the record is a copy, as it is once its text has been repaired.
fn range_within(payload: &[u8], record: &[u8]) -> Range<usize> {
    match record.as_ptr().addr().checked_sub(payload.as_ptr().addr()) {
        Some(start) if start + record.len() <= payload.len() => start..start + record.len(),
        _ => 0..payload.len(),
    }
}

/// The records in a line that is a list, or a page such as `{"data": [...]}` whose items can each
/// stand alone. Empty for any other line.
fn listed_records(line: &Bytes, lookup: &dyn Lookup) -> Vec<Bytes> {
    let Ok(text) = str::from_utf8(trim(line)) else { return Vec::new() };
    let format_of = |json: &str| lookup.record_format(json, &Origin::default());
    let whole = Raw::of(text);
    let mut items = whole.items();
    for (_, member) in whole.object().0 {
        let listed = member.items();
        if let Some(inner) = listed.first().and_then(|item| format_of(item.json()?))
            && format_of(text).is_some_and(|outer| std::ptr::eq(outer, inner))
        {
            items = listed;
        }
    }
    items.into_iter().filter_map(Raw::json).map(|json| line.slice_ref(json.as_bytes())).collect()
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
