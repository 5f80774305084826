//! A search through all of a session's content, bodies on disk included.

use regex::{Regex, RegexBuilder};

use super::bookmark::Bookmark;
use crate::fact::{BodyStore, Field, Kind};
use crate::insight::Place;
use crate::session::Session;
use crate::tree::NodeRef;

/// Partial results are reported at the first match, and each time this many turns are done.
const TURNS_PER_REPORT: usize = 500;

#[derive(Clone, Debug)]
pub struct Search {
    regex: Regex,
    ignores_case: bool,
}

/// What is wrong with a pattern, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

#[derive(Clone, Debug, Default)]
pub struct Matches {
    /// In the order in which they were found.
    pub nodes: Vec<Bookmark>,
    /// Whether the whole session has been searched.
    pub is_complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Search {
    /// Case matters only if the pattern has a capital letter.
    pub fn new(pattern: &str) -> Result<Search, PatternError> {
        let ignores_case = !has_capital(pattern);
        let regex =
            RegexBuilder::new(pattern).case_insensitive(ignores_case).multi_line(true).build()?;
        Ok(Search { regex, ignores_case })
    }

    pub fn ignores_case(&self) -> bool {
        self.ignores_case
    }

    pub fn regex(&self) -> &Regex {
        &self.regex
    }

    /// Goes backwards from the end of `from_turn`, and then round from the end of the session. It
    /// gives `report` what it has so far, and gives up once `is_wanted` says no.
    pub fn run(
        &self,
        session: &Session,
        from_turn: usize,
        bodies: &dyn BodyStore,
        is_wanted: impl Fn() -> bool,
        mut report: impl FnMut(&Matches),
    ) -> Matches {
        let mut matches = Matches::default();
        let split = (from_turn + 1).min(session.turns.len());
        let turns = (0..split).rev().chain((split..session.turns.len()).rev());
        for (searched, turn) in turns.enumerate() {
            for node in session.turns[turn].nodes().rev() {
                if !is_wanted() {
                    return matches;
                }
                if self.text_in(node, bodies).is_some() {
                    matches.nodes.push(Bookmark::of(node));
                    if matches.nodes.len() == 1 {
                        report(&matches);
                    }
                }
            }
            if (searched + 1).is_multiple_of(TURNS_PER_REPORT) {
                report(&matches);
            }
        }
        matches.is_complete = true;
        matches
    }

    /// The node's first text that matches, whole.
    pub fn text_in(&self, node: NodeRef<'_>, bodies: &dyn BodyStore) -> Option<String> {
        for piece in Field::ALL.into_iter().flat_map(|field| node.get().pieces(field)) {
            if piece.body().is_some()
                && let Ok(text) = bodies.text(piece)
                && self.regex.is_match(&text)
            {
                return Some(text);
            }
            if self.regex.is_match(piece.preview()) {
                return Some(piece.preview().to_owned());
            }
        }
        // A request is named after its model, which would match in every turn.
        let is_named = node.kind() != Kind::Request && self.regex.is_match(node.name());
        is_named.then(|| node.name().to_owned())
    }
}

impl Matches {
    /// The match after or before a node, going round at the ends.
    pub fn next(&self, session: &Session, from: Place, direction: Direction) -> Option<Place> {
        let start = session.turns[from.turn].start();
        let in_turn = self.nodes.iter().filter(|found| found.turn_start == start);
        let in_turn = in_turn.filter_map(|found| found.find(session));
        let nearest = match direction {
            Direction::Forward => in_turn.filter(|place| *place > from).min(),
            Direction::Backward => in_turn.filter(|place| *place < from).max(),
        };
        if nearest.is_some() {
            return nearest;
        }

        // Reversed, a turn's matches are in order. Of equals, `min_by_key` takes the first and
        // `max_by_key` the last.
        let all = || self.nodes.iter().rev();
        let turn_start = |found: &&Bookmark| found.turn_start;
        let in_another_turn = match direction {
            Direction::Forward => {
                let later = all().filter(|found| found.turn_start > start);
                later.min_by_key(turn_start).or_else(|| all().min_by_key(turn_start))
            }
            Direction::Backward => {
                let earlier = all().filter(|found| found.turn_start < start);
                earlier.max_by_key(turn_start).or_else(|| all().max_by_key(turn_start))
            }
        };
        in_another_turn?.find(session)
    }
}

impl From<regex::Error> for PatternError {
    /// The library's message draws the pattern and a caret first, and ends with the reason.
    fn from(error: regex::Error) -> PatternError {
        let message = error.to_string();
        let reason = message.lines().last().unwrap_or_default();
        PatternError(reason.trim_start_matches("error: ").to_owned())
    }
}

/// The letter of an escape such as `\S` does not count.
fn has_capital(pattern: &str) -> bool {
    let mut previous = None;
    for letter in pattern.chars() {
        if letter.is_uppercase() && previous != Some('\\') {
            return true;
        }
        previous = Some(letter);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_matters_only_with_a_capital_that_is_no_escape() {
        let finds = |pattern: &str, text: &str| Search::new(pattern).unwrap().regex.is_match(text);
        assert!(finds("error", "ERROR"));
        assert!(finds(r"e\Sror", "ERROR"));
        assert!(!finds("Error", "ERROR"));
    }
}
