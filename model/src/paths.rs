//! Paths as text, since a session's files may be on another machine.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..`, and follows no link.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}
