//! The words that narrow every view of the browser.

use spanwatch_model::Attempt;
use spanwatch_model::insight::evals::EvalResult;
use spanwatch_report::figures;

#[derive(Default)]
pub struct Filter {
    words: Vec<String>,
}

impl Filter {
    pub fn new(typed: &str) -> Filter {
        Filter { words: typed.split_whitespace().map(str::to_lowercase).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// `labels` are words that hold for the attempt's eval, such as `flaky`.
    pub fn matches(&self, attempt: &Attempt, labels: &[&str]) -> bool {
        if self.is_empty() {
            return true;
        }
        let names = [&attempt.experiment, &attempt.eval, &attempt.model, &attempt.reason];
        let mut parts: Vec<&str> = names.into_iter().filter_map(Option::as_deref).collect();
        parts.push(figures::verdict(attempt.verdict));
        parts.extend(labels);
        if attempt.reused {
            parts.push("reused");
        }
        let text = parts.join(" ").to_lowercase();
        self.words.iter().all(|word| text.contains(word))
    }

    /// The attempts of a result that match. `label` holds for all of them.
    pub fn attempts(&self, result: &EvalResult, label: &str) -> Vec<Attempt> {
        let labels = [label, if result.tally.is_flaky() { "flaky" } else { "" }];
        result.attempts.iter().filter(|attempt| self.matches(attempt, &labels)).cloned().collect()
    }
}
