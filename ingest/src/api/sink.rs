//! What a reader writes to: it collects facts, turns text into references to the disk, and counts
//! what is skipped.

use std::path::{Path, PathBuf};

use spanwatch_model::{
    About, Content, Encoding, Fact, Field, Key, Location, Observation, Presence, Report, Skipped,
    Time, hash,
};

use crate::api::tools::Tools;
use crate::api::{Delivery, Inlet, Reading, Registry};
use crate::storage::bodies::Position;
use crate::wire::json;
use crate::wire::json::Raw;

/// Enough for a row of the tree. Text up to this long is not stored anywhere else.
const PREVIEW: usize = 88;
/// Reasons can quote the input, which must not be able to grow the list without end.
const MOST_REASONS: usize = 40;

pub struct Sink<'a> {
    inlet: &'a Inlet,
    source: &'a str,
    delivery: Reading,
    /// When the bytes being read arrived, as far as that is known.
    pub arrived: Time,
    /// The buffer being read: its addresses, and where it lies on disk.
    window: Option<(std::ops::Range<usize>, Position)>,
    record: Option<Location>,
    /// The offset of the record being read within its input.
    offset: Option<u64>,
    introduced: Vec<Key>,
    related: Vec<PathBuf>,
}

impl<'a> Sink<'a> {
    pub(crate) fn new(inlet: &'a Inlet, source: &'a str, arrived: Time) -> Sink<'a> {
        let (delivery, introduced, related) = Default::default();
        Sink {
            inlet,
            source,
            delivery,
            arrived,
            window: None,
            record: None,
            offset: None,
            introduced,
            related,
        }
    }

    pub fn registry(&self) -> &'static Registry {
        self.inlet.registry
    }

    pub fn tools(&self) -> Tools {
        self.inlet.registry.tools()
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
        self.introduced.extend(is_new.then_some(key));
        is_new
    }

    pub fn report(&mut self, session: Key, report: Report) {
        self.observe(session, Observation::Report(Box::new(report)));
    }

    pub fn presence(&mut self, session: Key, presence: Presence) {
        self.observe(session, Observation::Presence(presence));
    }

    pub fn observe(&mut self, session: Key, observation: Observation) {
        self.delivery.batch.push((session, observation));
    }

    /// Asks for a file or folder that belongs with this one to be read too, now or once it exists.
    /// No part of the path may come from a record unless it has passed [`is_plain_name`].
    pub fn follow(&mut self, path: PathBuf) {
        self.related.push(path);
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
        Some(self.stored(field, json, Encoding::Json, &start))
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
            source: self.inlet.bodies.add_file(path),
            offset: 0,
            len: 0,
            encoding: Encoding::SideFile,
        };
        let start = preview(start);
        Content::stored(field, start, Some(body), hash(start.as_bytes()))
    }

    fn stored(&mut self, field: Field, text: &str, encoding: Encoding, headline: &str) -> Content {
        let hash = hash(text.as_bytes());
        let position = self
            .position_of(text.as_bytes())
            .or_else(|| self.inlet.bodies.keep_text(text, hash, self.arrived));
        let body = position.map(|position| located(position, text.len(), encoding));
        Content::stored(field, preview(headline), body, hash).of_size(Some(text.len() as u64))
    }

    /// Counts a record that cannot be read.
    pub fn damaged(&mut self, reason: impl Into<String>) {
        self.skip(reason.into(), true);
    }

    /// Counts a sound record of a type that the reader does not know.
    pub fn unknown(&mut self, what: &str, name: &str) {
        self.skip(format!("unknown {what} `{}`", &name[..name.floor_char_boundary(60)]), false);
    }

    pub(crate) fn skip(&mut self, reason: String, damaged: bool) {
        let skipped = &mut self.delivery.skipped;
        let reason =
            if skipped.len() < MOST_REASONS { reason } else { "records of other kinds".into() };
        match skipped.iter_mut().find(|(_, known, _)| *known == reason) {
            Some((_, _, known)) => known.count += 1,
            None => skipped.push((
                self.source.to_owned(),
                reason,
                Skipped { count: 1, first_at: self.offset, damaged },
            )),
        }
    }

    pub fn notice(&mut self, text: String) {
        self.delivery.notices.push(text);
    }

    /// The offset of the record being read. Later records have higher ones.
    pub fn offset(&self) -> u64 {
        self.offset.unwrap_or(0)
    }

    pub(crate) fn inlet(&self) -> &'a Inlet {
        self.inlet
    }

    /// The session of each observation so far.
    pub(crate) fn addresses(&self) -> impl ExactSizeIterator<Item = Key> {
        self.delivery.batch.iter().map(|(session, _)| *session)
    }

    pub(crate) fn damaged_so_far(&self) -> u64 {
        self.delivery
            .skipped
            .iter()
            .filter(|(.., skipped)| skipped.damaged)
            .map(|(.., skipped)| skipped.count)
            .sum()
    }

    /// Runs `read` with the knowledge that `buffer` lies at `position`, so that its slices need not
    /// be copied.
    pub(crate) fn within<T>(
        &mut self,
        buffer: &[u8],
        position: Option<Position>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let start = buffer.as_ptr().addr();
        let outer = std::mem::replace(
            &mut self.window,
            position.map(|position| (start..start + buffer.len(), position)),
        );
        let result = read(self);
        (self.window, self.record) = (outer, None);
        result
    }

    pub(crate) fn position_of(&self, slice: &[u8]) -> Option<Position> {
        let (addresses, position) = self.window.as_ref()?;
        let inside = slice
            .as_ptr()
            .addr()
            .checked_sub(addresses.start)
            .filter(|at| at + slice.len() <= addresses.len())?;
        Some(Position { offset: position.offset + inside as u64, ..*position })
    }

    /// Makes a slice of the buffer the raw record of the facts that follow.
    pub(crate) fn begin_record(&mut self, record: &[u8], encoding: Encoding) {
        self.record =
            self.position_of(record).map(|position| located(position, record.len(), encoding));
    }

    /// Runs `read` with a record that no file holds as text, such as a database's row. It goes to
    /// the spool.
    pub fn with_record<T>(&mut self, json: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let position = self.inlet.bodies.keep_text(json, hash(json.as_bytes()), self.arrived);
        self.within(json.as_bytes(), position, |out| {
            out.begin_record(json.as_bytes(), Encoding::Json);
            read(out)
        })
    }

    pub(crate) fn set_file(&mut self, path: &Path) {
        self.delivery.file = Some(path.into());
    }

    pub(crate) fn set_offset(&mut self, offset: u64) {
        self.offset = Some(offset);
    }

    /// Returns what was collected, and the paths that readers asked for.
    pub(crate) fn finish(mut self, live: bool) -> (Reading, Vec<PathBuf>) {
        self.delivery.arrived = live.then_some(self.arrived);
        self.delivery.notices.extend(self.inlet.bodies.take_notices());
        (self.delivery, self.related)
    }

    pub(crate) fn deliver(self, live: bool) -> Vec<PathBuf> {
        let inlet = self.inlet;
        let (delivery, related) = self.finish(live);
        if !(delivery.batch.is_empty()
            && delivery.skipped.is_empty()
            && delivery.notices.is_empty())
        {
            (inlet.deliver)(Delivery::Reading(delivery));
        }
        related
    }
}

fn located(position: Position, len: usize, encoding: Encoding) -> Location {
    Location { source: position.source, offset: position.offset, len: len as u32, encoding }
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
