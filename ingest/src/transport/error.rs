//! Why an input cannot be shown.

use std::io;
use std::path::Path;

pub(super) const UNKNOWN_FORMAT: &str = "not in a format that spanwatch knows";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read {name}")]
    Unreadable { name: String, source: io::Error },
    #[error("{name} is {what}")]
    Unknown { name: String, what: String },
}

impl OpenError {
    pub(super) fn unreadable(path: &Path, source: io::Error) -> OpenError {
        OpenError::Unreadable { name: path.display().to_string(), source }
    }

    /// `refusal` says what the input is, where that is known.
    pub(super) fn unknown(name: &str, refusal: Option<&str>) -> OpenError {
        let what = refusal.unwrap_or(UNKNOWN_FORMAT).to_owned();
        OpenError::Unknown { name: name.to_owned(), what }
    }
}
