//! An attempt's verdict, with what explains it unfolded.

use maud::{Markup, html};
use spanwatch_model::{Status, Verdict};

use super::blocks;
use crate::export::verdict::{Check, CheckResult, Judgement};
use crate::figures;

pub fn render(judgement: &Judgement) -> Markup {
    let is_explained = judgement.checks.iter().any(|check| check.result == CheckResult::NotMet);
    html! {
        div.verdict {
            div.line {
                (badge(judgement.verdict))
                b.words { (judgement.attempt) }
                @if let Some(score) = &judgement.score { span.note { (score) } }
            }
            @if let Some(error) = &judgement.error {
                div.parts { (blocks::labelled("error", error)) }
            } @else if let Some(reason) = &judgement.reason {
                @if !is_explained { p.line { (reason) } }
            }
            @for each in &judgement.checks { (check(each)) }
            @for change in &judgement.changes {
                details.step {
                    summary {
                        span.status { "±" }
                        span.words.code { (change.path) }
                        span.note { (change.kind) }
                    }
                    div.parts {
                        @if change.diff.is_empty() {
                            p.note { "Its contents were not saved." }
                        } @else {
                            (blocks::diff(&change.diff))
                        }
                    }
                }
            }
        }
    }
}

pub fn badge(verdict: Option<Verdict>) -> Markup {
    let colour = match verdict {
        Some(Verdict::Passed) => "completed",
        Some(Verdict::Failed | Verdict::Errored) => "failed",
        Some(Verdict::Skipped) | None => "skipped",
    };
    html! { span.badge.(colour) { (figures::verdict(verdict)) } }
}

fn check(check: &Check) -> Markup {
    let status = match check.result {
        CheckResult::Met => Status::Completed,
        CheckResult::NotMet | CheckResult::SoftlyNotMet => Status::Failed,
        CheckResult::NotEvaluated => Status::Unfinished,
    };
    html! {
        details.step open[check.result == CheckResult::NotMet] {
            summary {
                (blocks::status_mark(status))
                span.words { (check.name) }
                span.note { (check.result.name()) }
            }
            div.parts { @for (label, value) in &check.details { (blocks::pair(label, value)) } }
        }
    }
}
