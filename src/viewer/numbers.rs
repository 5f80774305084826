//! The tabs' numbers, kept from one viewer to the next. The file holds only hashes of ids.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use spanwatch_ingest::transport::files::read_document;
use spanwatch_store::Options;
use spanwatch_ui::Numbers;

/// None if nothing is to outlive the process.
pub fn file(options: &Options) -> Option<PathBuf> {
    Some(options.journal.as_ref()?.with_file_name("tabs.json"))
}

/// With a missing or damaged file, sessions are numbered afresh.
pub fn load(path: &Path) -> Numbers {
    let text = read_document(path).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

pub fn save(path: &Path, numbers: &Numbers) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(numbers)?)?;
    file.persist(path)?;
    Ok(())
}
