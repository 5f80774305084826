//! The sentence for each finding, and the words for a split of time.

use spanwatch_model::insight::{Finding, MissCause, Rule, Share, TimeSplit};
use spanwatch_model::{Cost, Figure, Kind, Session};

use crate::{figures, text};

/// It names tools and quotes no content, so it can go anywhere that the figures can.
pub fn sentence(finding: &Finding, session: &Session) -> String {
    let node = finding.place.within(session);
    let name = text::line(node.name());
    let tool = if name.is_empty() { "A tool" } else { &name };
    match finding.rule {
        Rule::Loop { rounds, calls_per_round: 1 } => {
            format!("{tool} ran {rounds} times in a row with the same input and result.")
        }
        Rule::Loop { rounds, calls_per_round } => {
            format!(
                "The same {calls_per_round} calls, from {tool} on, ran {rounds} times with the \
                 same results."
            )
        }
        Rule::Failures { count } => format!("{tool} failed {count} times in a row."),
        Rule::Retries { count, lost } => {
            let took = if lost.value().is_none_or(|lost| lost.is_zero()) {
                String::new()
            } else {
                format!(", which took {}", figures::took(lost))
            };
            format!("The API failed {}{took}.", figures::plural(count, "time"))
        }
        Rule::CacheMiss { tokens, extra, cause } => cache_miss(tokens, extra, cause),
        Rule::CacheMisses { count, tokens, extra } => {
            let (requests, tokens) = (figures::plural(count, "request"), figures::count(tokens));
            format!("{requests} missed the cache, by {tokens} tokens in all{}.", for_more(extra))
        }
        Rule::Swell { tokens } => {
            format!("{tool}'s result added ≈{} tokens to the context.", figures::count(tokens))
        }
        Rule::Silent { since } => {
            let open = if node.kind() == Kind::Tool { tool } else { "the turn" };
            format!(
                "Nothing has arrived for {}, and {open} has not ended.",
                figures::duration(since)
            )
        }
    }
}

fn cache_miss(tokens: u64, extra: Option<Cost>, cause: MissCause) -> String {
    let why = match cause {
        MissCause::OtherModel => " after a change of model".to_owned(),
        MissCause::Expired { pause, .. } => format!(" after {} idle", figures::duration(pause)),
        MissCause::OtherSetup => " after a change to the system prompt or the tools".to_owned(),
        MissCause::Unknown => String::new(),
    };
    format!("{} tokens missed the cache{why}{}.", figures::count(tokens), for_more(extra))
}

fn for_more(extra: Option<Cost>) -> String {
    match extra {
        Some(extra) => format!(", for {} more", figures::dollars(Figure::Estimated(extra), 2)),
        None => String::new(),
    }
}

/// A few cells for its node's row.
pub fn mark(finding: &Finding) -> String {
    match finding.rule {
        Rule::Loop { rounds, .. } => format!("×{rounds}"),
        rule => format!("⚠ {}", word(rule)),
    }
}

/// A request that failed was not always tried again.
pub fn word(rule: Rule) -> &'static str {
    match rule {
        Rule::Retries { count: 1, .. } => "API error",
        rule => rule.name(),
    }
}

/// `model 14% tools 28% you 58%`.
pub fn shares(split: &TimeSplit) -> String {
    split.shares().into_iter().map(share).collect::<Vec<_>>().join(" ")
}

/// `you ≈58%`.
pub fn share(share: Share) -> String {
    format!("{} {}", share.phase.name(), percent(share))
}

pub fn percent(share: Share) -> String {
    figures::marked(share.percent, |percent| format!("{percent}%"))
}
