//! What commands write: text and JSON for terminals and pipes, and new files.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use jiff::tz::TimeZone;
use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Recording;
use spanwatch_model::Intake;
use spanwatch_report::{figures, text};

pub fn stdout() -> impl Write {
    BufWriter::new(io::stdout().lock())
}

/// How many cells a line of stdout may take. A pipe or a file gets a common width.
pub fn width() -> usize {
    match rustix::termios::tcgetwinsize(io::stdout()) {
        Ok(size) if size.ws_col > 0 => size.ws_col.into(),
        _ => 100,
    }
}

/// The folder that paths show as `~`.
pub fn home() -> Option<String> {
    std::env::home_dir().map(|home| home.display().to_string())
}

pub fn is_colour_wanted() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Asks a question whose answer is no unless the user says yes.
pub fn confirm(question: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        bail!("nothing was changed, since there is no terminal to ask on. Give --yes to go ahead.");
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if !is_yes {
        warn("Nothing was changed.");
    }
    Ok(is_yes)
}

/// Messages name files and quote input, so they are cleaned like any other outside text.
pub fn warn(message: &str) {
    // There is nowhere to report that stderr is closed.
    writeln!(io::stderr(), "{}", text::block(message)).ok();
}

/// Whether the reader, such as `head`, has had enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    })
}

/// Calls `then` once the terminal or pipe on stdout has gone, which a program that is not writing
/// would never notice.
pub fn when_closed(then: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        if let Err(error) = rustix::io::retry_on_intr(|| poll(&mut watched, None)) {
            log::debug!("cannot watch stdout: {error}");
        }
        if watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR) {
            then();
        }
    });
}

pub fn print(text: &[u8]) -> Result<()> {
    let mut out = stdout();
    out.write_all(text)?;
    Ok(out.flush()?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    print(text::inert_json(&json).as_bytes())
}

/// JSON on one line, without the line's end.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(text::inert_json(&serde_json::to_string(value)?).into_owned())
}

/// A name in the current folder, by the time of day, that no file has.
pub fn fresh_name(extension: &str) -> PathBuf {
    let stem = figures::local(now(), &TimeZone::system(), "run-%Y%m%d-%H%M%S");
    let mut name = PathBuf::from(format!("{stem}.{extension}"));
    let mut copy = 1;
    while name.symlink_metadata().is_ok() {
        copy += 1;
        name = format!("{stem}-{copy}.{extension}").into();
    }
    name
}

/// For commands whose output has no place for the list of what was skipped.
pub fn warn_of_damage(intake: &Intake) {
    if intake.damaged_records() > 0 {
        let records = figures::plural(intake.damaged_records(), "record");
        warn(&format!("Skipped {records} that could not be read. `spanwatch doctor` says where."));
    }
}

pub fn create_recording(path: &Path) -> Result<Recording> {
    Recording::create(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!(
                "{} exists already, and a recording never overwrites. Pick another name.",
                path.display()
            )
        }
        _ => anyhow!(error).context(format!("cannot create {}", path.display())),
    })
}
