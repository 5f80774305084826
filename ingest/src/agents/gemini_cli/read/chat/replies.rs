//! Which reply has asked for a call. Gemini CLI writes calls into the latest message that has one of
//! their ids. So a call with a reused id takes the place of an earlier reply's, and its own reply
//! lists nothing.

use rustc_hash::FxHashMap;
use spanwatch_model::{Key, Time};

#[derive(Clone, Copy)]
pub struct Reply {
    pub record: Key,
    pub request: Option<Key>,
    pub at: Option<Time>,
}

#[derive(Default)]
pub struct Replies {
    latest: Option<Reply>,
    /// By its place in a message's list.
    listed: FxHashMap<Key, Listed>,
}

struct Listed {
    asker: Reply,
    has_ended: bool,
}

/// A call in a message's list, as it is written now.
pub struct Entry {
    pub place: Key,
    pub written: Option<Time>,
    pub has_ended: bool,
}

impl Replies {
    pub fn note(&mut self, reply: Reply) {
        if self.latest.is_none_or(|latest| latest.at <= reply.at) {
            self.latest = Some(reply);
        }
    }

    pub fn asker(&mut self, entry: &Entry, listed_in: Reply) -> Reply {
        let asker = match self.listed.get(&entry.place) {
            Some(known) if !known.has_ended || entry.has_ended => known.asker,
            // It is a new call: the latest reply's, if that came before it.
            _ => self.latest.filter(|latest| latest.at <= entry.written).unwrap_or(listed_in),
        };
        self.listed.insert(entry.place, Listed { asker, has_ended: entry.has_ended });
        asker
    }
}
