//! Splits bytes into records, finds their format and feeds its reader. Any chunking gives the same
//! records.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::de::IgnoredAny;
use spanwatch_model::{Encoding, Key, Observation, SessionGap, Signal, Time};

use crate::api::{Lookup, Loss, Origin, Reader, Received, RecordFormat, Sink};
use crate::storage::bodies::Position;
use crate::storage::journal;
use crate::storage::recording::{
    FIRST_LINE, FIRST_OTHER_STREAM, HEADER_LEN, Header, MAGIC, Payload,
};
use crate::transport::error::UNKNOWN_FORMAT;
use crate::transport::lines::{
    is_whole_json, joined_record, record_in_line, starts_value, trim, trim_start, whole_records,
};
use crate::transport::otlp_frames::Layout;
use crate::transport::otlp_records::Readers;
use crate::wire::json::{self, Raw};
use crate::wire::otlp::{Request, Wire};

/// Longer records are skipped and counted.
pub const LONGEST_RECORD: usize = 256 << 20;
/// An input is of no known format once this many records went unrecognised.
const MOST_UNRECOGNISED: usize = 1000;

pub struct Decoder {
    origin: Origin,
    lookup: &'static dyn Lookup,
    framing: Framing,
    /// None until a record is recognised, and after the reader has panicked.
    reader: Option<Box<dyn Reader>>,
    format: Option<&'static RecordFormat>,
    /// Records are still cut out after a panic, so that a recording gets all of a stream.
    has_failed: bool,
    /// The offsets of the records before the first one that was recognised.
    unrecognised: Vec<u64>,
    /// How many bytes have been consumed.
    offset: u64,
    /// Inside a record that is too long, or inside damage.
    skipping: bool,
    /// False for input whose sessions go on elsewhere after it, so that they need not be noted.
    can_end: bool,
    sessions: BTreeSet<Key>,
    /// Why the JSON at hand is not a whole value.
    fault: Option<String>,
}

enum Framing {
    Lines,
    /// Pretty-printed JSON.
    Values,
    /// A recording.
    Frames(Box<Frames>),
    Otlp(Layout, Readers),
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
    /// Nowhere yet. They are kept as this kind of frame.
    Spool(Payload),
}

impl Decoder {
    pub fn new(origin: Origin, lookup: &'static dyn Lookup) -> Decoder {
        Decoder {
            can_end: !origin.path.as_deref().is_some_and(journal::holds),
            fault: None,
            origin,
            lookup,
            framing: Framing::Lines,
            reader: None,
            format: None,
            has_failed: false,
            unrecognised: Vec::new(),
            offset: 0,
            skipping: false,
            sessions: BTreeSet::new(),
        }
    }

    /// Another decoder for the same file, which starts in its middle at a line of a known format.
    pub fn resumed(&self, format: &'static RecordFormat, offset: u64) -> Decoder {
        let reader = Some(format.open(&self.origin, self.lookup));
        let fresh = Decoder::new(self.origin.clone(), self.lookup);
        Decoder { reader, format: Some(format), offset, ..fresh }
    }

    pub fn is_recognised(&self) -> bool {
        self.reader.is_some()
            || self.has_failed
            || matches!(self.framing, Framing::Frames(_) | Framing::Otlp(..))
    }

    /// Whether the reader has panicked.
    pub fn has_failed(&self) -> bool {
        self.has_failed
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
        let observed = out.addresses().len();
        let mut consumed = 0;
        loop {
            let rest = &bytes[consumed..];
            let storage = storage.after(consumed);
            let before = std::mem::discriminant(&self.framing);
            let mut length = match self.framing {
                Framing::Lines => self.lines(rest, storage, out),
                Framing::Values => self.values(rest, storage, out),
                Framing::Frames(_) => self.frame(rest, storage, out),
                Framing::Otlp(..) => self.otlp(rest, storage, out),
                Framing::Refused(_) => rest.len(),
            };
            if length == 0 && rest.len() > LONGEST_RECORD {
                self.skip("a record is longer than 256 MiB", out);
                length = rest.len();
            }
            if length == 0 && before == std::mem::discriminant(&self.framing) {
                if self.can_end {
                    self.sessions.extend(out.addresses().skip(observed));
                }
                return consumed;
            }
            consumed += length;
            self.offset += length as u64;
        }
    }

