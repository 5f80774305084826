//! Keys for calls whose ids can repeat, for a reader that gets its records in order. Some model
//! servers start their ids again in every reply, and some gateways send one call twice.
//!
//! The first call with an id has the id's key, which is what other channels know it by. Each later
//! one has a key that its reader makes from the record that asks for it. That key is the same
//! wherever the reader began and however often the record comes, which a count would not be.
//!
//! Records that come in no order use [`spanwatch_model::Fact::sighting`].

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;
use rustix::fs::OFlags;
use spanwatch_model::{Key, Role};

use crate::api::Origin;
use crate::storage::bodies::open_regular;

/// Of more calls than this that wait for a result, the oldest are found only as their id's latest.
const MOST_OPEN: usize = 64;

/// The calls of one session.
#[derive(Clone, Default)]
pub struct CallIds {
    unseen: Unseen,
    /// By id, the own key of the call that has the id's key.
    first: FxHashMap<Key, Key>,
    /// By id, the latest call, where that does not have the id's key.
    latest: FxHashMap<Key, Key>,
    /// Oldest first.
    open: VecDeque<Open>,
}

/// The calls of the session that a reader does not get to see. One of them may have an id's key.
#[derive(Clone, Default)]
pub enum Unseen {
    #[default]
    Nothing,
    /// The reader began in the middle of its file, after this many bytes.
    StartOfFile { path: PathBuf, len: u64 },
    /// The reader has a subagent, whose counter starts again beside its parent's.
    Parent,
    /// The reader hears only what happens while it listens, and cannot look back.
    Past,
    /// Any id may be taken, and no other channel needs a call to have its id's key.
    Anything,
}

#[derive(Clone)]
struct Open {
    id: Key,
    reply: Key,
    call: Key,
}

impl CallIds {
    pub fn new(unseen: Unseen) -> CallIds {
        CallIds { unseen, ..CallIds::default() }
    }

    /// The key of a call that `reply` asks for. `own` must name this call and no other.
    pub fn begin(&mut self, id: &str, own: Key, reply: Key) -> Key {
        let (id_key, own) = (key_of(id), own.as_role(Role::Tool));
        let call = if self.is_free(id) {
            self.first.insert(id_key, own);
            id_key
        } else if self.first.get(&id_key) == Some(&own) {
            // The first call's record has come again.
            self.latest.remove(&id_key);
            id_key
        } else {
            self.latest.insert(id_key, own);
            own
        };
        if self.open.iter().all(|open| open.call != call) {
            if self.open.len() == MOST_OPEN {
                self.open.pop_front();
            }
            self.open.push_back(Open { id: id_key, reply, call });
        }
        call
    }

    /// The call that a result with this id ends.
    pub fn end(&mut self, id: &str) -> Key {
        match self.next_to_end(key_of(id)).and_then(|position| self.open.remove(position)) {
            Some(open) => open.call,
            None => self.latest(id),
        }
    }

    /// The call that the next result with this id will end, if it has been asked for.
    pub fn running(&self, id: &str) -> Option<Key> {
        Some(self.open[self.next_to_end(key_of(id))?].call)
    }

    /// The id's own key if no call has had it yet.
    pub fn latest(&self, id: &str) -> Key {
        let id = key_of(id);
        self.latest.get(&id).copied().unwrap_or(id)
    }

    /// Whether the next call with this id will have the id's key.
    pub fn is_free(&self, id: &str) -> bool {
        let key = key_of(id);
        !self.first.contains_key(&key) && !self.latest.contains_key(&key) && !self.unseen.has(id)
    }

    /// A subagent's calls end before the call that started it, so the latest reply comes first.
    /// The calls of one reply end in their order.
    fn next_to_end(&self, id: Key) -> Option<usize> {
        let reply = self.open.iter().rfind(|open| open.id == id)?.reply;
        self.open.iter().position(|open| open.id == id && open.reply == reply)
    }
}

impl Unseen {
    /// For a reader whose first record is at this offset.
    pub fn before(offset: u64, origin: &Origin) -> Unseen {
        match &origin.path {
            Some(path) if offset > 0 => Unseen::StartOfFile { path: path.clone(), len: offset },
            _ => Unseen::Nothing,
        }
    }

    fn has(&self, id: &str) -> bool {
        match self {
            Unseen::Nothing => false,
            // Only counters are looked for, so a file with random ids is never read twice.
            Unseen::StartOfFile { path, len } => {
                is_counter(id)
                    && start_mentions(path, *len, id).unwrap_or_else(|error| {
                        log::debug!("cannot look for a call id in {}: {error}", path.display());
                        false
                    })
            }
            Unseen::Parent | Unseen::Past => is_counter(id),
            Unseen::Anything => true,
        }
    }
}

/// Whether an id is only a word and a small number, as `call_0` and `functions.read:12` are. A
/// number after a slash counts the calls that another call makes, and never starts again.
pub fn is_counter(id: &str) -> bool {
    let word = id.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = id.len() - word.len();
    (1..=2).contains(&digits)
        && !word.ends_with(|c: char| c.is_alphabetic() || c == '/')
        && !word.contains(|c: char| c.is_ascii_digit())
}

fn start_mentions(path: &Path, len: u64, id: &str) -> io::Result<bool> {
    let quoted = format!("\"{id}\"");
    let finder = Finder::new(&quoted);
    let mut start = BufReader::new(open_regular(path, OFlags::empty())?.take(len));
    let mut line = Vec::new();
    while start.read_until(b'\n', &mut line)? > 0 {
        if finder.find(&line).is_some() {
            return Ok(true);
        }
        line.clear();
    }
    Ok(false)
}

fn key_of(id: &str) -> Key {
    Key::new(Role::Tool, id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_and_a_small_number_is_a_counter() {
        for id in ["call_0", "functions.read:12", "7"] {
            assert!(is_counter(id), "{id}");
        }
        for id in ["", "call", "call_pQxTrWzKmN7", "call_1750000000_0", "call_123", "call_pQxT/1"] {
            assert!(!is_counter(id), "{id}");
        }
    }

    #[test]
    fn an_id_that_is_used_once_keeps_its_key_however_often_it_is_read() {
        let mut ids = CallIds::default();
        let line = Key::new(Role::Record, "line");
        for _ in 0..2 {
            assert_eq!(ids.begin("call_0", line, line), key_of("call_0"));
            assert_eq!(ids.end("call_0"), key_of("call_0"));
        }
    }
}
