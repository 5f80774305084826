//! The matrix of experiments by evals, and each experiment's figures.

use std::ops::Range;

use spanwatch_model::insight::evals::{EvalResult, Matrix, MatrixRow, Review, Tally, totals};

use super::lines::{column, mark};
use super::words;
use crate::sheet::{Piece, Tone};
use crate::{figures, text};

const WIDEST_HEADING: usize = 18;
/// What the figures of an experiment take beside its name.
const FIGURES_WIDTH: usize = 44;

#[derive(Default)]
pub struct Grid {
    headings: Vec<String>,
    /// Without the gap that follows.
    eval_width: usize,
    cell_width: usize,
}

impl Grid {
    pub fn new(matrix: &Matrix, cells: usize) -> Grid {
        let names: Vec<&str> = matrix.experiments.iter().map(String::as_str).collect();
        let mut grid = Grid { headings: words::short_names(&names), ..Grid::default() };
        for heading in &grid.headings {
            grid.cell_width = grid.cell_width.max(text::width(heading).min(WIDEST_HEADING));
        }
        for row in &matrix.rows {
            grid.eval_width = grid.eval_width.max(text::width(&text::line(&row.eval)));
            for result in row.cells.iter().flatten() {
                grid.cell_width = grid.cell_width.max(text::width(&Grid::cell(Some(result)).text));
            }
        }
        // The evals' names give way to the columns, down to a point.
        let beside_columns = cells.saturating_sub(names.len() * grid.column_width() + 2);
        grid.eval_width = grid.eval_width.min(beside_columns.max(cells / 4));
        grid
    }

    /// Where the first column begins.
    pub fn margin(&self) -> usize {
        self.eval_width + 2
    }

    pub fn column_width(&self) -> usize {
        self.cell_width + 2
    }

    pub fn header(&self, columns: Range<usize>) -> Vec<Piece> {
        let mut pieces = vec![Piece::new(" ".repeat(self.margin()), Tone::Plain)];
        for heading in &self.headings[columns] {
            pieces.push(Piece::new(column(heading, self.cell_width), Tone::Code));
        }
        pieces
    }

    pub fn row(&self, row: &MatrixRow, columns: Range<usize>) -> Vec<Piece> {
        let name = column(&text::line(&row.eval), self.eval_width);
        let mut pieces = vec![Piece::new(name, Tone::Plain)];
        for result in &row.cells[columns] {
            let cell = Grid::cell(result.as_ref());
            pieces.push(Piece::new(text::pad(&cell.text, self.column_width()), cell.tone));
        }
        pieces
    }

    /// `✗ 1/2`, or only the mark where that says it all.
    pub fn cell(result: Option<&EvalResult>) -> Piece {
        match result {
            None => Piece::new("·", Tone::Muted),
            Some(result) if result.tally.decided() <= 1 => mark(result.tally.verdict(), ""),
            Some(result) => {
                mark(result.tally.verdict(), &format!(" {}", words::score(result.tally)))
            }
        }
    }

    /// A header, and a row for each experiment. The first cell is its name.
    pub fn figures(review: &Review) -> Vec<Vec<String>> {
        let matrix = &review.matrix;
        let header = ["experiment", "pass rate", "passed", "errors", "cost", "time"];
        let mut rows = vec![header.map(String::from).to_vec()];
        for (index, name) in matrix.experiments.iter().enumerate() {
            let tally = Tally::of(matrix.column(index));
            let time = words::attempts_duration(matrix.column(index));
            rows.push(vec![
                words::experiment(name),
                words::pass_rate(tally),
                words::score(tally),
                tally.errored.to_string(),
                figures::cost(&totals(matrix.column(index))),
                figures::took(time),
            ]);
        }
        let experiments = 0..matrix.experiments.len();
        if experiments.clone().any(|index| review.not_run(index) > 0) {
            rows[0].push("older evals".into());
            for index in experiments {
                rows[index + 1].push(review.not_run(index).to_string());
            }
        }
        rows
    }

    /// [`Grid::figures`], lined up.
    pub fn figure_lines(review: &Review, cells: usize) -> Vec<String> {
        let mut rows = Grid::figures(review);
        let room = cells.saturating_sub(FIGURES_WIDTH).max("experiment".len());
        for row in &mut rows {
            row[0] = text::fit_end(&row[0], room);
        }
        text::columns(&rows, 1)
    }
}
