//! `SPANWATCH_LOG=FILE`: the errors that have no place on the screen.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use log::LevelFilter;
use spanwatch_report::text;

const VARIABLE: &str = "SPANWATCH_LOG";
const PRIVATE: u32 = 0o600;

pub fn start() -> Result<()> {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let file = open(path.as_ref())
        .with_context(|| format!("cannot write to {}, which {VARIABLE} names", path.display()))?;
    env_logger::Builder::new()
        // Only our own crates, by their common prefix. Libraries log what they send and receive.
        .filter_module("spanwatch", LevelFilter::Debug)
        .target(env_logger::Target::Pipe(Box::new(file)))
        .format(|out, record| {
            let time = out.timestamp_millis();
            // A viewer and its hooks can share the file.
            let pid = std::process::id();
            let message = text::line(&record.args().to_string());
            writeln!(out, "{time} {pid} {} {}: {message}", record.level(), record.target())
        })
        .try_init()?;
    log::debug!("spanwatch {} has started", env!("CARGO_PKG_VERSION"));
    Ok(())
}

fn open(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).mode(PRIVATE).open(path)?;
    // The file may have been there before. A terminal or `/dev/null` keeps its mode.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(PRIVATE))?;
    }
    Ok(file)
}
