//! Sessions as files to share. Every text passes through [`Texts`], which masks or drops it.

mod format;
mod markdown;
mod otlp;
mod perfetto;
mod previews;
mod secrets;
mod texts;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use spanwatch_model::{BodyStore, Field, Session, Time};

pub use self::format::ExportFormat;
pub use self::previews::{mask, mask_label};
pub use self::texts::Disclosure;
use self::texts::Texts;
use crate::text;

const CONTENT: [Field; 6] =
    [Field::Prompt, Field::Thinking, Field::Reply, Field::Input, Field::Output, Field::Error];

pub struct Export<'a> {
    pub sessions: &'a [&'a Session],
    pub bodies: &'a dyn BodyStore,
    pub format: ExportFormat,
    pub disclosure: Disclosure,
    /// Where whatever is still open is cut off.
    pub now: Time,
}

impl Export<'_> {
    /// Returns how many different secrets were masked.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<u64> {
        let texts = Texts::new(self.bodies, self.disclosure);
        match self.format {
            ExportFormat::Markdown => markdown::write(self, &texts, out)?,
            ExportFormat::Otlp => otlp::write(self, &texts, out)?,
            ExportFormat::Perfetto => perfetto::write(self, &texts, out)?,
        }
        out.flush()?;
        Ok(texts.masked())
    }

    /// The file appears whole or not at all, and only its owner can read it.
    pub fn save(&self, path: &Path, overwrite: bool) -> Result<u64> {
        let taken =
            || anyhow!("{} exists already. Pick another name, or pass --force.", path.display());
        if let Ok(existing) = path.symlink_metadata() {
            ensure!(overwrite, taken());
            ensure!(
                existing.is_file(),
                "{} is not a regular file, so it is not replaced.",
                path.display()
            );
        }
        let cannot = || format!("cannot write to {}", path.display());
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file =
            tempfile::NamedTempFile::new_in(folder).map_err(|error| io::Error::from(error.kind()));
        let file = file.with_context(cannot)?;
        let masked = self.write(&mut BufWriter::new(file.as_file())).with_context(cannot)?;
        match if overwrite { file.persist(path) } else { file.persist_noclobber(path) } {
            Ok(_) => Ok(masked),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Err(taken()),
            Err(failure) => Err(anyhow!(failure.error).context(cannot())),
        }
    }
}

/// Writes the items of a JSON array one at a time, so that a large session is never in memory
/// whole.
fn write_items(
    out: &mut dyn Write,
    items: impl Iterator<Item = Value>,
    separator: &str,
) -> io::Result<()> {
    for (index, item) in items.enumerate() {
        write!(
            out,
            "{}{}",
            if index == 0 { "" } else { separator },
            text::inert_json(&item.to_string())
        )?;
    }
    Ok(())
}
