//! Search through all of a session's content, bodies on disk included, off the drawing thread.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use spanwatch_model::{BodyStore, Field, NodeRef, Session};

use crate::Host;
use crate::job::{Job, Progress};
use crate::outline::{Anchor, Spot};

/// Partial results are shown after the first match, and then after this many turns.
const TURNS_PER_REPORT: usize = 500;

#[derive(Default)]
pub struct Search {
    pub pattern: Option<Regex>,
    pub found: Found,
    job: Job<(String, usize), Found>,
}

#[derive(Clone, Default)]
pub struct Found {
    /// In the order in which they were found: backwards from where the search began, and round from
    /// the end.
    pub matches: Vec<Anchor>,
    pub finished: bool,
}

/// Case matters only if the pattern has a capital letter. The error is one line.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    let has_capital = pattern
        .split('\\')
        .enumerate()
        .any(|(index, part)| part.chars().skip(index.min(1)).any(char::is_uppercase));
    let built = RegexBuilder::new(pattern).case_insensitive(!has_capital).multi_line(true).build();
    built.map_err(|error| {
        error
            .to_string()
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .to_owned()
    })
}

impl Search {
    pub fn start(
        &mut self,
        pattern: Regex,
        session: &Arc<Session>,
        from_turn: usize,
        host: &Arc<dyn Host>,
    ) {
        let request = (pattern.as_str().to_owned(), Arc::as_ptr(session).addr());
        let (session, owner, regex) = (session.clone(), host.clone(), pattern.clone());
        if self.job.request(request, host, move |progress| {
            run(&regex, &session, from_turn, owner.bodies(), progress)
        }) {
            (self.pattern, self.found) = (Some(pattern), Found::default());
        }
    }

    /// Takes in new results, and returns the first match when it has just been found.
    pub fn poll(&mut self) -> Option<Anchor> {
        let found = self.job.take()?;
        let had_none = std::mem::replace(&mut self.found, found).matches.is_empty();
        self.found.matches.first().copied().filter(|_| had_none)
    }

    /// The match after or before a node, going round at the ends.
    pub fn next(&self, session: &Session, from: Spot, forward: bool) -> Option<Spot> {
        let start = session.turns[from.turn].start();
        let in_turn = self
            .found
            .matches
            .iter()
            .filter(|found| found.turn_start == start)
            .filter_map(|found| found.find(session));
        let later = |found: &&Anchor| {
            if forward { found.turn_start > start } else { found.turn_start < start }
        };
        // Within a turn the matches were found last to first.
        let all = || self.found.matches.iter();
        let elsewhere = match forward {
            true => all()
                .rev()
                .filter(later)
                .min_by_key(|found| found.turn_start)
                .or(all().rev().min_by_key(|found| found.turn_start)),
            false => all()
                .rev()
                .filter(later)
                .max_by_key(|found| found.turn_start)
                .or(all().rev().max_by_key(|found| found.turn_start)),
        };
        let nearby = if forward {
            in_turn.filter(|spot| *spot > from).min()
        } else {
            in_turn.filter(|spot| *spot < from).max()
        };
        nearby.or_else(|| elsewhere?.find(session))
    }
}

fn run(
    pattern: &Regex,
    session: &Session,
    from_turn: usize,
    bodies: &dyn BodyStore,
    progress: &Progress<Found>,
) {
    let mut found = Found::default();
    let from = (from_turn + 1).min(session.turns.len());
    for (searched, turn) in (0..from).rev().chain((from..session.turns.len()).rev()).enumerate() {
        for node in session.turns[turn].nodes().rev() {
            if !progress.is_wanted() {
                return;
            }
            if matches(pattern, node, bodies) {
                found.matches.push(Anchor::of(node));
                if found.matches.len() == 1 {
                    progress.publish(found.clone());
                }
            }
        }
        if searched % TURNS_PER_REPORT == TURNS_PER_REPORT - 1 {
            progress.publish(found.clone());
        }
    }
    progress.publish(Found { finished: true, ..found });
}

fn matches(pattern: &Regex, node: NodeRef<'_>, bodies: &dyn BodyStore) -> bool {
    let mut pieces = Field::ALL
        .into_iter()
        .filter_map(|field| node.content(field))
        .flat_map(|(_, pieces)| pieces);
    let in_body = |piece: &spanwatch_model::Content| {
        piece.body().is_some() && bodies.text(piece).is_ok_and(|text| pattern.is_match(&text))
    };
    (node.kind() != spanwatch_model::Kind::Request && pattern.is_match(node.name()))
        || pieces.any(|piece| pattern.is_match(&piece.preview()) || in_body(piece))
}
