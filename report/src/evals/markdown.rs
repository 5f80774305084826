//! A review for a pull request. Every name and reason is in a code span, so none can become a link,
//! a mention, an image or HTML.

use std::io::{self, Write};

use spanwatch_model::insight::evals::{ComparedEval, Matrix, Review};

use super::plain::{joined, some_of};
use super::{Grid, Lines, Section, words};
use crate::export::code_span;
use crate::text;

/// These keep a review of hundreds of evals short enough for a comment.
const MOST_ITEMS: usize = 20;
const MOST_ROWS: usize = 100;
const LONGEST_REASON: usize = 200;

pub fn write(review: &Review, out: &mut dyn Write) -> io::Result<()> {
    let headline = joined(&Lines::headline(review));
    writeln!(out, "## Evals: {}", if headline.is_empty() { "no attempts" } else { &headline })?;
    for run in &review.runs {
        if let Some(state) = words::state(run) {
            let name = code_span(&words::experiment(words::experiment_of(run)));
            writeln!(out, "\n**The run of {name} has not finished: {state}.**")?;
        }
    }
    let lines = Lines::new(review, usize::MAX);
    for section in Section::ALL {
        if !section.is_routine(review) {
            write_section(section, review, &lines, out)?;
        }
    }
    writeln!(out)?;
    let mut figures = Grid::figures(review);
    for row in &mut figures[1..] {
        row[0] = name_cell(&row[0]);
    }
    write_table(&figures, "---:", out)?;
    if review.matrix.experiments.len() > 1 {
        write_matrix(&review.matrix, out)?;
    }
    Ok(())
}

fn write_section(
    section: Section,
    review: &Review,
    lines: &Lines,
    out: &mut dyn Write,
) -> io::Result<()> {
    let count = section.len(review);
    if count == 0 {
        return Ok(());
    }
    let (initial, rest) = section.title().split_at(1);
    writeln!(out, "\n### {}{rest}\n", initial.to_uppercase())?;
    for eval in section.evals(review).take(MOST_ITEMS) {
        writeln!(out, "- {}", eval_item(eval, review))?;
    }
    for cause in section.causes(review).take(MOST_ITEMS) {
        let evals: Vec<String> = lines.evals_of(cause).iter().map(|name| code_span(name)).collect();
        let (glyph, _) = words::mark(Some(cause.verdict));
        let times = cause.attempts.len();
        writeln!(out, "- **{times}×** {glyph} {} in {}", quoted(&cause.line), some_of(&evals))?;
    }
    if count > MOST_ITEMS {
        writeln!(out, "- and {} more", count - MOST_ITEMS)?;
    }
    Ok(())
}

fn eval_item(eval: &ComparedEval, review: &Review) -> String {
    let mut item = code_span(&eval.id);
    if review.runs.len() > 1 {
        item += &format!(" in {}", code_span(&words::experiment(&eval.experiment)));
    }
    let history = words::recent(&eval.history).iter().map(|&verdict| words::mark(verdict).0);
    item += &format!(" {}", history.collect::<String>());
    let tally = eval.result.tally;
    if tally.decided() > 0 {
        item += &format!(" {} passed", words::score(tally));
    }
    if tally.is_flaky() {
        item += ", flaky";
    }
    if eval.result.is_reused() {
        item += ", reused";
    }
    if tally.errored > 0 && tally.decided() > 0 {
        item += &format!(", {} errored", tally.errored);
    }
    if let Some(reason) = words::reason(&eval.result) {
        item += &format!(": {}", quoted(reason));
    }
    item
}

fn write_matrix(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let mut header = vec!["eval".to_owned()];
    header.extend(matrix.experiments.iter().map(|name| name_cell(&words::experiment(name))));
    let mut rows = vec![header];
    for row in matrix.rows.iter().take(MOST_ROWS) {
        let mut cells = vec![name_cell(&row.eval)];
        cells.extend(row.cells.iter().map(|result| Grid::cell(result.as_ref()).text));
        rows.push(cells);
    }
    writeln!(out, "\n<details><summary>Each eval's newest result</summary>\n")?;
    write_table(&rows, "---", out)?;
    if matrix.rows.len() > MOST_ROWS {
        writeln!(out, "\nAnd {} more.", matrix.rows.len() - MOST_ROWS)?;
    }
    writeln!(out, "\n</details>")
}

/// `alignment` is for all columns but the first.
fn write_table(rows: &[Vec<String>], alignment: &str, out: &mut dyn Write) -> io::Result<()> {
    for (index, row) in rows.iter().enumerate() {
        writeln!(out, "| {} |", row.join(" | "))?;
        if index == 0 {
            writeln!(out, "| --- |{}", format!(" {alignment} |").repeat(row.len() - 1))?;
        }
    }
    Ok(())
}

/// A `|` ends a cell even in a code span, and renderers disagree on how it is escaped.
fn name_cell(name: &str) -> String {
    code_span(&name.replace('|', "¦"))
}

fn quoted(reason: &str) -> String {
    code_span(&text::fit(&text::line(reason), LONGEST_REASON))
}
