//! Reading inside one folder, whatever paths its files store and wherever its links point.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::skipped::count_damaged;
use crate::api::{Delivery, Inlet};
use crate::storage::bodies::open_regular;
use crate::transport::decoder::LONGEST_RECORD;
use crate::wire::json::{self, FromJson, Object, Raw};

const MISSING: &str = "the file is missing";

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
        match self.open(path).and_then(|(file, real)| read(file, real)) {
            Ok(saved) => return Some(saved),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.damaged(path, &format!("cannot be read: {error}"), inlet),
        }
        None
    }

    /// [`Confined::read`] for a file whose absence is a fault.
    pub fn required(&self, path: &Path, inlet: &Inlet) -> Option<Saved> {
        let saved = self.read(path, inlet);
        match saved {
            Some(_) => self.mended(path, inlet),
            None => self.damaged(path, MISSING, inlet),
        }
        saved
    }

    /// [`Confined::read`] for a file that must be one JSON value.
    pub fn json(&self, path: &Path, inlet: &Inlet) -> Option<Saved> {
        let saved = self.read(path, inlet)?;
        self.parse::<Raw<'_>>(&saved, path, inlet)?;
        Some(saved)
    }

    /// [`Confined::json`] for a file whose absence is a fault.
    pub fn required_json(&self, path: &Path, inlet: &Inlet) -> Option<Saved> {
        let saved = self.json(path, inlet);
        if saved.is_none() {
            self.damaged(path, MISSING, inlet);
        }
        saved
    }

    /// Checks and parses in one pass what [`Confined::read`] gave for `path`.
    pub fn parse<'a, T: FromJson<'a>>(
        &self,
        saved: &'a Saved,
        path: &Path,
        inlet: &Inlet,
    ) -> Option<T> {
        let parsed = json::read(&saved.text).ok();
        match parsed {
            Some(_) => self.mended(path, inlet),
            None => self.damaged(path, "not valid JSON", inlet),
        }
        parsed
    }

    /// Whether a file in this folder is damaged, and so may yet be read whole.
    pub fn has_damage_in(&self, folder: &Path) -> bool {
        let reported = self.reported.borrow();
        let from_folder = (Bound::Excluded(folder), Bound::Unbounded);
        reported.range::<Path, _>(from_folder).next().is_some_and(|path| path.starts_with(folder))
    }

    /// Takes back the report on a file that was only half written at the time.
    fn mended(&self, path: &Path, inlet: &Inlet) {
        if self.reported.borrow_mut().remove(path) {
            inlet.send(Delivery::Mended { source: path.display().to_string() });
        }
    }

    /// The file, and where it really is.
    fn open(&self, path: &Path) -> io::Result<(File, PathBuf)> {
        // Resolving takes a system call for each part of a path, and a listing opens thousands.
        #[cfg(target_os = "linux")]
        if path.starts_with(&self.root) && path.iter().all(|part| part != "..") {
            use rustix::fs::{CWD, Mode, ResolveFlags, openat2};
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
                Ok(file) => return Ok((file.into(), path.to_owned())),
                Err(rustix::io::Errno::NOENT) => return Err(ErrorKind::NotFound.into()),
                // It has a link in it, or the kernel is too old.
                Err(_) => {}
            }
        }
        let real = self.resolve(path)?;
        Ok((open_regular(&real, OFlags::NOFOLLOW)?, real))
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

fn read(file: File, path: PathBuf) -> io::Result<Saved> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let len = metadata.len();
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
        json::read(&self.text).unwrap_or_default()
    }
}

impl From<String> for Saved {
    fn from(text: String) -> Saved {
        Saved { text, path: None }
    }
}
