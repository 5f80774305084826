//! Sessions as files to share. Every text passes through [`Texts`], which masks or drops it.

mod conversation;
mod excerpt;
mod format;
mod homes;
mod html;
mod json_list;
mod lanes;
mod markdown;
mod otlp;
mod overview;
mod perfetto;
mod previews;
mod secrets;
mod step;
mod texts;
mod verdict;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use spanwatch_model::{BodyStore, Time};
use tempfile::NamedTempFile;

pub use self::excerpt::{Excerpt, RangeError, TurnRange};
pub use self::format::ExportFormat;
use self::homes::Homes;
pub(crate) use self::markdown::code_span;
pub use self::otlp::ProviderOf;
pub use self::previews::{mask, mask_label, mask_title};
use self::texts::Texts;
pub use self::texts::{Disclosure, ReadInput};

pub struct Export<'a> {
    pub excerpts: &'a [Excerpt<'a>],
    pub bodies: &'a dyn BodyStore,
    pub format: ExportFormat,
    pub disclosure: Disclosure,
    /// Where whatever is still open is cut off.
    pub now: Time,
    /// The user's home folder.
    pub home: Option<&'a Path>,
    pub provider_of: ProviderOf,
    pub read_input: ReadInput,
}

/// What to do if the file is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Refuse,
    Replace,
}

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("{} exists already. Pick another name, or pass --force.", .0.display())]
    Exists(PathBuf),
    #[error("{} is not a regular file, so it is not replaced.", .0.display())]
    NotRegular(PathBuf),
    #[error("cannot write to {}", .path.display())]
    Write { path: PathBuf, source: io::Error },
}

impl Export<'_> {
    /// Returns how many different secrets were masked.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<u64> {
        let Export { excerpts, now, .. } = *self;
        let folders = excerpts.iter().filter_map(|excerpt| excerpt.session.about.cwd.get());
        let homes = Homes::new(self.home.and_then(Path::to_str), folders);
        let texts = Texts::new(self.bodies, self.disclosure, homes, self.read_input);
        match self.format {
            ExportFormat::Markdown => markdown::full::write(excerpts, &texts, now, out)?,
            ExportFormat::Html => html::write(excerpts, &texts, now, out)?,
            ExportFormat::Brief => markdown::brief::write(excerpts, &texts, now, out)?,
            ExportFormat::Otlp => otlp::write(excerpts, &texts, now, self.provider_of, out)?,
            ExportFormat::Perfetto => perfetto::write(excerpts, &texts, now, out)?,
        }
        out.flush()?;
        Ok(texts.masked())
    }

    /// The file appears whole or not at all, and only its owner can read it.
    pub fn save(&self, path: &Path, if_exists: IfExists) -> Result<u64, SaveError> {
        if let Ok(existing) = path.symlink_metadata() {
            if if_exists == IfExists::Refuse {
                return Err(SaveError::Exists(path.into()));
            }
            if !existing.is_file() {
                return Err(SaveError::NotRegular(path.into()));
            }
        }
        let cannot_write = |source: io::Error| SaveError::Write { path: path.into(), source };
        let folder = match path.parent() {
            Some(folder) if !folder.as_os_str().is_empty() => folder,
            _ => Path::new("."),
        };
        // The whole error would name the temporary file, which means nothing to the user.
        let file =
            NamedTempFile::new_in(folder).map_err(|error| cannot_write(error.kind().into()))?;
        let masked = self.write(&mut BufWriter::new(file.as_file())).map_err(cannot_write)?;
        let persisted = match if_exists {
            IfExists::Refuse => file.persist_noclobber(path),
            IfExists::Replace => file.persist(path),
        };
        match persisted {
            Ok(_) => Ok(masked),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                Err(SaveError::Exists(path.into()))
            }
            Err(failure) => Err(cannot_write(failure.error)),
        }
    }
}
