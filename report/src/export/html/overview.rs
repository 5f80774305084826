//! The top of a session: what it is, its totals, and its turns at a glance.

use maud::{Markup, html};
use spanwatch_model::Counted;
use spanwatch_model::insight::TimeSplit;

use super::{Chapter, blocks, verdict};
use crate::export::excerpt::Excerpt;
use crate::export::overview::{Overview, topic};
use crate::{figures, finding};

/// A longer list starts folded, so that the conversation stays near the top.
const MOST_UNFOLDED: usize = 8;

/// For a page of several sessions.
pub fn sessions(overviews: &[Overview]) -> Markup {
    html! {
        nav {
            h1 { (figures::plural(overviews.len() as u64, "session")) }
            @for (overview, number) in overviews.iter().zip(1..) {
                a.line href={ "#session-" (number) } {
                    span.words { (overview.title) }
                    span.note { @if let Some(started) = &overview.started { (started) } }
                    @if let Some(judgement) = &overview.judgement { (verdict::badge(judgement.verdict)) }
                    span.took { (figures::took(overview.time)) }
                    span.took { (figures::cost(&overview.totals)) }
                }
            }
        }
    }
}

impl Chapter<'_> {
    pub(super) fn overview(&self, excerpt: &Excerpt<'_>, overview: &Overview) -> Markup {
        let Overview { agent, folder, started, range, .. } = overview;
        let facts: Vec<&str> =
            [agent, folder, started, range].into_iter().filter_map(Option::as_deref).collect();
        html! {
            header #{ "session-" (self.number) } {
                h1 { (overview.title) }
                p.note { (facts.join(" · ")) }
                @if let Some(judgement) = &overview.judgement { (verdict::render(judgement)) }
                @if overview.has_figures() { (totals(overview)) }
                @if excerpt.positions.len() > 1 { (self.contents(excerpt)) }
                (changed_files(overview))
                (self.findings(overview))
            }
        }
    }

    fn contents(&self, excerpt: &Excerpt<'_>) -> Markup {
        let length = |split: &TimeSplit| split.total().value().unwrap_or_default().as_secs_f64();
        let lengths = excerpt.turns().map(|turn| length(&turn.time_split(self.now)));
        let longest = lengths.fold(f64::MIN_POSITIVE, f64::max);
        let lines = html! {
            @for (turn, number) in excerpt.turns().zip(excerpt.positions.start + 1..) {
                @let split = turn.time_split(self.now);
                a.line href={ "#" (self.anchor(number)) } {
                    span.number { (number) }
                    (blocks::status_mark(turn.root().status()))
                    span.words { (topic(turn.root(), self.texts).unwrap_or_default()) }
                    span.track { (split_bar(&split, 100.0 * length(&split) / longest)) }
                    span.took { (figures::took(turn.root().duration(self.now))) }
                    span.took {
                        @if turn.totals().tokens.total().is_some() { (figures::cost(&excerpt.session.turn_totals(turn))) }
                    }
                }
            }
        };
        list("Turns", excerpt.positions.len(), lines)
    }

    fn findings(&self, overview: &Overview) -> Markup {
        let lines = html! {
            @for found in &overview.findings {
                a.line href={ "#" (self.anchor(found.turn)) } {
                    span.took { "Turn " (found.turn) }
                    span { (found.sentence) }
                }
            }
        };
        list("Findings", overview.findings.len(), lines)
    }
}

fn totals(overview: &Overview) -> Markup {
    let Overview { totals, split, .. } = overview;
    let tiles = [
        ("Time", figures::took(overview.time)),
        ("Cost", figures::cost(totals)),
        ("Tokens", figures::all_tokens(totals)),
        ("Requests", overview.count(Counted::REQUESTS)),
        ("Calls", overview.count(Counted::TOOL_CALLS)),
    ];
    html! {
        div.totals {
            dl { @for (name, figure) in tiles { div { dt { (name) } dd { (figure) } } } }
            (split_bar(split, 100.0))
            p.legend {
                @for share in split.shares() {
                    span { i.(phase_class(share.phase.name())) {} (finding::share(share)) }
                }
            }
            p.note {
                (overview.work()) br;
                "Tokens: " (figures::tokens(totals))
                @if let Some(reasons) = figures::missing_tokens(totals) { br; (reasons) }
                @if !overview.unpriced_models.is_empty() {
                    br; "No price for " (overview.unpriced_models.join(", ")) "."
                }
                br; "Session " (overview.id) ", " (overview.state)
            }
        }
    }
}

/// `width` is in percent.
fn split_bar(split: &TimeSplit, width: f64) -> Markup {
    html! {
        span.split style={ "width:" (format!("{width:.1}")) "%" } {
            @for share in split.shares() {
                @let grow = format!("flex:{}", share.percent.value().unwrap_or(0));
                i.(phase_class(share.phase.name())) style=(grow) title=(finding::share(share)) {}
            }
        }
    }
}

fn phase_class(name: &str) -> String {
    name.replace(' ', "-")
}

fn changed_files(overview: &Overview) -> Markup {
    let lines = html! {
        @for (path, counts) in &overview.changed_files {
            div.line {
                span.words.code { (path) }
                @if let Some(counts) = counts { (blocks::line_counts(*counts)) }
            }
        }
    };
    list("Files changed", overview.changed_files.len(), lines)
}

fn list(title: &str, count: usize, lines: Markup) -> Markup {
    html! {
        @if count > 0 {
            details.list open[count <= MOST_UNFOLDED] {
                summary { b { (title) } span.note { (count) } }
                (lines)
            }
        }
    }
}
