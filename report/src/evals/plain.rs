//! A review as plain text.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use spanwatch_model::insight::evals::Review;

use super::{Grid, Lines, Section};
use crate::sheet::Piece;

/// Names are cut only if they are absurdly long.
const WIDTH: usize = 400;
const MOST_EVALS_NAMED: usize = 6;

pub fn write(review: &Review, zone: &TimeZone, out: &mut dyn Write) -> io::Result<()> {
    let lines = Lines::new(review, WIDTH);
    for run in &review.runs {
        write_line("", &lines.run(run, zone), out)?;
    }
    if review.evals.is_empty() {
        return Ok(());
    }
    write_line("\n", &Lines::headline(review), out)?;
    for section in Section::ALL {
        if section.len(review) == 0 || section.is_routine(review) {
            continue;
        }
        writeln!(out, "\n{}", section.title())?;
        for eval in section.evals(review) {
            write_line("  ", &lines.eval(eval), out)?;
        }
        for cause in section.causes(review) {
            let pieces = lines.cause(cause);
            write_line("  ", &pieces, out)?;
            let indent = " ".repeat(pieces[0].text.chars().count() + 4);
            writeln!(out, "{indent}in {}", some_of(&lines.evals_of(cause)))?;
        }
    }
    write_matrix(review, out)
}

fn write_matrix(review: &Review, out: &mut dyn Write) -> io::Result<()> {
    let matrix = &review.matrix;
    writeln!(out, "\n{}", Grid::figure_lines(review, WIDTH).join("\n"))?;
    let columns = 0..matrix.experiments.len();
    if columns.len() > 1 {
        let grid = Grid::new(matrix, WIDTH);
        write_line("\n", &grid.header(columns.clone()), out)?;
        for row in &matrix.rows {
            write_line("", &grid.row(row, columns.clone()), out)?;
        }
    }
    Ok(())
}

/// `a, b and 3 more`.
pub(super) fn some_of(names: &[String]) -> String {
    let (named, rest) = names.split_at(names.len().min(MOST_EVALS_NAMED));
    match rest.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub(super) fn joined(pieces: &[Piece]) -> String {
    let line: String = pieces.iter().map(|piece| piece.text.as_str()).collect();
    line.trim_end().to_owned()
}

fn write_line(lead: &str, pieces: &[Piece], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{lead}{}", joined(pieces))
}
