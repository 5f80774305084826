//! Plain text and JSON for terminals and pipes.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use spanwatch_model::Intake;
use spanwatch_report::{figures, text};

pub fn stdout() -> impl Write {
    BufWriter::new(io::stdout().lock())
}

/// Messages name files and quote input, so they are cleaned like any other outside text.
pub fn warn(message: &str) {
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
        rustix::io::retry_on_intr(|| poll(&mut watched, None)).ok();
        watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR).then(then);
    });
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    let mut out = stdout();
    writeln!(out, "{}", text::inert_json(&serde_json::to_string_pretty(value)?))?;
    Ok(out.flush()?)
}

/// Columns of cleaned text. The first `left` are aligned left, and the rest right.
pub fn table(out: &mut impl Write, rows: &[Vec<String>], left: usize) -> io::Result<()> {
    text::columns(rows, left).iter().try_for_each(|row| writeln!(out, "{row}"))
}

pub fn tokens_json(tokens: &spanwatch_model::Tokens) -> serde_json::Value {
    serde_json::json!({"input": tokens.input, "output": tokens.output, "cache_read": tokens.cache_read, "cache_write": tokens.cache_write})
}

pub fn skipped_json(intake: &Intake) -> serde_json::Value {
    let entry = |((source, reason), skipped): (&(String, String), &spanwatch_model::Skipped)| serde_json::json!({"source": source, "reason": reason, "count": skipped.count, "first_at_byte": skipped.first_at});
    intake.skipped.iter().map(entry).collect()
}

pub fn print_skipped(out: &mut impl Write, intake: &Intake) -> io::Result<()> {
    if !intake.skipped.is_empty() {
        writeln!(out, "\nSkipped:")?;
    }
    intake.skipped.iter().try_for_each(|((source, reason), skipped)| {
        writeln!(out, "  {}", figures::skipped(source, reason, skipped))
    })
}

/// A name in the current folder, by the time of day, that no file has.
pub fn fresh_name(extension: &str) -> std::path::PathBuf {
    let stem = figures::local(
        spanwatch_ingest::api::now(),
        &jiff::tz::TimeZone::system(),
        "run-%Y%m%d-%H%M%S",
    );
    let name = |copy: u32| {
        if copy == 1 { format!("{stem}.{extension}") } else { format!("{stem}-{copy}.{extension}") }
    };
    (1..).map(name).find(|name| std::fs::symlink_metadata(name).is_err()).unwrap_or_default().into()
}

/// For commands whose output has no place for the list of what was skipped.
pub fn warn_of_damage(intake: &Intake) {
    if intake.damaged_records() > 0 {
        let records = figures::plural(intake.damaged_records(), "record");
        warn(&format!("Skipped {records} that could not be read. `spanwatch doctor` says where."));
    }
}
