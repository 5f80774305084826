//! Whether two requests are one, as reported by two instrumentations that know nothing of each
//! other.

use crate::derive::tolerance::{JITTER, PAIRING_WINDOW};
use crate::fact::{Entity, Field, Note, Outcome, Time};

/// One instrumentation never reports a request twice, however alike two requests are.
pub fn are_twins(a: &Entity, b: &Entity) -> bool {
    let libraries = a.note(Note::Library).zip(b.note(Note::Library));
    let libraries_differ = libraries.is_some_and(|(a, b)| a != b);
    // Some dumps leave the library out, and some applications lend every library their tracer.
    let names_differ = a.note(Note::Span).zip(b.note(Note::Span)).is_some_and(|(a, b)| a != b);
    let end_together = a.end().zip(b.end()).is_some_and(|(a, b)| a.distance(b) <= PAIRING_WINDOW);
    if !(libraries_differ || names_differ) || !end_together {
        return false;
    }
    if a.id().is_some() && a.id() == b.id() && (is_around(a, b) || is_around(b, a)) {
        return true;
    }
    match (counts(a), counts(b)) {
        (Some(first), Some(second)) if first != second => false,
        (Some(_), Some(_)) if libraries.is_some() => libraries_differ,
        _ => are_in_step(a, b),
    }
}

fn counts(request: &Entity) -> Option<(u64, u64)> {
    let tokens = request.usage()?.tokens;
    Some((tokens.prompt()?, tokens.output?))
}

/// With no tokens to go by, two spans must begin and end together, and contradict in nothing.
fn are_in_step(a: &Entity, b: &Entity) -> bool {
    let together = |a, b| Option::zip(a, b).is_some_and(|(a, b)| Time::distance(a, b) <= JITTER);
    let has_failed = |request: &Entity| request.outcome() == Some(Outcome::Failed);
    let prompts = shown_prompt(a).zip(shown_prompt(b));
    together(a.start(), b.start())
        && together(a.end(), b.end())
        && (is_around(a, b) || is_around(b, a))
        && has_failed(a) == has_failed(b)
        && prompts.is_none_or(|(a, b)| a == b)
        && (is_version_of(a.name(), b.name()) || is_version_of(b.name(), a.name()))
}

fn is_around(outer: &Entity, inner: &Entity) -> bool {
    outer.start().is_some() && outer.start() <= inner.start() && inner.end() <= outer.end()
}

fn shown_prompt(request: &Entity) -> Option<u64> {
    let prompt = request.first_piece(Field::Prompt)?;
    if prompt.is_withheld() { None } else { Some(prompt.hash()) }
}

/// `gpt-4o-2024-08-06` is a version of `openai/gpt-4o`, and `gpt-4o-mini` is not.
fn is_version_of(answered: &str, asked: &str) -> bool {
    let asked = asked.rsplit('/').next().unwrap_or(asked);
    let Some(rest) = answered.strip_prefix(asked) else { return answered.ends_with(asked) };
    rest.bytes().all(|byte| byte.is_ascii_digit() || b"-@".contains(&byte))
}
