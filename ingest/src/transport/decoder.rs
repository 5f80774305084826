//! Splits bytes into records, finds their format and feeds its reader. Any chunking gives the same
//! records.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::de::IgnoredAny;
use spanwatch_model::{Encoding, Key, Observation, Time};

use crate::api::{Origin, Reader, RecordFormat, Sink};
use crate::storage::bodies::Position;
use crate::storage::recording::{FIRST_LINE, HEADER_LEN, Header, MAGIC, Payload};
use crate::transport::otlp_records::Readers;
use crate::wire::json;
use crate::wire::json::Raw;
use crate::wire::otlp::Request;

/// Longer records are skipped and counted.
pub const LONGEST_RECORD: usize = 256 << 20;
/// An input is of no known format once this many records went unrecognised.
const PATIENCE: usize = 1000;
const BOM: &[u8] = b"\xef\xbb\xbf";

pub struct Decoder {
    origin: Origin,
    framing: Framing,
    reading: Option<(&'static RecordFormat, Box<dyn Reader>)>,
    /// The offsets of the records before the first one that was recognised.
    unrecognised: Vec<u64>,
    /// How many bytes have been consumed.
    offset: u64,
    /// Inside a record that is too long, or inside damage.
    skipping: bool,
    sessions: BTreeSet<Key>,
}

enum Framing {
    Lines,
    /// Pretty-printed JSON.
    Values,
    Frames(Box<Frames>),
    Refused(String),
}

struct Frames {
    otlp: Readers,
    streams: BTreeMap<u16, Decoder>,
    last_arrival: Time,
}

/// Where the bytes being fed can be read again.
#[derive(Clone, Copy)]
pub enum Storage {
    At(Option<Position>),
    /// Nowhere yet. They go to the spool as this kind of frame.
    Spool(Payload),
}

impl Decoder {
    pub fn new(origin: Origin) -> Decoder {
        Decoder {
            origin,
            framing: Framing::Lines,
            reading: None,
            unrecognised: Vec::new(),
            offset: 0,
            skipping: false,
            sessions: BTreeSet::new(),
        }
    }

    /// A decoder for lines of a known format, from the middle of a file.
    pub fn resume(origin: Origin, format: &'static RecordFormat, offset: u64) -> Decoder {
        Decoder {
            reading: Some((format, (format.reader)(&origin))),
            offset,
            ..Decoder::new(origin)
        }
    }

    pub fn is_recognised(&self) -> bool {
        self.reading.is_some() || matches!(self.framing, Framing::Frames(_))
    }

    /// Whether anything but blank space has gone by unrecognised.
    pub fn is_foreign(&self) -> bool {
        !self.is_recognised() && (!self.unrecognised.is_empty() || self.refusal().is_some())
    }

    /// Why reading has stopped for good.
    pub fn refusal(&self) -> Option<&str> {
        if let Framing::Refused(reason) = &self.framing { Some(reason) } else { None }
    }

    /// Reads the whole records at the start of `bytes`, and returns their length. The rest must be
    /// fed again.
    pub fn feed(&mut self, bytes: &[u8], storage: Storage, out: &mut Sink<'_>) -> usize {
        let (mut consumed, observed) = (0, out.addresses().len());
        loop {
            let rest = &bytes[consumed..];
            let storage = storage.after(consumed);
            let before = std::mem::discriminant(&self.framing);
            let mut length = match self.framing {
                Framing::Lines => self.lines(rest, storage, out),
                Framing::Values => self.values(rest, storage, out),
                Framing::Frames(_) => self.frame(rest, storage, out),
                Framing::Refused(_) => rest.len(),
            };
            if length == 0 && rest.len() > LONGEST_RECORD {
                self.skip("a record is longer than 256 MiB", out);
                length = rest.len();
            }
            if length == 0 && before == std::mem::discriminant(&self.framing) {
                self.sessions.extend(out.addresses().skip(observed));
                return consumed;
            }
            consumed += length;
            self.offset += length as u64;
        }
    }

    /// Counts what was left over when the input ended.
    pub fn finish(&mut self, rest: &[u8], out: &mut Sink<'_>) {
        if trim(rest).is_empty() {
        } else if self.is_recognised() {
            self.skip("the last record is cut off", out);
        } else {
            self.unrecognised.push(self.offset);
        }
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.framing, Framing::Frames(_))
    }

