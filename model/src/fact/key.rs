//! Identities: what a fact is, and what it refers to.

use std::fmt;

use serde::{Deserialize, Serialize};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A role and a producer's id, hashed. One id in two roles names two things: Claude Code's tool,
/// wait and execution spans share a `tool_use_id` and are three nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(u64);

/// Keys sort by role, and a node goes under the first parent that exists, so the nearest kind of
/// parent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Request,
    Tool,
    Agent,
    Span,
    Turn,
    Trace,
    Wait,
    Execution,
    /// A line or log record that has no better name.
    Record,
    Session,
    /// Nothing has such a key. Requests that name the same one as a parent may be one request.
    Likeness,
}

const ID_BITS: u32 = 60;

impl Key {
    pub(crate) const MIN: Key = Key(0);
    pub(crate) const MAX: Key = Key(u64::MAX);

    pub fn new(role: Role, id: impl AsRef<[u8]>) -> Key {
        Key::from_hash(role, hash(id.as_ref()))
    }

    /// A key for an id that is unique only together with this one, such as a span id within its
    /// trace.
    pub fn and(self, part: impl AsRef<[u8]>) -> Key {
        let role = self.0 >> ID_BITS << ID_BITS;
        Key(role | xxh3_64_with_seed(part.as_ref(), self.0) >> (64 - ID_BITS))
    }

    /// The same id in another role.
    pub fn as_role(self, role: Role) -> Key {
        Key::from_hash(role, self.0 << (64 - ID_BITS))
    }

    pub fn is(self, role: Role) -> bool {
        self.0 >> ID_BITS == role as u64
    }

    /// For a table or a hash.
    pub fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn same_role(self, other: Key) -> bool {
        self.0 >> ID_BITS == other.0 >> ID_BITS
    }

    fn from_hash(role: Role, hash: u64) -> Key {
        Key((role as u64) << ID_BITS | hash >> (64 - ID_BITS))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// The hash behind keys and bodies. It is the same in every run and on every platform.
pub fn hash(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}