    /// Whether it is worth feeding a long record again now that these bytes have followed.
    pub fn may_end_record(&self, latest: &[u8]) -> bool {
        match self.framing {
            Framing::Lines => latest.contains(&b'\n'),
            Framing::Values => {
                latest.ends_with(b"\n")
                    && matches!(latest.trim_ascii_end().last(), None | Some(b'}' | b']'))
            }
            // A frame says how long it is, so a look costs nothing.
            Framing::Frames(_) | Framing::Otlp(..) | Framing::Refused(_) => true,
        }
    }

    /// Counts what was left over when the input ended.
    pub fn finish(&mut self, rest: &[u8], out: &mut Sink<'_>) {
        if trim(rest).is_empty() {
            return;
        }
        if self.is_recognised() {
            let fault = self.fault.take().map(|fault| format!("the last record is {fault}"));
            self.skip(fault.as_deref().unwrap_or("the last record is cut off"), out);
        } else if let Some(fault) = self.fault.take() {
            self.framing = Framing::Refused(fault);
        } else {
            self.unrecognised.push(self.offset);
        }
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.framing, Framing::Frames(_))
    }

    /// Whether it is a recording with sessions that end when its writer goes.
    pub fn awaits_its_writer(&self) -> bool {
        let Framing::Frames(frames) = &self.framing else { return false };
        let mut pipes = frames.streams.range(..FIRST_OTHER_STREAM);
        !self.sessions.is_empty() || pipes.any(|(_, pipe)| !pipe.sessions.is_empty())
    }

    /// Says that this input will bring no more, so that what is open in its sessions does not run
    /// for ever.
    pub fn close(&mut self, out: &mut Sink<'_>) {
        let mut at = out.arrived;
        if let Framing::Frames(frames) = &mut self.framing {
            at = frames.last_arrival;
            // Exports and hooks can go on in another process's segment, but a pipe cannot.
            for (_, pipe) in frames.streams.range_mut(..FIRST_OTHER_STREAM) {
                for session in std::mem::take(&mut pipe.sessions) {
                    self.sessions.insert(session);
                    if !self.can_end {
                        out.observe(session, Observation::Gap(SessionGap::REST_OF_PIPE));
                    }
                }
            }
        }
        for session in std::mem::take(&mut self.sessions) {
            out.observe(session, Observation::Over(at));
        }
    }

    /// [`Decoder::close`] for a stream, whose end is kept like its records.
    pub fn end_stream(&mut self, stream: u16, out: &mut Sink<'_>) {
        if !self.sessions.is_empty() {
            Storage::Spool(Payload::Lines(stream)).position(&[], out);
        }
        out.bodies().end_stream(stream);
        self.close(out);
    }

    fn skip(&mut self, reason: &str, out: &mut Sink<'_>) {
        if !self.skipping {
            self.skipping = true;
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
        if self.offset == 0 && self.origin.path.as_deref().is_some_and(journal::holds) {
            if bytes.len() < FIRST_LINE.len() {
                return 0;
            }
            // Its name says what it is, so damage to its first line does not cost the frames.
            if !names_a_version(bytes) {
                return self.switch(frames(&self.origin, self.lookup), 0);
            }
        }
        if self.offset == 0
            && let Some(layout) = Layout::of(bytes)
        {
            return self.switch(Framing::Otlp(layout, Readers::new(&self.origin, self.lookup)), 0);
        }
        if self.offset == 0 && Layout::needs_more_than(bytes) {
            return 0;
        }
        // Until the format is known, any line can change the framing, so they go one at a time.
        let is_recognised = self.is_recognised();
        let newline = if is_recognised {
            memchr::memrchr(b'\n', bytes)
        } else {
            memchr::memchr(b'\n', bytes)
        };
        let mut end = newline.map_or(0, |newline| newline + 1);
        // A whole object cannot grow, so its newline need not be waited for.
        if end == 0 {
            end = if is_whole_json(trim(bytes)) { bytes.len() } else { joined_record(bytes) };
        }
        if end == 0 && !is_recognised && memchr::memmem::find(bytes, b"}\r{").is_some() {
            let why = "saved with lines that end in a lone CR; save it with LF or CRLF";
            return self.switch(Framing::Refused(why.into()), bytes.len());
        }
        if end == 0 {
            return 0;
        }
        if !is_recognised {
            if starts_value(&bytes[..end]) {
                // Only the next line tells it from a torn record.
                let Some(next) = bytes.get(end) else { return 0 };
                if matches!(next, b' ' | b'\t' | b'"') {
                    return self.switch(Framing::Values, 0);
                }
            }
            match framing_of(&bytes[..end], self.offset, &self.origin, self.lookup) {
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
                if let Some(record) = record_in_line(trim(&run[start..end])) {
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
            Some(Err(error)) if error.is_eof() => {
                self.fault = Some("cut off".into());
                return 0;
            }
            Some(Err(error)) => {
                // A syntax error names its cause and its place, and quotes nothing.
                self.fault = Some(format!("not valid JSON: {error}"));
                // The damage is taken to end where a line opens the next object.
                let Some(next) = memchr::memmem::find(&bytes[start..], b"\n{") else { return 0 };
                start + next + 1
            }
            None => return 0,
        };
        self.fault = None;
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
                let within_list = json.as_ptr().addr() - text.as_ptr().addr();
                self.record(json.as_bytes(), self.offset + within_list as u64, out);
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
        let Some(payload) = bytes.get(HEADER_LEN..HEADER_LEN + header.len) else { return 0 };
        let Framing::Frames(frames) = &mut self.framing else { return 0 };
        self.skipping = false;
        out.set_offset(self.offset);
        out.arrived = header.arrived;
        frames.last_arrival = header.arrived;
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
                        let records =
                            out.within(&body, position, |out| frames.otlp.read(request, out));
                        if self.origin.path.as_deref().is_some_and(journal::is_segment) {
                            out.count_relayed(Received { signal, records });
                        }
                    }
                    Err(_) => out.damaged("an OTLP request cannot be decoded"),
                }
            }
            Payload::Lines(stream) => {
                let decoder = frames
                    .streams
                    .entry(stream)
                    .or_insert_with(|| Decoder::new(Origin::default(), self.lookup));
                decoder.feed(payload, storage, out);
                if payload.is_empty() {
                    decoder.close(out);
                }
            }
            Payload::Notes => {
                if frames.otlp.read_notes(payload).is_err() {
                    out.damaged("a segment's notes cannot be decoded");
                }
            }
            Payload::Copy | Payload::Unknown => out.pass_over("a frame from a later version"),
        }
        HEADER_LEN + header.len
    }

    fn otlp(&mut self, bytes: &[u8], storage: Storage, out: &mut Sink<'_>) -> usize {
        let Framing::Otlp(layout, readers) = &mut self.framing else { return 0 };
        let Some(frame) = layout.frame(bytes) else { return 0 };
        out.set_offset(self.offset);
        let Some((body, request)) = frame.decode(LONGEST_RECORD) else {
            storage.for_request(Signal::Traces, Wire::Protobuf).position(frame.whole, out);
            out.damaged("an OTLP request cannot be decoded");
            return frame.whole.len();
        };
        let signal = request.groups.first().map_or(Signal::Traces, |group| group.signal);
        let position = match storage.for_request(signal, request.wire) {
            Storage::At(start) => {
                start.zip(frame.message_offset()).map(|(at, skip)| at.after(skip))
            }
            spool => spool.position(&body, out),
        };
        out.within(&body, position, |out| readers.read(request, out));
        frame.whole.len()
    }

    fn record(&mut self, bytes: &[u8], offset: u64, out: &mut Sink<'_>) {
        if self.has_failed {
            return;
        }
        if out.guard(Loss::Source, |out| self.read_record(bytes, offset, out)).is_err() {
            self.has_failed = true;
            self.reader = None;
        }
    }

    /// A crash, or two writers, can leave a torn record and whole ones in one line.
    fn read_record(&mut self, bytes: &[u8], offset: u64, out: &mut Sink<'_>) {
        if self.read_whole(bytes, offset, out) {
            return;
        }
        let parts = whole_records(bytes, |part| {
            let format = self.lookup.record_format(&json::text(part), &self.origin);
            format.is_some_and(|format| self.format.is_none_or(|own| std::ptr::eq(own, format)))
        });
        let mut unread = bytes.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
        for part in parts {
            let record = &bytes[part.clone()];
            if part.len() < bytes.len() && self.read_whole(record, offset + part.start as u64, out)
            {
                unread -= record.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
            }
        }
        out.set_offset(offset);
        if self.reader.is_none() {
            self.note_unrecognised(offset);
        } else if !bytes.starts_with(b"{") {
            out.damaged("a line is not a JSON object");
        } else if unread > 0 {
            out.damaged("a record is not valid JSON");
        }
    }

    /// Returns whether the bytes were one record.
    fn read_whole(&mut self, bytes: &[u8], offset: u64, out: &mut Sink<'_>) -> bool {
        let json = json::text(bytes);
        if self.reader.is_none() {
            self.recognise(&json, out);
        }
        let Some(reader) = &mut self.reader else { return false };
        if !json.starts_with('{') {
            return false;
        }
        out.set_offset(offset);
        out.begin_record(bytes, Encoding::Json);
        reader.record(&json, out).is_ok()
            || json::repair_surrogates(&json).is_some_and(|json| reader.record(&json, out).is_ok())
    }

    fn recognise(&mut self, json: &str, out: &mut Sink<'_>) {
        let Some(format) = self.lookup.record_format(json, &self.origin) else { return };
        self.format = Some(format);
        self.reader = Some(format.open(&self.origin, self.lookup));
        for offset in self.unrecognised.drain(..) {
            out.set_offset(offset);
            out.pass_over("a line before the first record");
        }
    }

    fn note_unrecognised(&mut self, offset: u64) {
        self.unrecognised.push(offset);
        if self.unrecognised.len() >= MOST_UNRECOGNISED {
            self.framing = Framing::Refused(UNKNOWN_FORMAT.into());
        }
    }
}

