//! A search through all of a session's content, bodies on disk included.

use regex::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use super::bookmark::Bookmark;
use crate::fact::{BodyStore, Content, Field, Kind, Location};
use crate::insight::Place;
use crate::session::Session;
use crate::tree::{NodeRef, Version};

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

/// What the earlier runs of one search found, so that the next reads only what is new.
#[derive(Default)]
pub struct Searched {
    turns: FxHashMap<Version, Vec<Bookmark>>,
    /// Whether each text on disk matches.
    bodies: FxHashMap<Location, bool>,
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
        searched: &mut Searched,
        is_wanted: impl Fn() -> bool,
        mut report: impl FnMut(&Matches),
    ) -> Matches {
        let mut matches = Matches::default();
        let split = (from_turn + 1).min(session.turns.len());
        let turns = (0..split).rev().chain((split..session.turns.len()).rev());
        let mut earlier = std::mem::take(&mut searched.turns);
        for (done, turn) in turns.map(|turn| &session.turns[turn]).enumerate() {
            let found_before = matches.nodes.len();
            if let Some(known) = earlier.remove(&turn.version()) {
                matches.nodes.extend(known);
            } else {
                for node in turn.on_loan().nodes().rev() {
                    if !is_wanted() {
                        return matches;
                    }
                    if self.is_in(node, bodies, searched) {
                        matches.nodes.push(Bookmark::of(node));
                        if matches.nodes.len() == 1 {
                            report(&matches);
                        }
                    }
                }
            }
            let nodes = matches.nodes[found_before..].to_vec();
            searched.turns.insert(turn.version(), nodes);
            if (done + 1).is_multiple_of(TURNS_PER_REPORT) {
                report(&matches);
            }
        }
        matches.is_complete = true;
        matches
    }

    /// The node's first text that matches, whole.
    pub fn text_in(&self, node: NodeRef<'_>, bodies: &dyn BodyStore) -> Option<String> {
        for piece in pieces(node) {
            if let Some(text) = self.matching_body(piece, bodies) {
                return Some(text);
            }
            if self.regex.is_match(piece.preview()) {
                return Some(piece.preview().to_owned());
            }
        }
        self.is_in_name(node).then(|| node.name().to_owned())
    }

    fn is_in(&self, node: NodeRef<'_>, bodies: &dyn BodyStore, searched: &mut Searched) -> bool {
        for piece in pieces(node) {
            if self.regex.is_match(piece.preview()) {
                return true;
            }
            let Some(body) = piece.body() else { continue };
            let read = || self.matching_body(piece, bodies).is_some();
            if *searched.bodies.entry(body).or_insert_with(read) {
                return true;
            }
        }
        self.is_in_name(node)
    }

    fn matching_body(&self, piece: &Content, bodies: &dyn BodyStore) -> Option<String> {
        piece.body()?;
        bodies.text(piece).ok().filter(|text| self.regex.is_match(text))
    }

    /// A request is named after its model, which would match in every turn.
    fn is_in_name(&self, node: NodeRef<'_>) -> bool {
        node.kind() != Kind::Request && self.regex.is_match(node.name())
    }
}

fn pieces(node: NodeRef<'_>) -> impl Iterator<Item = &Content> {
    // A diff repeats its edit's input, in a form that nobody wrote.
    let fields =
        Field::ALL.into_iter().filter(|&field| field != Field::Diff && !field.is_only_in_request());
    fields.flat_map(move |field| node.get().pieces(field))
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
