//! An agent's settings file, read with its faults located.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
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
    /// JSON that may have comments and trailing commas.
    Jsonc,
    Toml,
}

impl SettingsFile {
    /// In the syntax that its extension names. A file that is not there reads as empty.
    pub fn read(path: &Path) -> Result<SettingsFile, WiringError> {
        let syntax = match path.extension().and_then(OsStr::to_str) {
            Some("toml") => Syntax::Toml,
            Some("jsonc") => Syntax::Jsonc,
            _ => Syntax::Json,
        };
        SettingsFile::read_as(path, syntax)
    }

    pub fn read_as(path: &Path, syntax: Syntax) -> Result<SettingsFile, WiringError> {
        let mut file = SettingsFile::read_unparsed(path)?;
        file.syntax = syntax;
        file.value = syntax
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

    /// The names and values of a `.env` file.
    pub fn assignments(&self) -> Vec<(&str, &str)> {
        let mut assignments = Vec::new();
        for line in self.text().lines().map(str::trim).filter(|line| !line.starts_with('#')) {
            let Some((name, rest)) = line.trim_start_matches("export ").split_once('=') else {
                continue;
            };
            let value = rest.split(" #").next().unwrap_or_default();
            assignments.push((name.trim(), value.trim().trim_matches(['"', '\''])));
        }
        assignments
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
            Syntax::Jsonc => parse_jsonc(text)?,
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

fn parse_jsonc(text: &str) -> Result<Value, SyntaxError> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    jsonc_parser::parse_to_serde_value(text, &options)
        .map_err(|error| SyntaxError::Jsonc { line: error.line_display() })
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
