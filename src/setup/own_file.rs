//! Writing and removing a file that is all ours. Any other file at its path is left alone.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use spanwatch_ingest::api::wiring::{Occupant, OwnFile, Rewrite, SettingsFile};

use super::file::{missing_folders, remove_empty_folders};

/// The removal of a file of ours. It is empty if there is none.
pub struct Removal {
    pub rewrite: Rewrite,
    /// How many of the folders above the file were made for it.
    pub folders_made: usize,
    /// Why a file stays.
    pub kept: Option<String>,
}

/// The user is shown every line, since the agent will run them.
pub fn writing(wanted: &OwnFile) -> Result<Rewrite> {
    let mut rewrite = Rewrite::new(SettingsFile::read_unparsed(&wanted.path)?);
    let folders_made = match Occupant::of(&rewrite.file) {
        Occupant::Nothing => missing_folders(&wanted.path),
        Occupant::Ours(earlier) if earlier.text == wanted.text => return Ok(rewrite),
        Occupant::Ours(earlier) => {
            rewrite.removed.push("the whole file, as an earlier `setup` wrote it".into());
            earlier.folders_made
        }
        Occupant::Foreign => bail!(
            "{} is not as `spanwatch setup` writes it, so nothing was changed.\n  \
             Move it away, and try again.",
            rewrite.file.name()
        ),
    };
    rewrite.text = wanted.sealed(folders_made).context("the file has no place for its seal")?;
    rewrite.added = rewrite.text.lines().map(str::to_owned).collect();
    Ok(rewrite)
}

pub fn removal(path: &Path) -> Result<Removal> {
    let rewrite = Rewrite::new(SettingsFile::read_unparsed(path)?);
    let mut removal = Removal { rewrite, folders_made: 0, kept: None };
    match Occupant::of(&removal.rewrite.file) {
        Occupant::Nothing => {}
        Occupant::Ours(found) => {
            removal.rewrite.removes_file = true;
            removal.rewrite.removed.push("the whole file".into());
            removal.folders_made = found.folders_made;
        }
        Occupant::Foreign => {
            let name = removal.rewrite.file.name();
            removal.kept =
                Some(format!("Keeping {name}, which is not as `spanwatch setup` wrote it."));
        }
    }
    Ok(removal)
}

/// Once the file is gone: removes a link that led to it, which the agent would fail to load, and
/// the folders that were made for it, as far as they are empty.
pub fn tidy_up(path: &Path, folders_made: usize) {
    if path.is_symlink()
        && let Err(error) = fs::remove_file(path)
    {
        log::warn!("cannot remove the link {}: {error}", path.display());
    }
    remove_empty_folders(path, folders_made);
}
