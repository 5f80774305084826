//! What a reader writes to: it collects facts, turns text into references to the disk, and counts
//! what is skipped.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use spanwatch_model::{
    About, Cause, Content, Encoding, Fact, Field, Key, Location, Observation, Presence, Remedy,
    Report, Skipped, Time, hash,
};

use super::delivery::{Age, Launched, Reading, Received, Skip};
use super::guard::{Loss, Panicked, guard};
use super::process::Identity;
use super::roster::Roster;
use super::tool_names::Tools;
use crate::storage::Bodies;
use crate::storage::bodies::Position;
use crate::storage::journal::ReaderState;
use crate::storage::recording::Payload;
use crate::wire::json::{self, Raw};

/// Enough for a row of the tree. Text up to this long is not stored anywhere else.
const PREVIEW: usize = 88;
/// Reasons can quote the input, which must not be able to grow the list without end.
const MOST_REASONS: usize = 40;

static NOT_KEPT: Remedy = Remedy::new(
    Cause::Truncated,
    "Only its start was kept, because spanwatch could not write to the disk.",
    &[],
);

pub struct Sink<'a> {
    roster: &'static dyn Roster,
    bodies: &'a Bodies,
    /// See [`Sink::wants`].
    wanted: Option<&'a [Key]>,
    source: &'a str,
    reading: Reading,
    /// When the bytes being read arrived, as far as that is known.
    pub arrived: Time,
    window: Option<Window>,
    record: Option<Location>,
    /// The offset of the record being read within its input.
    offset: Option<u64>,
    /// What is skipped before this offset has been counted in an earlier reading.
    pub(crate) counted_until: u64,
    /// Set by a source that has news, but has filled in history this time.
    pub(crate) is_history: bool,
    introduced: Vec<Key>,
    related: Vec<PathBuf>,
}

/// The buffer being read. Text at these addresses is on the disk already, and need not be copied.
#[derive(Clone)]
struct Window {
    addresses: Range<usize>,
    start: Position,
}

