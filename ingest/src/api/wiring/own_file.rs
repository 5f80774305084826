//! A file that is all ours, such as a plugin, an extension or a file of hooks.
//!
//! It is its own receipt. A seal in its text holds a hash of the rest, and the number of folders
//! that were made for it. So any version on any machine can tell it from a file that the user wrote
//! or changed, and can take it away without a trace.

use std::ops::Range;
use std::path::{Path, PathBuf};

use spanwatch_model::hash;

use super::error::WiringError;
use super::file::SettingsFile;

/// What an [`OwnFile`]'s text must hold once, in a comment or a string that the agent ignores.
/// `setup` fills in the digits.
pub const BLANK_SEAL: &str = "spanwatch-seal:0:0000000000000000";
const SEAL_START: &str = "spanwatch-seal:";
/// The seal has one digit for them.
const MOST_FOLDERS: usize = 9;

/// What `setup` should keep at a path.
pub struct OwnFile {
    pub path: PathBuf,
    /// With [`BLANK_SEAL`] in it.
    pub text: String,
}

/// What is at the path of an [`OwnFile`].
pub enum Occupant {
    Nothing,
    Ours(Unsealed),
    /// The user wrote it, or has changed ours.
    Foreign,
}

/// A file of ours, as it was before it was sealed.
pub struct Unsealed {
    pub text: String,
    /// How many of the folders above it were made for it.
    pub folders_made: usize,
}

impl OwnFile {
    /// The text to write. None if it has no place for the seal.
    pub fn sealed(&self, folders_made: usize) -> Option<String> {
        if !self.text.contains(BLANK_SEAL) {
            return None;
        }
        let seal = seal_for(&self.text, folders_made.min(MOST_FOLDERS));
        Some(self.text.replacen(BLANK_SEAL, &seal, 1))
    }

    /// Whether this very text is at its path, so that `run` need not bring it again.
    pub fn is_in_place(&self) -> bool {
        matches!(Occupant::at(&self.path), Ok(Occupant::Ours(found)) if found.text == self.text)
    }
}

impl Occupant {
    pub fn at(path: &Path) -> Result<Occupant, WiringError> {
        Ok(Occupant::of(&SettingsFile::read_unparsed(path)?))
    }

    pub fn of(file: &SettingsFile) -> Occupant {
        let Some(text) = &file.text else {
            // A link that leads nowhere is still the user's.
            return if file.path.is_symlink() { Occupant::Foreign } else { Occupant::Nothing };
        };
        match unseal(text) {
            Some(unsealed) => Occupant::Ours(unsealed),
            None => Occupant::Foreign,
        }
    }
}

fn seal_for(text: &str, folders_made: usize) -> String {
    format!("{SEAL_START}{folders_made}:{:016x}", hash(text.as_bytes()))
}

/// None unless the text has a seal that fits the rest of it.
fn unseal(sealed: &str) -> Option<Unsealed> {
    let start = sealed.find(SEAL_START)?;
    let place: Range<usize> = start..start + BLANK_SEAL.len();
    let seal = sealed.get(place.clone())?;
    let (folders_made, _hash) = seal.strip_prefix(SEAL_START)?.split_once(':')?;
    let folders_made = folders_made.parse().ok()?;

    let mut text = sealed.to_owned();
    text.replace_range(place, BLANK_SEAL);
    if seal == seal_for(&text, folders_made) { Some(Unsealed { text, folders_made }) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unchanged_file_is_ours() {
        let text = format!("// {BLANK_SEAL}\nrun();\n");
        let sealed = OwnFile { path: PathBuf::new(), text: text.clone() }.sealed(2).unwrap();
        let found = unseal(&sealed).unwrap();
        assert_eq!((found.text.as_str(), found.folders_made), (text.as_str(), 2));

        for other in [&sealed.replace("run", "walk"), &text, "run();", "spanwatch-seal:é"] {
            assert!(unseal(other).is_none(), "{other}");
        }
    }
}
