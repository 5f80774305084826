//! The run browser's tree: runs, experiments, evals and attempts, with what needs attention first.

use std::collections::BTreeMap;
use std::ops::Range;

use spanwatch_model::{Attempt, EvalRun, Key, Role, RunState, Time, Verdict};
use spanwatch_report::figures;

/// Parents come before their children, and each row's attempts are a stretch of `attempts`.
#[derive(Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    pub attempts: Vec<Attempt>,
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
    Run {
        started: Option<Time>,
        state: RunState,
    },
    Experiment,
    Eval,
    /// An eval with only one attempt has no other row.
    Attempt,
}

type Group<'a> = (Option<&'a str>, Vec<&'a Attempt>);

impl Rows {
    /// Keeps the attempts that match every word of `filter`.
    pub fn new(runs: &[EvalRun], filter: &str) -> Rows {
        let filter = filter.to_lowercase();
        let words: Vec<&str> = filter.split_whitespace().collect();
        let mut rows = Rows::default();
        for run in runs {
            let id =
                Key::new(Role::Record, run.started.map_or(run.name.clone(), figures::timestamp));
            let level = Level::Run { started: run.started, state: run.state };
            rows.nest(id, level, 0, &run.name, !words.is_empty(), |rows| {
                for (name, attempts) in grouped(&run.attempts, |attempt| &attempt.experiment) {
                    let id = id.and(name.unwrap_or_default());
                    let evals = |rows: &mut Rows, depth| rows.evals(id, depth, &attempts, &words);
                    match name {
                        Some(name) => {
                            rows.nest(id, Level::Experiment, 1, name, true, |rows| evals(rows, 2))
                        }
                        None => evals(rows, 1),
                    }
                }
            });
        }
        rows
    }

    fn evals(&mut self, experiment: Key, depth: usize, attempts: &[&Attempt], words: &[&str]) {
        for (name, mut attempts) in grouped(attempts.iter().copied(), |attempt| &attempt.eval) {
            let name = name.unwrap_or("attempt");
            let flaky = attempts.iter().any(|attempt| attempt.is_failure())
                && attempts.iter().any(|attempt| attempt.verdict == Some(Verdict::Passed));
            let (id, is_single, first) =
                (experiment.and(name), attempts.len() == 1, self.rows.len());
            attempts.retain(|attempt| matches(attempt, flaky, words));
            attempts.sort_by_key(|attempt| (urgency(attempt), attempt.number));
            if is_single {
                attempts.iter().for_each(|attempt| self.attempt(id, depth, name, attempt));
                continue;
            }
            self.nest(id, Level::Eval, depth, name, true, |rows| {
                for attempt in attempts {
                    let number =
                        attempt.number.map_or("#?".to_owned(), |number| format!("#{number}"));
                    rows.attempt(id, depth + 1, &number, attempt);
                }
            });
            self.rows.get_mut(first).into_iter().for_each(|eval| eval.flaky = flaky);
        }
    }

    fn attempt(&mut self, eval: Key, depth: usize, name: &str, attempt: &Attempt) {
        let id = eval.and(format!("{:?}", attempt.session));
        self.nest(id, Level::Attempt, depth, name, false, |rows| {
            rows.attempts.push(attempt.clone())
        });
    }

    /// Adds a row above whatever `fill` adds. An `optional` one is left out if that is nothing.
    fn nest(
        &mut self,
        id: Key,
        level: Level,
        depth: usize,
        name: &str,
        optional: bool,
        fill: impl FnOnce(&mut Rows),
    ) {
        let (index, first) = (self.rows.len(), self.attempts.len());
        self.rows.push(Row {
            id,
            level,
            depth,
            name: name.to_owned(),
            attempts: 0..0,
            after: 0,
            flaky: false,
        });
        fill(self);
        (self.rows[index].attempts, self.rows[index].after) =
            (first..self.attempts.len(), self.rows.len());
        self.rows.pop_if(|_| optional && self.attempts.len() == first);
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

fn grouped<'a>(
    attempts: impl IntoIterator<Item = &'a Attempt>,
    by: impl Fn(&'a Attempt) -> &'a Option<String>,
) -> Vec<Group<'a>> {
    let mut groups: BTreeMap<Option<&str>, Vec<&Attempt>> = BTreeMap::new();
    attempts
        .into_iter()
        .for_each(|attempt| groups.entry(by(attempt).as_deref()).or_default().push(attempt));
    let mut groups: Vec<Group<'a>> = groups.into_iter().collect();
    groups
        .sort_by_cached_key(|(_, attempts)| attempts.iter().map(|attempt| urgency(attempt)).min());
    groups
}

fn matches(attempt: &Attempt, flaky: bool, words: &[&str]) -> bool {
    if words.is_empty() {
        return true;
    }
    let marks = [
        Some(figures::verdict(attempt.verdict)),
        flaky.then_some("flaky"),
        attempt.reused.then_some("reused"),
    ];
    let names =
        [&attempt.experiment, &attempt.eval, &attempt.model, &attempt.reason].map(Option::as_deref);
    let text =
        names.into_iter().chain(marks).flatten().collect::<Vec<_>>().join(" ").to_lowercase();
    words.iter().all(|word| text.contains(word))
}
