//! An agent's settings file: read with its faults located, and replaced in one step.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::shown;

const BOM: &str = "\u{feff}";
const MOST_LINKS: usize = 40;

pub struct SettingsFile {
    pub path: PathBuf,
    pub format: Format,
    /// Without its byte order mark. None if there is no file.
    pub text: Option<String>,
    pub value: Value,
    has_bom: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Toml,
}

impl SettingsFile {
    /// A file that is not there reads as empty.
    pub fn read(path: &Path) -> Result<SettingsFile> {
        let format = if path.extension().is_some_and(|own| own == "toml") {
            Format::Toml
        } else {
            Format::Json
        };
        let mut file = SettingsFile::read_unparsed(path)?;
        file.format = format;
        file.value =
            format.parse(file.text()).with_context(|| format!("cannot parse {}", shown(path)))?;
        Ok(file)
    }

    /// For a file that is neither JSON nor TOML. Its value is empty.
    pub fn read_unparsed(path: &Path) -> Result<SettingsFile> {
        let whole = read_text(path).with_context(|| format!("cannot read {}", shown(path)))?;
        let has_bom = whole.as_ref().is_some_and(|text| text.starts_with(BOM));
        let text = whole.map(|text| text.strip_prefix(BOM).unwrap_or(&text).to_owned());
        Ok(SettingsFile {
            path: path.to_owned(),
            format: Format::Json,
            text,
            value: json!({}),
            has_bom,
        })
    }

    /// Empty if there is no file.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// None removes the file. It fails if somebody else has changed the file since it was read.
    pub fn replace(&self, text: Option<&str>) -> Result<()> {
        if SettingsFile::read_unparsed(&self.path)?.text != self.text {
            bail!("{} has changed meanwhile, so it was left alone. Try again.", shown(&self.path));
        }
        let written = match text {
            Some(text) => write_atomically(
                &self.path,
                &format!("{}{text}", if self.has_bom { BOM } else { "" }),
            ),
            None => link_target(&self.path).and_then(fs::remove_file),
        };
        written.with_context(|| format!("cannot write {}", shown(&self.path)))
    }
}

impl Format {
    /// An error gives the line, and never quotes it: it may hold a key.
    pub fn parse(self, text: &str) -> Result<Value> {
        let value = match self {
            _ if text.trim().is_empty() => json!({}),
            Format::Json => serde_json::from_str(text)?,
            Format::Toml => toml::from_str(text).map_err(|error| {
                let before = text.bytes().take(error.span().map_or(0, |span| span.start));
                anyhow!(
                    "{} at line {}",
                    error.message(),
                    1 + before.filter(|&byte| byte == b'\n').count()
                )
            })?,
        };
        if value.is_object() { Ok(value) } else { Err(anyhow!("expected an object at line 1")) }
    }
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
    Ok(new.persist(&path).map(drop)?)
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

fn read_text(path: &Path) -> io::Result<Option<String>> {
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        // Opening a FIFO would wait for a writer.
        Ok(found) if !found.is_file() => Err(io::Error::other("not a regular file")),
        _ => fs::read_to_string(path).map(Some),
    }
}
