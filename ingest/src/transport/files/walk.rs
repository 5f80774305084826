//! The one way to look through a folder.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

/// Every file and folder under `root`, hidden ones too. Links are followed; a loop is an error like
/// any other. Whatever `claim` takes is left out, with all that is under it.
pub fn walk(
    root: &Path,
    mut claim: impl FnMut(&Path) -> bool,
) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let is_wanted = move |entry: &DirEntry| {
        let is_ignored = entry.file_name() == ".git" || entry.file_name() == "node_modules";
        (entry.depth() == 0 || !is_ignored) && !claim(entry.path())
    };
    WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_wanted)
}