impl<'a> Sink<'a> {
    pub(super) fn new(
        roster: &'static dyn Roster,
        bodies: &'a Bodies,
        wanted: Option<&'a [Key]>,
        source: &'a str,
        arrived: Time,
    ) -> Sink<'a> {
        Sink {
            roster,
            bodies,
            wanted,
            source,
            reading: Reading::default(),
            arrived,
            window: None,
            record: None,
            offset: None,
            counted_until: 0,
            is_history: false,
            introduced: Vec::new(),
            related: Vec::new(),
        }
    }

    pub fn roster(&self) -> &'static dyn Roster {
        self.roster
    }

    pub fn tools(&self) -> Tools {
        Tools::of(self.roster)
    }

    pub fn fact(&mut self, session: Key, fact: Fact) {
        let fact = fact.read_from(self.record);
        self.observe(session, Observation::Fact(fact));
    }

    /// See [`Observation::Stray`].
    pub fn stray(&mut self, process: Key, trace: Key, fact: Fact) {
        let fact = fact.read_from(self.record);
        self.observe(process, Observation::Stray { trace, fact });
    }

    /// A fact about a node that the record only mentions, so that the record is not shown as that
    /// node's.
    pub fn mention(&mut self, session: Key, fact: Fact) {
        self.observe(session, Observation::Fact(fact));
    }

    pub fn about(&mut self, session: Key, about: About) {
        self.observe(session, Observation::About(Box::new(about)));
    }

    /// Whether this is the first call with this key since the last delivery. It saves repeating an
    /// [`About`].
    pub fn is_new(&mut self, key: Key) -> bool {
        let is_new = !self.introduced.iter().rev().take(8).any(|&known| known == key);
        if is_new {
            self.introduced.push(key);
        }
        is_new
    }

    pub fn report(&mut self, session: Key, report: Report) {
        self.observe(session, Observation::Report(Box::new(report)));
    }

    pub fn presence(&mut self, session: Key, presence: Presence) {
        self.observe(session, Observation::Presence(presence));
    }

    /// Says which command a trace is from, so that its session ends with that command.
    pub fn launched(&mut self, trace: Key, process: Identity) {
        self.reading.launched.push(Launched { process, trace, arrived: self.arrived });
    }

    pub fn observe(&mut self, session: Key, observation: Observation) {
        self.reading.batch.push((session, observation));
    }

    /// Asks for a file or folder that belongs with this one to be read too, now or once it exists.
    /// No part of the path may come from a record unless it has passed [`is_plain_name`].
    pub fn follow(&mut self, path: PathBuf) {
        self.related.push(path);
    }

    /// Says that a reader has looked into another file, so that no cache outlives what it saw.
    pub fn consulted(&mut self, path: PathBuf, text: Option<&str>) {
        self.reading.consulted.push((path, text.map(|text| hash(text.as_bytes()))));
    }

    /// Text of any origin. A slice of the record being read stays where it is; anything else goes
    /// to the spool.
    pub fn text(&mut self, field: Field, text: &str) -> Content {
        if text.len() <= PREVIEW {
            return Content::inline(field, text);
        }
        self.stored(field, text, Encoding::Text, text)
    }

    /// A JSON string as its text, or any other value as JSON.
    pub fn json(&mut self, field: Field, value: Raw<'_>) -> Option<Content> {
        let json = value.json()?;
        if !json.starts_with('"') {
            return Some(self.text(field, json));
        }
        if json.len() <= PREVIEW + 2 {
            return Some(Content::inline(field, &value.str()?));
        }
        let start = json::decode_string_start(json, PREVIEW).unwrap_or_default();
        Some(self.stored(field, json, Encoding::Json, &start).with_cut_preview())
    }

    /// Text whose row shows `headline` and not its first words.
    pub fn text_headed(&mut self, field: Field, text: &str, headline: &str) -> Content {
        if text == headline {
            return self.text(field, text);
        }
        self.stored(field, text, Encoding::Text, headline)
    }

    /// Like [`Sink::json`], for a row that shows `headline` and not the value's first words.
    pub fn json_headed(&mut self, field: Field, value: Raw<'_>, headline: &str) -> Option<Content> {
        Some(self.stored(field, value.json()?, Encoding::Json, headline))
    }

    /// A whole file that holds a record's text. It is read only when someone looks at it.
    pub fn side_file(&mut self, field: Field, path: &Path, start: &str) -> Content {
        let body = Location {
            source: self.bodies.add_file(path),
            offset: 0,
            len: 0,
            encoding: Encoding::SideFile,
            check: 0,
        };
        self.reading.side_files.push(path.to_owned());
        let start = preview(start);
        Content::stored(field, start, Some(body), hash(start.as_bytes())).with_cut_preview()
    }

    fn stored(&mut self, field: Field, text: &str, encoding: Encoding, headline: &str) -> Content {
        let hash = hash(text.as_bytes());
        let bodies = self.bodies;
        let position = self.position_of(text.as_bytes()).or_else(|| bodies.keep_text(text, hash));
        let body = position.map(|position| located(position, text.len(), hash, encoding));
        let mut content =
            Content::stored(field, preview(headline), body, hash).of_size(Some(text.len() as u64));
        if headline.trim().len() > PREVIEW {
            content = content.with_cut_preview();
        }
        if body.is_none() && bodies.keeps_texts() { content.cut(&NOT_KEPT) } else { content }
    }

    /// Counts a record that cannot be read.
    pub fn damaged(&mut self, reason: impl Into<String>) {
        self.skip(reason.into(), true);
    }

    /// Counts a sound record of a type that the reader does not know.
    pub fn unknown(&mut self, what: &str, name: &str) {
        self.skip(format!("unknown {what} `{}`", &name[..name.floor_char_boundary(60)]), false);
    }

    /// Counts something that is sound, but is not read.
    pub fn pass_over(&mut self, reason: impl Into<String>) {
        self.skip(reason.into(), false);
    }

    pub(crate) fn skip(&mut self, reason: String, damaged: bool) {
        if self.offset.is_some_and(|offset| offset < self.counted_until) {
            return;
        }
        let skipped = &mut self.reading.skipped;
        // Reasons for damage are our own words, and must never hide among the others.
        let has_room = damaged
            || skipped.len() < MOST_REASONS
            || skipped.iter().any(|known| known.reason == reason);
        let reason = if has_room { reason } else { "unknown records of other kinds".into() };
        match skipped.iter_mut().find(|known| known.reason == reason) {
            Some(known) => known.records.count += 1,
            None => skipped.push(Skip {
                source: self.source.to_owned(),
                reason,
                records: Skipped { count: 1, first_at: self.offset, damaged },
            }),
        }
    }

    /// Runs a reader's code as [`guard`] does, and reports a panic.
    pub(crate) fn guard<T>(
        &mut self,
        loss: Loss,
        read: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, Panicked> {
        let window = self.window.clone();
        let result = guard(|| read(self));
        if result.is_err() {
            // The panic may have come from inside `within`, whose buffer is gone.
            self.window = window;
            self.record = None;
            self.report_panic(loss);
        }
        result
    }

    pub(crate) fn report_panic(&mut self, loss: Loss) {
        let reason = match loss {
            Loss::Record => "a reader failed, so a record is not read",
            Loss::Source => "its reader failed, so the rest is not read",
        };
        log::error!("{}: {reason}", self.source);
        self.damaged(reason);
        self.notice(format!("{}: {reason}. This is a bug in spanwatch.", self.source));
    }

    pub fn notice(&mut self, text: String) {
        self.reading.notices.push(text);
    }

    /// The offset of the record being read. Later records have higher ones.
    pub fn offset(&self) -> u64 {
        self.offset.unwrap_or(0)
    }

    pub(crate) fn bodies(&self) -> &'a Bodies {
        self.bodies
    }

    /// False if all that is observed of this session will be thrown away.
    pub(crate) fn wants(&self, session: Key) -> bool {
        self.wanted.is_none_or(|wanted| wanted.binary_search(&session).is_ok())
    }

    /// The session of each observation so far.
    pub(crate) fn addresses(&self) -> impl ExactSizeIterator<Item = Key> {
        self.reading.batch.iter().map(|(session, _)| *session)
    }

    /// The latest time in the facts so far.
    pub(crate) fn latest_time(&self) -> Option<Time> {
        let mut latest = None;
        for (_, observation) in &self.reading.batch {
            if let Observation::Fact(fact) | Observation::Stray { fact, .. } = observation {
                latest = latest.max(fact.start()).max(fact.end());
            }
        }
        latest
    }

    /// For input that turns out to have changed while it was read.
    pub(crate) fn take_back_all(&mut self) {
        self.reading.batch.clear();
        self.reading.skipped.clear();
        self.reading.notices.clear();
        self.introduced.clear();
        self.is_history = false;
    }

    /// A reader keeps its place in a session that has added to this, or it would count twice.
    pub fn skipped_so_far(&self) -> u64 {
        self.reading.skipped.iter().map(|skip| skip.records.count).sum()
    }

    pub(crate) fn damaged_so_far(&self) -> u64 {
        let skipped = self.reading.skipped.iter().map(|skip| &skip.records);
        skipped.filter(|records| records.damaged).map(|records| records.count).sum()
    }

    /// Runs `read` with the knowledge that `buffer` lies at `position`, so that its slices need not
    /// be copied.
    pub(crate) fn within<T>(
        &mut self,
        buffer: &[u8],
        position: Option<Position>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let address = buffer.as_ptr().addr();
        let window =
            position.map(|start| Window { addresses: address..address + buffer.len(), start });
        let outer = std::mem::replace(&mut self.window, window);
        let result = read(self);
        self.window = outer;
        self.record = None;
        result
    }

    /// None unless `slice` is a part of the buffer being read. A copy of it is not.
    pub(crate) fn position_of(&self, slice: &[u8]) -> Option<Position> {
        let window = self.window.as_ref()?;
        let offset = slice.as_ptr().addr().checked_sub(window.addresses.start)?;
        if offset + slice.len() > window.addresses.len() {
            return None;
        }
        Some(window.start.after(offset))
    }

    /// Makes a slice of the buffer the raw record of the facts that follow.
    pub(crate) fn begin_record(&mut self, record: &[u8], encoding: Encoding) {
        let position = self.position_of(record);
        self.record = position.map(|at| located(at, record.len(), hash(record), encoding));
    }

    /// Runs `read` with a record that no file holds as text, such as a database's row. It goes to
    /// the spool.
    pub fn with_record<T>(&mut self, json: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let position = self.bodies.keep_text(json, hash(json.as_bytes()));
        self.within(json.as_bytes(), position, |out| {
            out.begin_record(json.as_bytes(), Encoding::Json);
            read(out)
        })
    }

    /// Names the file that could give these observations again.
    pub(crate) fn set_file(&mut self, path: Arc<Path>) {
        self.reading.file = Some(path);
    }

    /// Stores bytes that no file holds, and returns where they lie.
    pub(crate) fn keep(
        &mut self,
        payload: Payload,
        bytes: &[u8],
        readers: Option<&dyn ReaderState>,
    ) -> io::Result<Option<Position>> {
        let stored = self.bodies.keep(payload, self.arrived, bytes, readers)?;
        if let Some(segment) = stored.segment {
            self.set_file(segment);
        }
        Ok(stored.position)
    }

    pub(crate) fn count_relayed(&mut self, request: Received) {
        self.reading.relayed.push(request);
    }

    pub(crate) fn set_offset(&mut self, offset: u64) {
        self.offset = Some(offset);
    }

    /// What was collected.
    pub(crate) fn into_reading(mut self, age: Age) -> Reading {
        self.reading.end_dead_commands(age);
        if age == Age::Live {
            self.reading.arrived = Some(self.arrived);
        }
        self.reading.notices.extend(self.bodies.take_notices());
        self.reading
    }

    /// The paths that readers have asked for.
    pub(super) fn take_related(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.related)
    }
}

fn located(position: Position, len: usize, hash: u64, encoding: Encoding) -> Location {
    let Position { source, offset } = position;
    Location { source, offset, len: len as u32, encoding, check: hash as u32 }
}

fn preview(text: &str) -> &str {
    let text = text.trim_start();
    &text[..text.floor_char_boundary(PREVIEW)]
}

/// Whether an id from a record can be part of a file name without leading out of its folder.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    !name.is_empty() && !name.starts_with('.') && name.bytes().all(is_plain)
}