    /// Says that this input will bring no more, so that what is open in its sessions does not run
    /// for ever.
    pub fn close(&mut self, out: &mut Sink<'_>) {
        let at = if let Framing::Frames(frames) = &self.framing {
            frames.last_arrival
        } else {
            out.arrived
        };
        std::mem::take(&mut self.sessions)
            .into_iter()
            .for_each(|session| out.observe(session, Observation::Over(at)));
    }

    fn skip(&mut self, reason: &str, out: &mut Sink<'_>) {
        if !std::mem::replace(&mut self.skipping, true) {
            out.set_offset(self.offset);
            out.damaged(reason);
        }
    }

    fn lines(&mut self, bytes: &[u8], storage: Storage, out: &mut Sink<'_>) -> usize {
        if self.skipping {
            let end = memchr::memchr(b'\n', bytes);
            self.skipping = end.is_none();
            return end.map_or(bytes.len(), |end| end + 1);
        }
        let mut end = match self.reading {
            Some(_) => memchr::memrchr(b'\n', bytes),
            None => memchr::memchr(b'\n', bytes),
        }
        .map_or(0, |newline| newline + 1);
        // A whole object cannot grow, so its newline need not be waited for.
        if end == 0 && is_whole_json(trim(bytes)) {
            end = bytes.len();
        }
        if end == 0 && self.reading.is_none() && memchr::memmem::find(bytes, b"}\r{").is_some() {
            let why = "saved with lines that end in a lone CR; save it with LF or CRLF";
            return self.switch(Framing::Refused(why.into()), bytes.len());
        }
        if end == 0 {
            return 0;
        }
        if self.reading.is_none() {
            match framing_of(&bytes[..end], self.offset) {
                Some(framing @ Framing::Values) => return self.switch(framing, 0),
                Some(framing) => return self.switch(framing, end),
                None => {}
            }
        }
        let run = &bytes[..end];
        let position = storage.position(run, out);
        out.within(run, position, |out| {
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', run).chain([run.len()]) {
                if let Some(record) = unwrap_event(trim(&run[start..end])) {
                    self.record(record, self.offset + start as u64, out);
                }
                start = (end + 1).min(run.len());
            }
        });
        end
    }

    fn switch(&mut self, framing: Framing, consumed: usize) -> usize {
        self.framing = framing;
        consumed
    }

    fn values(&mut self, bytes: &[u8], storage: Storage, out: &mut Sink<'_>) -> usize {
        let start = bytes.len() - trim_start(bytes).len();
        let mut values =
            serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<IgnoredAny>();
        let end = match values.next() {
            Some(Ok(_)) => start + values.byte_offset(),
            Some(Err(error)) if !error.is_eof() => {
                let Some(next) = memchr::memmem::find(&bytes[start..], b"\n{") else { return 0 };
                start + next + 1
            }
            _ => return 0,
        };
        // The newline keeps values apart when they are read back from a recording.
        let run = &bytes[..end + usize::from(bytes.get(end) == Some(&b'\n'))];
        let position = storage.position(run, out);
        out.within(run, position, |out| {
            let text = String::from_utf8_lossy(&run[start..end]);
            let items = if text.starts_with('[') { Raw::of(&text).items() } else { Vec::new() };
            if items.is_empty() {
                self.record(&run[start..end], self.offset, out);
            }
            for json in items.iter().filter_map(|item| item.json()) {
                self.record(
                    json.as_bytes(),
                    self.offset + (json.as_ptr().addr() - text.as_ptr().addr()) as u64,
                    out,
                );
            }
        });
        run.len()
    }

    fn frame(&mut self, bytes: &[u8], storage: Storage, out: &mut Sink<'_>) -> usize {
        let Some(header) = bytes.first_chunk() else { return 0 };
        let Some(header) =
            Header::decode(header).filter(|header| header.len < LONGEST_RECORD - HEADER_LEN)
        else {
            self.skip("a frame is damaged", out);
            return Header::resync(bytes);
        };
        let (Some(payload), Framing::Frames(frames)) =
            (bytes.get(HEADER_LEN..HEADER_LEN + header.len), &mut self.framing)
        else {
            return 0;
        };
        self.skipping = false;
        out.set_offset(self.offset);
        (out.arrived, frames.last_arrival) = (header.arrived, header.arrived);
        let storage = match storage {
            Storage::Spool(Payload::Lines(_)) => Storage::Spool(header.payload),
            storage => storage.after(HEADER_LEN),
        };
        match header.payload {
            Payload::Otlp(signal, wire) => {
                let body = Bytes::copy_from_slice(payload);
                let position = storage.position(payload, out);
                match Request::decode(Some(signal), wire, &body) {
                    Ok(request) => {
                        out.within(&body, position, |out| frames.otlp.read(request, out));
                    }
                    Err(_) => out.damaged("an OTLP request cannot be decoded"),
                }
            }
            Payload::Lines(stream) => {
                frames
                    .streams
                    .entry(stream)
                    .or_insert_with(|| Decoder::new(Origin::default()))
                    .feed(payload, storage, out);
            }
            Payload::Copy | Payload::Unknown => {
                out.skip("a frame from a later version".into(), false)
            }
        }
        HEADER_LEN + header.len
    }

    fn record(&mut self, bytes: &[u8], offset: u64, out: &mut Sink<'_>) {
        let json = json::text(bytes);
        if self.reading.is_none() {
            self.recognise(&json, offset, out);
        }
        let Some((_, reader)) = &mut self.reading else { return };
        out.set_offset(offset);
        out.begin_record(bytes, Encoding::Json);
        if !json.starts_with('{') {
            return out.damaged("a line is not a JSON object");
        }
        let read = reader.record(&json, out);
        if read
            .or_else(|error| reader.record(&json::repair_surrogates(&json).ok_or(error)?, out))
            .is_err()
        {
            out.damaged("a record is not valid JSON");
        }
    }

    fn recognise(&mut self, json: &str, offset: u64, out: &mut Sink<'_>) {
        let Some(format) = out.registry().record_format(json) else {
            self.unrecognised.push(offset);
            if self.unrecognised.len() >= PATIENCE {
                self.framing = Framing::Refused("not in a format that spanwatch knows".into());
            }
            return;
        };
        self.reading = Some((format, (format.reader)(&self.origin)));
        for offset in self.unrecognised.drain(..) {
            out.set_offset(offset);
            out.skip("a line before the first record".into(), false);
        }
    }
}

