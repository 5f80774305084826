//! The turns of a session that an export holds.

use std::ops::Range;
use std::str::FromStr;

use spanwatch_model::insight::TimeSplit;
use spanwatch_model::{NodeRef, Session, Time, Totals, Turn};

pub struct Excerpt<'a> {
    pub(super) session: &'a Session,
    /// Counted from zero.
    pub(super) positions: Range<usize>,
}

/// Turns as the screen numbers them, with both ends included: `3`, `3..5`, `3..` or `..5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TurnRange {
    first: usize,
    last: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum RangeError {
    #[error("write it like `3`, `3..5`, `3..` or `..5`")]
    Malformed,
    #[error("the first turn comes after the last")]
    Reversed,
    #[error("there is no turn {wanted}: the first is 1, and the last is {last}")]
    NoSuchTurn { wanted: usize, last: usize },
    #[error("the session has no turns")]
    NoTurns,
}

impl<'a> Excerpt<'a> {
    pub fn whole(session: &'a Session) -> Excerpt<'a> {
        Excerpt { session, positions: 0..session.turns.len() }
    }

    pub fn new(session: &'a Session, range: TurnRange) -> Result<Excerpt<'a>, RangeError> {
        let count = session.turns.len();
        if count == 0 {
            return Err(RangeError::NoTurns);
        }
        let last = range.last.unwrap_or(count);
        for wanted in [range.first, last] {
            if !(1..=count).contains(&wanted) {
                return Err(RangeError::NoSuchTurn { wanted, last: count });
            }
        }
        Ok(Excerpt { session, positions: range.first - 1..last })
    }

    pub(super) fn is_whole(&self) -> bool {
        self.positions.len() == self.session.turns.len()
    }

    pub(super) fn turns(&self) -> impl Iterator<Item = &'a Turn> + use<'a> {
        let session = self.session;
        self.positions.clone().map(move |position| &*session.turns[position])
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = NodeRef<'a>> + use<'a> {
        self.turns().flat_map(Turn::nodes)
    }

    /// An agent's own total covers all of a session, so a part has only the sum of its turns.
    pub(super) fn totals(&self) -> Totals {
        if self.is_whole() {
            return self.session.totals;
        }
        let mut totals = Totals::default();
        for turn in self.turns() {
            totals += turn.totals();
        }
        totals
    }

    pub(super) fn time_split(&self, now: Time) -> TimeSplit {
        self.turns().filter(|turn| !turn.root().is_copy()).map(|turn| turn.time_split(now)).sum()
    }

    /// Whether a moment lies within its turns.
    pub(super) fn covers(&self, moment: Time) -> bool {
        if self.is_whole() {
            return true;
        }
        let turns = &self.session.turns;
        (turns[self.positions.start].start()..=turns[self.positions.end - 1].last())
            .contains(&moment)
    }
}

impl FromStr for TurnRange {
    type Err = RangeError;

    fn from_str(written: &str) -> Result<TurnRange, RangeError> {
        let (first, last) = written.split_once("..").unwrap_or((written, written));
        let (first, last) = (number(first)?, number(last.strip_prefix('=').unwrap_or(last))?);
        match (first, last) {
            (None, None) => Err(RangeError::Malformed),
            (Some(first), Some(last)) if first > last => Err(RangeError::Reversed),
            _ => Ok(TurnRange { first: first.unwrap_or(1), last }),
        }
    }
}

fn number(written: &str) -> Result<Option<usize>, RangeError> {
    match written.trim() {
        "" => Ok(None),
        digits => digits.parse().map(Some).map_err(|_| RangeError::Malformed),
    }
}
