//! The run browser's tree: runs, experiments, evals and attempts, with what needs attention first.

use std::collections::BTreeMap;
use std::ops::Range;

use spanwatch_model::insight::evals::Tally;
use spanwatch_model::{Attempt, EvalRun, Key, Role, Verdict};
use spanwatch_report::figures;

use super::filter::Filter;

/// Parents come before their children, and each row's attempts are a stretch of `attempts`.
#[derive(Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    pub attempts: Vec<Attempt>,
    /// Whole, whatever the filter.
    pub runs: Vec<EvalRun>,
}

pub struct Row {
    /// The same from one listing to the next.
    pub id: Key,
    pub level: Level,
    pub depth: usize,
    pub name: String,
    pub attempts: Range<usize>,
    /// The index that follows its last descendant.
    pub after: usize,
    /// It both passed and failed in one run.
    pub flaky: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// An index into the runs.
    Run(usize),
    Experiment,
    Eval,
    /// An eval with only one attempt has no other row.
    Attempt,
}

/// The attempts of one experiment, or of one eval.
struct Group<'a> {
    name: Option<&'a str>,
    attempts: Vec<&'a Attempt>,
}

impl Rows {
    pub fn new(runs: &[EvalRun], filter: &Filter) -> Rows {
        let mut rows = Rows { runs: runs.to_vec(), ..Rows::default() };
        for (index, run) in runs.iter().enumerate() {
            rows.add_run(run, Level::Run(index), filter);
        }
        rows
    }

    fn add_run(&mut self, run: &EvalRun, level: Level, filter: &Filter) {
        let id = Key::new(Role::Record, run.started.map_or(run.name.clone(), figures::timestamp));
        let row = self.begin(id, level, 0, &run.name);
        for experiment in grouped(&run.attempts, |attempt| &attempt.experiment) {
            let id = id.and(experiment.name.unwrap_or_default());
            match experiment.name {
                Some(name) => {
                    let row = self.begin(id, Level::Experiment, 1, name);
                    self.add_evals(id, 2, experiment.attempts, filter);
                    self.end_or_drop(row);
                }
                None => self.add_evals(id, 1, experiment.attempts, filter),
            }
        }
        // A run that has saved no attempt yet is listed, unless there is a filter.
        if filter.is_empty() {
            self.end(row);
        } else {
            self.end_or_drop(row);
        }
    }

    fn add_evals(&mut self, experiment: Key, depth: usize, all: Vec<&Attempt>, filter: &Filter) {
        for Group { name, mut attempts } in grouped(all, |attempt| &attempt.eval) {
            let name = name.unwrap_or("attempt");
            let id = experiment.and(name);
            let is_single = attempts.len() == 1;
            let flaky = Tally::of(attempts.iter().copied()).is_flaky();
            attempts
                .retain(|attempt| filter.matches(attempt, if flaky { &["flaky"] } else { &[] }));
            attempts.sort_by_key(|attempt| (urgency(attempt), attempt.number));
            let Some(first) = attempts.first() else { continue };
            if is_single {
                self.add_attempt(id, depth, name, first);
                continue;
            }
            let row = self.begin(id, Level::Eval, depth, name);
            self.rows[row].flaky = flaky;
            for attempt in attempts {
                let number = attempt.number.map_or("#?".to_owned(), |number| format!("#{number}"));
                self.add_attempt(id, depth + 1, &number, attempt);
            }
            self.end(row);
        }
    }

    fn add_attempt(&mut self, eval: Key, depth: usize, name: &str, attempt: &Attempt) {
        let id = eval.and(format!("{:?}", attempt.session));
        let row = self.begin(id, Level::Attempt, depth, name);
        self.attempts.push(attempt.clone());
        self.end(row);
    }

    /// Adds a row, which holds all that is added until it is ended.
    fn begin(&mut self, id: Key, level: Level, depth: usize, name: &str) -> usize {
        let attempts = self.attempts.len()..self.attempts.len();
        let name = name.to_owned();
        self.rows.push(Row { id, level, depth, name, attempts, after: 0, flaky: false });
        self.rows.len() - 1
    }

    fn end(&mut self, row: usize) {
        self.rows[row].attempts.end = self.attempts.len();
        self.rows[row].after = self.rows.len();
    }

    /// Drops a row that holds no attempt.
    fn end_or_drop(&mut self, row: usize) {
        self.end(row);
        if self.rows[row].attempts.is_empty() {
            self.rows.truncate(row);
        }
    }

    pub fn attempts_of(&self, row: usize) -> &[Attempt] {
        &self.attempts[self.rows[row].attempts.clone()]
    }

    /// The attempt of a row that is one.
    pub fn attempt_at(&self, row: usize) -> Option<&Attempt> {
        self.rows
            .get(row)
            .filter(|row| row.level == Level::Attempt)
            .map(|row| &self.attempts[row.attempts.start])
    }

    /// From the parent up to the run.
    pub fn ancestors(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..row).rev().filter(move |&above| self.rows[above].after > row)
    }
}

/// Lower comes first. An attempt without a verdict may be a failure.
pub fn urgency(attempt: &Attempt) -> (bool, Option<Verdict>) {
    (!attempt.is_failure(), attempt.verdict)
}

/// The group with the most urgent attempt comes first.
fn grouped<'a>(
    attempts: impl IntoIterator<Item = &'a Attempt>,
    by: impl Fn(&'a Attempt) -> &'a Option<String>,
) -> Vec<Group<'a>> {
    let mut groups: BTreeMap<Option<&str>, Vec<&Attempt>> = BTreeMap::new();
    for attempt in attempts {
        groups.entry(by(attempt).as_deref()).or_default().push(attempt);
    }
    let mut groups: Vec<Group<'a>> =
        groups.into_iter().map(|(name, attempts)| Group { name, attempts }).collect();
    groups.sort_by_cached_key(|group| group.attempts.iter().copied().map(urgency).min());
    groups
}
