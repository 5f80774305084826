//! Experiments by evals, from the newest result of each.

use std::collections::BTreeMap;

use super::history::{EvalResult, Histories};
use crate::fact::Attempt;

#[derive(Clone, Debug, Default)]
pub struct Matrix {
    pub experiments: Vec<String>,
    /// In order of name.
    pub rows: Vec<MatrixRow>,
}

#[derive(Clone, Debug)]
pub struct MatrixRow {
    pub eval: String,
    /// One for each experiment. None where that never ran the eval.
    pub cells: Vec<Option<EvalResult>>,
}

impl Matrix {
    pub(super) fn of(histories: &Histories<'_>) -> Matrix {
        let mut experiments: Vec<String> = Vec::new();
        let mut rows: BTreeMap<&str, Vec<Option<EvalResult>>> = BTreeMap::new();
        // The histories come one experiment after the other.
        for (&(experiment, eval), entries) in histories {
            let Some(newest) = entries.last().filter(|entry| !entry.run.is_sibling) else {
                continue;
            };
            if experiments.last().is_none_or(|last| last != experiment) {
                experiments.push(experiment.to_owned());
            }
            let cells = rows.entry(eval).or_default();
            cells.resize(experiments.len() - 1, None);
            cells.push(Some(newest.to_result()));
        }
        let mut matrix = Matrix { experiments, rows: Vec::new() };
        for (eval, mut cells) in rows {
            cells.resize(matrix.experiments.len(), None);
            matrix.rows.push(MatrixRow { eval: eval.to_owned(), cells });
        }
        matrix
    }

    /// The attempts in one experiment's column.
    pub fn column(&self, experiment: usize) -> impl Iterator<Item = &Attempt> {
        let results = self.rows.iter().filter_map(move |row| row.cells[experiment].as_ref());
        results.flat_map(|result| &result.attempts)
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        (0..self.experiments.len()).flat_map(|experiment| self.column(experiment))
    }
}