impl Storage {
    fn after(self, bytes: usize) -> Storage {
        match self {
            Storage::At(Some(position)) => {
                Storage::At(Some(Position { offset: position.offset + bytes as u64, ..position }))
            }
            other => other,
        }
    }

    fn position(self, bytes: &[u8], out: &mut Sink<'_>) -> Option<Position> {
        match self {
            Storage::At(position) => position,
            Storage::Spool(payload) => {
                let kept = out.inlet().bodies.keep(payload, out.arrived, bytes);
                kept.map_err(|error| out.notice(error.to_string())).ok().flatten()
            }
        }
    }
}

/// The framing that a line announces, if it is not lines.
fn framing_of(line: &[u8], offset: u64) -> Option<Framing> {
    if offset == 0 && line == FIRST_LINE {
        return Some(Framing::Frames(Box::new(Frames {
            otlp: Readers::default(),
            streams: BTreeMap::new(),
            last_arrival: Time::MIN,
        })));
    }
    if let Some(version) = line.strip_prefix(MAGIC).filter(|_| offset == 0) {
        let version = trim(version).escape_ascii();
        return Some(Framing::Refused(format!(
            "a recording of format version {version}, which needs a newer spanwatch"
        )));
    }
    let line = trim(line);
    let opens_list = line
        .strip_prefix(b"[")
        .is_some_and(|rest| matches!(trim_start(rest).first(), None | Some(b'{')));
    (line == b"{" || opens_list).then_some(Framing::Values)
}

fn is_whole_json(bytes: &[u8]) -> bool {
    matches!(bytes.last(), Some(b'}' | b']'))
        && unwrap_event(bytes)
            .is_some_and(|json| serde_json::from_slice::<IgnoredAny>(json).is_ok())
}

/// The record in a line, which may be a server-sent event's. None for a line that holds none.
fn unwrap_event(line: &[u8]) -> Option<&[u8]> {
    let is_event_field =
        [&b":"[..], b"event:", b"id:", b"retry:"].iter().any(|field| line.starts_with(field));
    let record = line.strip_prefix(b"data:").map_or(line, trim_start);
    (!record.is_empty() && !is_event_field).then_some(record)
}

/// A crash can leave a run of NUL before the next line.
fn trim_start(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    &bytes[bytes.iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == 0).count()..]
}

pub fn trim(bytes: &[u8]) -> &[u8] {
    trim_start(bytes).trim_ascii_end()
}
