//! What a command has printed so far, for agents that keep that in a file while it runs.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use rustix::fs::OFlags;
use spanwatch_model::Time;

use crate::storage::bodies::open_regular;

/// Only so much of the end is read, however large the file.
const TAIL_BYTES: u64 = 16 << 10;

/// Its texts come from records, so none may become part of a path unchecked.
pub struct RunningCommand<'a> {
    pub session: &'a str,
    pub cwd: &'a str,
    /// A background shell's id. A command that has none is the only such one in its session.
    pub id: Option<&'a str>,
    /// The ids of the session's background shells.
    pub background_ids: &'a [&'a str],
    pub started: Time,
}

/// The last lines of a file that is not a link.
pub(super) fn tail(path: &Path) -> io::Result<String> {
    let mut file = open_regular(path, OFlags::NOFOLLOW)?;
    let skipped = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match text.split_once('\n') {
        Some((_, whole_lines)) if skipped > 0 && !whole_lines.is_empty() => whole_lines.to_owned(),
        _ => text.into_owned(),
    })
}