impl Storage {
    fn after(self, bytes: usize) -> Storage {
        match self {
            Storage::At(Some(position)) => Storage::At(Some(position.after(bytes))),
            other => other,
        }
    }

    /// A piped request is kept as a received one is, which can be parted by session.
    fn for_request(self, signal: Signal, wire: Wire) -> Storage {
        match self {
            Storage::Spool(Payload::Lines(_)) => Storage::Spool(Payload::Otlp(signal, wire)),
            other => other,
        }
    }

    fn position(self, bytes: &[u8], out: &mut Sink<'_>) -> Option<Position> {
        match self {
            Storage::At(position) => position,
            Storage::Spool(payload) => match out.keep(payload, bytes, None) {
                Ok(position) => position,
                Err(error) => {
                    out.notice(error.to_string());
                    None
                }
            },
        }
    }
}

/// The framing that a line announces, if it is not lines.
fn framing_of(
    line: &[u8],
    offset: u64,
    origin: &Origin,
    lookup: &'static dyn Lookup,
) -> Option<Framing> {
    if offset == 0 && line == FIRST_LINE {
        return Some(frames(origin, lookup));
    }
    if offset == 0
        && let Some(version) = line.strip_prefix(MAGIC)
    {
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

fn frames(origin: &Origin, lookup: &'static dyn Lookup) -> Framing {
    let otlp = Readers::new(origin, lookup);
    let frames = Frames { otlp, streams: BTreeMap::new(), last_arrival: Time::MIN };
    Framing::Frames(Box::new(frames))
}

/// Whether the bytes start with the first line of a recording, of whichever version.
fn names_a_version(bytes: &[u8]) -> bool {
    let Some(rest) = bytes.strip_prefix(MAGIC) else { return false };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && rest.get(digits) == Some(&b'\n')
}
