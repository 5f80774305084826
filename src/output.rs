//! Plain text and JSON for terminals and pipes.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Result;
use spanwatch_model::Intake;
use spanwatch_ui::{figures, text};

pub fn stdout() -> impl Write {
    BufWriter::new(io::stdout().lock())
}

/// Messages name files and quote input, so they are cleaned like any other outside text.
pub fn warn(message: &str) {
    writeln!(io::stderr(), "{}", text::block(message)).ok();
}

/// Whether the reader, such as `head`, has had enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .any(|cause| cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe))
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    let mut out = stdout();
    writeln!(out, "{}", text::inert_json(&serde_json::to_string_pretty(value)?))?;
    Ok(out.flush()?)
}

/// Columns of cleaned text. The first `left` are aligned left, and the rest right.
pub fn table(out: &mut impl Write, rows: &[Vec<String>], left: usize) -> io::Result<()> {
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| text::line(cell)).collect()).collect();
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| text::width(cell)).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - text::width(cell));
            if column < left { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

pub fn skipped_json(intake: &Intake) -> serde_json::Value {
    let entry = |((source, reason), skipped): (&(String, String), &spanwatch_model::Skipped)| serde_json::json!({"source": source, "reason": reason, "count": skipped.count, "first_at_byte": skipped.first_at});
    intake.skipped.iter().map(entry).collect()
}

pub fn print_skipped(out: &mut impl Write, intake: &Intake) -> io::Result<()> {
    if !intake.skipped.is_empty() {
        writeln!(out, "\nSkipped:")?;
    }
    intake
        .skipped
        .iter()
        .try_for_each(|((source, reason), skipped)| writeln!(out, "  {}", figures::skipped(source, reason, skipped)))
}
