//! Which sessions one file speaks of, and what may tie them to others.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spanwatch_ingest::api::Reading;
use spanwatch_ingest::transport::files::{FileRead, Version, read_document};
use spanwatch_model::{Channel, Fact, Field, Key, Observation, Ranked, Skipped, Tie, hash};

pub(super) struct IndexedFile {
    pub path: Arc<Path>,
    pub version: Version,
    /// Whether the file, for as long as it has this version, reads the same each time.
    pub is_reliable: bool,
    /// Whether it is a segment of the journal that is still being written.
    pub is_growing: bool,
    pub index: Index,
}

/// It depends on nothing but the file, and those in `consulted`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index {
    pub parts: Vec<Part>,
    /// Those that it gives without saying anything else. One file can name all of an agent's
    /// sessions, and its next line must not outdate them all.
    pub titles: Vec<(Key, Ranked)>,
    pub related: Vec<PathBuf>,
    pub side_files: Vec<PathBuf>,
    /// See [`Reading::consulted`].
    pub consulted: Vec<(PathBuf, Option<u64>)>,
    /// Each with its source and reason.
    pub skipped: Vec<(String, String, Skipped)>,
    pub is_recognised: bool,
    /// Whether every text stands in the file in one piece, at most escaped as JSON.
    pub is_verbatim: bool,
}

/// What a file observes of one address.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub address: Key,
    pub observations: u64,
    pub may_converse: bool,
    /// For a trace of which the file has only strays, where those wait.
    pub process: Option<Key>,
    pub shares: Vec<Key>,
    pub offers: Vec<Key>,
    pub wants: Vec<Key>,
    /// Each mark with its library.
    pub twins: Vec<(Key, Key)>,
}

#[derive(Default)]
pub(super) struct Indexer {
    index: Index,
    /// By address, the index of its part.
    positions: FxHashMap<Key, usize>,
    has_text: bool,
    has_streamed_text: bool,
}

impl Index {
    /// Whether the files that were consulted for it still say the same.
    pub fn is_current(&self) -> bool {
        self.consulted
            .iter()
            .all(|(path, seen)| read_document(path).ok().map(|text| hash(text.as_bytes())) == *seen)
    }
}

impl Indexer {
    /// Takes the skipped records and the side files out of `reading`.
    pub fn note(&mut self, reading: &mut Reading) {
        for (address, observation) in &reading.batch {
            self.observe(*address, observation);
        }
        self.index.side_files.append(&mut reading.side_files);
        self.index.consulted.append(&mut reading.consulted);
        for skip in reading.skipped.drain(..) {
            self.index.skipped.push((skip.source, skip.reason, skip.records));
        }
    }

    pub fn finish(mut self, read: FileRead) -> Index {
        for part in &mut self.index.parts {
            for keys in [&mut part.shares, &mut part.offers, &mut part.wants] {
                keys.sort_unstable();
                keys.dedup();
                keys.shrink_to_fit();
            }
        }
        Index {
            related: read.related.into_iter().collect(),
            is_recognised: read.is_recognised,
            is_verbatim: !self.has_text || (read.is_plain && !self.has_streamed_text),
            ..self.index
        }
    }

    fn observe(&mut self, address: Key, observation: &Observation) {
        if let Some(title) = observation.only_title() {
            return self.index.titles.push((address, title.clone()));
        }
        let is_stray = matches!(observation, Observation::Stray { .. });
        if is_stray {
            self.part(address);
        }
        if let Observation::Fact(fact) | Observation::Stray { fact, .. } = observation {
            self.has_text = self.has_text || has_text(fact);
            self.has_streamed_text |= fact.channel() == Channel::Stream;
        }

        let part = self.part(observation.home(address));
        if !is_stray {
            part.process = None;
        } else if part.observations == 0 {
            part.process = Some(address);
        }
        part.observations += 1;
        part.may_converse |= observation.may_converse();
        match observation.tie() {
            Some(Tie::Shares(key)) => part.shares.push(key),
            Some(Tie::Offers(mark)) => part.offers.push(mark),
            Some(Tie::Wants(mark)) => part.wants.push(mark),
            Some(Tie::Twin { mark, library }) => part.twins.push((mark, library)),
            None => {}
        }
    }

    fn part(&mut self, address: Key) -> &mut Part {
        let parts = &mut self.index.parts;
        let position = *self.positions.entry(address).or_insert(parts.len());
        if position == parts.len() {
            parts.push(Part {
                address,
                observations: 0,
                may_converse: false,
                process: None,
                shares: Vec::new(),
                offers: Vec::new(),
                wants: Vec::new(),
                twins: Vec::new(),
            });
        }
        &mut parts[position]
    }
}

/// A file with none, such as a subagent's metadata, is no reason to search a whole session.
fn has_text(fact: &Fact) -> bool {
    Field::ALL.into_iter().any(|field| !fact.pieces(field).is_empty())
}
