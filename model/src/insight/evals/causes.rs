//! Groups failures whose reasons differ only in numbers, ids and paths.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::fact::{Attempt, Stage, Verdict};

const NO_REASON: &str = "no reason was saved";

type Words<'a> = Vec<Cow<'a, str>>;

#[derive(Clone, Debug)]
pub struct SharedCause {
    /// What the attempts' reasons have in common, with `…` where they differ.
    pub line: String,
    pub verdict: Verdict,
    pub stage: Stage,
    pub attempts: Vec<Attempt>,
}

pub(super) fn group<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Vec<SharedCause> {
    let mut groups: BTreeMap<(Stage, Verdict, Words<'_>), Vec<Attempt>> = BTreeMap::new();
    for attempt in attempts {
        if let Some(verdict @ (Verdict::Failed | Verdict::Errored)) = attempt.verdict {
            let key = (attempt.stage, verdict, masked_words(cause(attempt)));
            groups.entry(key).or_default().push(attempt.clone());
        }
    }
    let mut causes = Vec::new();
    for ((stage, verdict, _), attempts) in groups {
        causes.push(SharedCause { line: shared_line(&attempts), verdict, stage, attempts });
    }
    causes.sort_by_key(|cause| (cause.stage, Reverse(cause.attempts.len())));
    causes
}

fn reason(attempt: &Attempt) -> &str {
    attempt.reason.as_deref().unwrap_or(NO_REASON)
}

fn cause(attempt: &Attempt) -> &str {
    attempt.cause.as_deref().unwrap_or(reason(attempt))
}

/// ```text
/// 429 from req_41 in /tmp/a/b.js    →    # from # in #
/// ```
fn masked_words(line: &str) -> Words<'_> {
    static VARIES: LazyLock<Regex> = LazyLock::new(|| {
        let path = r"[\w.@~:-]*(?:/+[\w.@~+-]+){2,}/?|[\w.@-]*/[\w@-]+\.\w+";
        let number_or_id = r"[\w.-]*[0-9][\w.-]*";
        Regex::new(&format!("(?-u){path}|{number_or_id}")).expect("the pattern is valid")
    });
    line.split_whitespace().map(|word| VARIES.replace_all(word, "#")).collect()
}

/// The whole reasons say more than their causes, so they are used if they too are alike.
fn shared_line(attempts: &[Attempt]) -> String {
    let first = masked_words(reason(&attempts[0]));
    let are_alike = attempts.iter().all(|attempt| masked_words(reason(attempt)) == first);
    let line_of = if are_alike { reason } else { cause };

    let mut shared: Vec<&str> = line_of(&attempts[0]).split_whitespace().collect();
    for attempt in attempts {
        for (kept, word) in shared.iter_mut().zip(line_of(attempt).split_whitespace()) {
            if *kept != word {
                *kept = "…";
            }
        }
    }
    shared.dedup_by(|a, b| *a == "…" && *b == "…");
    shared.join(" ")
}
