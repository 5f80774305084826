//! The rows of a review, lined up with each other.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use spanwatch_model::insight::evals::{Change, ComparedEval, Review, SharedCause, Tally, totals};
use spanwatch_model::{Attempt, EvalRun, Verdict};

use super::sections::Section;
use super::words;
use crate::sheet::{Piece, Tone};
use crate::{figures, text};

/// The widths of the columns.
#[derive(Default)]
pub struct Lines {
    /// By full name. Empty where there is only one experiment.
    short_names: BTreeMap<String, String>,
    experiment: usize,
    short_name: usize,
    eval: usize,
    history: usize,
    score: usize,
    count: usize,
}

impl Lines {
    /// Names give way to reasons where `cells` is little.
    pub fn new(review: &Review, cells: usize) -> Lines {
        let mut lines = Lines::default();
        let names: Vec<&str> = review.runs.iter().map(words::experiment_of).collect();
        for (name, short) in names.iter().zip(words::short_names(&names)) {
            lines.experiment = lines.experiment.max(text::width(&words::experiment(name)));
            if names.len() > 1 {
                lines.short_name = lines.short_name.max(text::width(&short));
                lines.short_names.insert((*name).to_owned(), short);
            }
        }
        for eval in &review.evals {
            lines.eval = lines.eval.max(text::width(&text::line(&eval.id)));
            lines.history = lines.history.max(words::recent(&eval.history).len());
            lines.score = lines.score.max(text::width(&words::score(eval.result.tally)));
        }
        for cause in &review.causes {
            lines.count = lines.count.max(cause.attempts.len().to_string().len());
        }
        lines.experiment = lines.experiment.min(cells / 3);
        lines.short_name = lines.short_name.min(cells / 6);
        lines.eval = lines.eval.min(cells / 4);
        lines
    }

    /// `bot  Jan 02 16:59  18/54 · 6 running  4.2s  $0.01  ✗6 ⚠3 ✓9`
    pub fn run(&self, run: &EvalRun, zone: &TimeZone) -> Vec<Piece> {
        let name = words::experiment(words::experiment_of(run));
        let started = run.started.map_or("?".into(), |at| figures::local(at, zone, "%b %d %H:%M"));
        let mut pieces = vec![
            Piece::new(column(&name, self.experiment), Tone::Code),
            Piece::new(format!("{started}  "), Tone::Muted),
        ];
        pieces.extend(state(run));
        // What it took over from earlier runs cost it nothing.
        let (reused, made): (Vec<_>, Vec<_>) =
            run.attempts.iter().partition(|attempt| attempt.reused);
        if !run.attempts.is_empty() {
            let cost = if made.is_empty() { String::new() } else { figures::cost(&totals(made)) };
            let took = words::run_duration(run);
            pieces.push(Piece::new(format!("{took:>6} {cost:>7}  "), Tone::Muted));
        }
        pieces.extend(counts(Tally::of(&run.attempts)));
        if !reused.is_empty() {
            pieces.push(Piece::new(format!(" {} reused ", reused.len()), Tone::Muted));
        }
        pieces
    }

