//! An agent's settings file, read with its faults located.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::error::{SyntaxError, WiringError};

pub const BOM: &str = "\u{feff}";

pub struct SettingsFile {
    pub path: PathBuf,
    pub syntax: Syntax,
    /// Without its byte order mark. None if there is no file.
    pub text: Option<String>,
    pub value: Value,
    pub has_bom: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Toml,
}

impl SettingsFile {
    /// A file that is not there reads as empty.
    pub fn read(path: &Path) -> Result<SettingsFile, WiringError> {
        let mut file = SettingsFile::read_unparsed(path)?;
        if path.extension().is_some_and(|extension| extension == "toml") {
            file.syntax = Syntax::Toml;
        }
        file.value = file
            .syntax
            .parse(file.text())
            .map_err(|cause| WiringError::Unparsable { name: shown(path), cause })?;
        Ok(file)
    }

    /// For a file that is neither JSON nor TOML. Its value is empty.
    pub fn read_unparsed(path: &Path) -> Result<SettingsFile, WiringError> {
        let whole = read_text(path)
            .map_err(|cause| WiringError::Unreadable { name: shown(path), cause })?;
        let has_bom = whole.as_ref().is_some_and(|text| text.starts_with(BOM));
        let text = whole.map(|text| text.strip_prefix(BOM).unwrap_or(&text).to_owned());
        Ok(SettingsFile {
            path: path.to_owned(),
            syntax: Syntax::Json,
            text,
            value: json!({}),
            has_bom,
        })
    }

    /// Empty if there is no file.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// For a sentence.
    pub fn name(&self) -> String {
        shown(&self.path)
    }
}

impl Syntax {
    pub fn parse(self, text: &str) -> Result<Value, SyntaxError> {
        if text.trim().is_empty() {
            return Ok(json!({}));
        }
        let value = match self {
            Syntax::Json => serde_json::from_str(text)?,
            Syntax::Toml => parse_toml(text)?,
        };
        if value.is_object() { Ok(value) } else { Err(SyntaxError::NotAnObject) }
    }
}

/// A path with the home folder as `~`.
pub(super) fn shown(path: &Path) -> String {
    if let Some(home) = std::env::home_dir()
        && let Ok(within) = path.strip_prefix(home)
    {
        return Path::new("~").join(within).display().to_string();
    }
    path.display().to_string()
}

fn parse_toml(text: &str) -> Result<Value, SyntaxError> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        SyntaxError::Toml { message: error.message().to_owned(), line }
    })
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
