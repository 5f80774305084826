//! Replaces a file of the user's in one step.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use spanwatch_ingest::api::wiring::{BOM, Rewrite, SettingsFile};
use spanwatch_report::text::shorten_path;

const MOST_LINKS: usize = 40;

/// It fails if somebody else has changed the file since it was read.
pub fn write(rewrite: &Rewrite) -> Result<()> {
    let file = &rewrite.file;
    if SettingsFile::read_unparsed(&file.path)?.text != file.text {
        bail!("{} has changed meanwhile, so it was left alone. Try again.", file.name());
    }
    let written = if rewrite.removes_file {
        link_target(&file.path).and_then(fs::remove_file)
    } else {
        let bom = if file.has_bom { BOM } else { "" };
        write_atomically(&file.path, &format!("{bom}{}", rewrite.text))
    };
    written.with_context(|| format!("cannot write {}", file.name()))
}

/// A path with the home folder as `~`.
pub fn shown(path: &Path) -> String {
    let home = std::env::home_dir();
    let home = home.as_deref().and_then(Path::to_str).map(|home| home.trim_end_matches('/'));
    shorten_path(&path.to_string_lossy(), home)
}

/// Keeps the file's mode and owner, and a link to it stays a link. A new file is for this user
/// only.
pub fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    let path = link_target(path)?;
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = path.metadata() {
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        // Only root can give a file away, and only root needs to.
        std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid())).ok();
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}

/// How many folders would have to be made for a file at this path.
pub fn missing_folders(path: &Path) -> usize {
    path.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err()).count()
}

/// Removes up to `count` of the folders above a path, as far as they are empty.
pub fn remove_empty_folders(path: &Path, count: usize) {
    for folder in path.ancestors().skip(1).take(count) {
        if fs::remove_dir(folder).is_err() {
            return;
        }
    }
}

/// Unlike `canonicalize`, this follows a link to a file that is not there yet.
fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match path.read_link() {
            Ok(target) => path = path.parent().unwrap_or(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("its links form a loop"))
}
