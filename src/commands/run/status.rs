//! The exit statuses of `run`, which are those that a shell gives.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use crate::output::warn;

/// Tells the user, too.
pub fn cannot_start(program: &OsStr, error: &io::Error) -> ExitCode {
    warn(&format!("error: cannot start {}: {error}", program.display()));
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

pub fn of_ended(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}
