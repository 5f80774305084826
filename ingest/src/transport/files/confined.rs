//! Reading inside one folder, whatever paths its files store and wherever its links point.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use serde::de::IgnoredAny;

use super::skipped::count_damaged;
use crate::api::Inlet;
use crate::storage::bodies::open_regular;
use crate::transport::decoder::LONGEST_RECORD;
use crate::wire::json::{Object, Raw};

pub struct Confined {
    /// Canonical.
    pub root: PathBuf,
    /// Folders are listed again and again, and each fault should be counted once.
    reported: RefCell<BTreeSet<PathBuf>>,
}

/// A file's text.
#[derive(Default)]
pub struct Saved {
    pub text: String,
    /// Where the same bytes lie. None for text from a database, and for text that had to be
    /// repaired.
    pub path: Option<PathBuf>,
}

impl Confined {
    pub fn new(root: PathBuf) -> Confined {
        Confined { root, reported: RefCell::default() }
    }

    /// Where a path really leads, if that is inside.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let real = path.canonicalize()?;
        if real.starts_with(&self.root) {
            Ok(real)
        } else {
            Err(io::Error::other("it leads outside the results folder"))
        }
    }

    /// None for a file that is absent or cannot be read. Only the latter is reported.
    pub fn read(&self, path: &Path, inlet: &Inlet) -> Option<Saved> {
        match self.resolve(path).and_then(read) {
            Ok(saved) => return Some(saved),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.damaged(path, &format!("cannot be read: {error}"), inlet),
        }
        None
    }

    /// [`Confined::read`] for a file that must be one JSON value.
    pub fn json(&self, path: &Path, inlet: &Inlet) -> Option<Saved> {
        let saved = self.read(path, inlet)?;
        if serde_json::from_str::<IgnoredAny>(&saved.text).is_err() {
            self.damaged(path, "not valid JSON", inlet);
            return None;
        }
        Some(saved)
    }

    /// [`Confined::json`] for a file whose absence is a fault.
    pub fn required_json(&self, path: &Path, inlet: &Inlet) -> Option<Saved> {
        let saved = self.json(path, inlet);
        if saved.is_none() {
            self.damaged(path, "the file is missing", inlet);
        }
        saved
    }

    pub fn damaged(&self, path: &Path, reason: &str, inlet: &Inlet) {
        if self.reported.borrow_mut().insert(path.to_owned()) {
            count_damaged(path, reason, inlet);
        }
    }

    /// What a folder holds, in order of name. Empty if it is absent or outside.
    pub fn entries(&self, folder: &Path) -> Vec<PathBuf> {
        let Ok(listed) = self.resolve(folder).and_then(std::fs::read_dir) else {
            return Vec::new();
        };
        let mut entries: Vec<PathBuf> =
            listed.flatten().map(|entry| folder.join(entry.file_name())).collect();
        entries.sort_unstable();
        entries
    }
}

fn read(path: PathBuf) -> io::Result<Saved> {
    let file = open_regular(&path, OFlags::NOFOLLOW)?;
    let len = file.metadata()?.len();
    if len > LONGEST_RECORD as u64 {
        return Err(io::Error::other("it is larger than 256 MiB"));
    }
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes)?;
    Ok(match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => Saved { text, path: Some(path) },
        Ok(text) => text.trim_start_matches('\u{feff}').to_owned().into(),
        Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned().into(),
    })
}

/// The first bytes of a file, for recognising it. Empty if it cannot be read.
pub fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    if let Ok(file) = open_regular(path, OFlags::empty())
        && let Err(error) = file.take(4096).read_to_end(&mut bytes)
    {
        log::debug!("cannot read {}: {error}", path.display());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The last part of a path. Empty if it has none, or that is not UTF-8.
pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Saved {
    pub fn value(&self) -> Raw<'_> {
        Raw::of(&self.text)
    }

    /// Empty unless the text is an object.
    pub fn object(&self) -> Object<'_> {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

impl From<String> for Saved {
    fn from(text: String) -> Saved {
        Saved { text, path: None }
    }
}