    /// `1 regressed · 3 still failing · 14 still passing`
    pub fn headline(review: &Review) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for change in Change::ALL {
            let count = review.count(change);
            if count == 0 {
                continue;
            }
            if !pieces.is_empty() {
                pieces.push(Piece::new(" · ", Tone::Muted));
            }
            let said = format!("{count} {}", words::change(change));
            pieces.push(Piece::new(said, Section::Evals(change).tone()));
        }
        // A run that was killed between two evals may show it in no other way.
        let experiments = 0..review.matrix.experiments.len();
        let not_run: usize = experiments.map(|experiment| review.not_run(experiment)).sum();
        if not_run > 0 && !pieces.is_empty() {
            pieces.push(Piece::new(" · ", Tone::Muted));
            pieces.push(Piece::new(format!("{not_run} not run this time"), Tone::Warning));
        }
        pieces
    }

    /// `q07  ✓✓✗ 0/3  the reason`
    pub fn eval(&self, eval: &ComparedEval) -> Vec<Piece> {
        let mut pieces = self.name(&eval.experiment, &eval.id);
        let history = words::recent(&eval.history);
        pieces.push(Piece::new(" ".repeat(self.history - history.len()), Tone::Plain));
        pieces.extend(history.iter().map(|&verdict| mark(verdict, "")));
        let tally = eval.result.tally;
        let score = words::score(tally);
        pieces.push(Piece::new(format!(" {score:>0$}  ", self.score), Tone::Plain));
        if tally.is_flaky() {
            pieces.push(Piece::new("flaky · ", Tone::Warning));
        }
        if eval.result.is_reused() {
            pieces.push(Piece::new("reused ", Tone::Gap));
        }
        if tally.errored > 0 && tally.decided() > 0 {
            pieces.push(mark(Some(Verdict::Errored), &format!("{} ", tally.errored)));
        }
        let reason = words::reason(&eval.result).unwrap_or_default();
        pieces.push(Piece::new(text::line(reason), Tone::Muted));
        pieces
    }

    /// `6× ✗ what they have in common`
    pub fn cause(&self, cause: &SharedCause) -> Vec<Piece> {
        vec![
            Piece::new(format!("{:>1$}× ", cause.attempts.len(), self.count), Tone::Plain),
            mark(Some(cause.verdict), " "),
            Piece::new(text::line(&cause.line), Tone::Plain),
        ]
    }

    /// `q07  #0  the reason`
    pub fn attempt(&self, attempt: &Attempt) -> Vec<Piece> {
        let experiment = attempt.experiment.as_deref().unwrap_or_default();
        let mut pieces = self.name(experiment, attempt.eval.as_deref().unwrap_or_default());
        let number = attempt.number.map_or("?".into(), |number| number.to_string());
        let reason = text::line(attempt.reason.as_deref().unwrap_or_default());
        pieces.push(Piece::new(format!("#{number}  "), Tone::Plain));
        pieces.push(Piece::new(reason, Tone::Muted));
        pieces
    }

    /// Each eval that a cause's attempts belong to, once.
    pub fn evals_of(&self, cause: &SharedCause) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for attempt in &cause.attempts {
            let eval = text::line(attempt.eval.as_deref().unwrap_or_default());
            match self.short_names.get(attempt.experiment.as_deref().unwrap_or_default()) {
                Some(experiment) => names.push(format!("{experiment}:{eval}")),
                None => names.push(eval),
            }
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    fn name(&self, experiment: &str, eval: &str) -> Vec<Piece> {
        let mut pieces = Vec::new();
        if let Some(short) = self.short_names.get(experiment) {
            pieces.push(Piece::new(column(short, self.short_name), Tone::Code));
        }
        pieces.push(Piece::new(column(&text::line(eval), self.eval), Tone::Plain));
        pieces
    }
}

/// `✗6 ⚠3 ✓45 `
pub fn counts(tally: Tally) -> Vec<Piece> {
    let counts = [
        (Some(Verdict::Failed), tally.failed),
        (Some(Verdict::Errored), tally.errored),
        (Some(Verdict::Passed), tally.passed),
        (Some(Verdict::Skipped), tally.skipped),
        (None, tally.unjudged),
    ];
    let some = counts.into_iter().filter(|(_, count)| *count > 0);
    some.map(|(verdict, count)| mark(verdict, &format!("{count} "))).collect()
}

/// None for a run that finished.
pub fn state(run: &EvalRun) -> Option<Piece> {
    Some(Piece::new(format!("{}  ", words::state(run)?), Tone::Warning))
}

pub(super) fn mark(verdict: Option<Verdict>, after: &str) -> Piece {
    let (glyph, tone) = words::mark(verdict);
    Piece::new(format!("{glyph}{after}"), tone)
}

/// A name and the gap after it. Names tend to differ at their ends.
pub(super) fn column(name: &str, cells: usize) -> String {
    text::pad(&text::fit_end(name, cells), cells + 2)
}
