//! What the readers of agents' session files have in common.

use std::io::{BufRead, BufReader, Read};

use rustix::fs::OFlags;
use spanwatch_model::{Dialect, Fact, Key, Kind, Note, Purpose, Role, WaitReason};

use crate::api::Origin;
use crate::storage::bodies::open_regular;

/// No header comes near this.
const LONGEST_HEADER: u64 = 64 << 10;

/// The file's first line, for a reader that began in its middle.
pub fn header(origin: &Origin) -> Option<String> {
    let file = open_regular(origin.path.as_ref()?, OFlags::empty()).ok()?;
    let mut line = String::new();
    BufReader::new(file.take(LONGEST_HEADER)).read_line(&mut line).ok()?;
    Some(line.trim_start_matches('\u{feff}').to_owned())
}

/// `tokens` are the context's size before and after it.
pub fn compaction(dialect: &'static Dialect, key: Key, tokens: Option<(u64, u64)>) -> Fact {
    let tokens = tokens.map(|(before, after)| format!("{before} → {after} tokens"));
    Fact::new(Kind::Other, dialect, key)
        .named("compaction")
        .made_for(Purpose::Compaction)
        .note(Note::Context, tokens)
}

/// The first thing that a person was asked about a call.
pub fn asked_about(call: Key, reason: WaitReason, dialect: &'static Dialect) -> Fact {
    Fact::new(Kind::Wait, dialect, call.as_role(Role::Wait)).under(call).waiting_for(reason).asked()
}

pub fn execution_of(call: Key, dialect: &'static Dialect) -> Fact {
    Fact::new(Kind::Execution, dialect, call.as_role(Role::Execution)).under(call)
}
