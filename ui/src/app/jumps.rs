//! Jumps to a turn or a problem. They look in the whole session, and the player seeks to what they
//! find, since it may lie in the future.

use std::collections::BTreeSet;
use std::ops::Range;

use spanwatch_model::insight::Place;
use spanwatch_model::query::{Bookmark, Direction};
use spanwatch_model::{Kind, NodeRef, Session, Time};
use spanwatch_report::finding;

use super::App;
use super::preloading::load_around;
use crate::job::Job;

/// The result is None if the session has no problem.
pub type ProblemSearch = Job<(Origin, Direction), Option<Destination>>;

/// What a key can jump to.
#[derive(Clone, Copy)]
enum Landmark {
    Turn,
    Problem,
}

/// Where a jump starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Player(Time),
    Cursor(Place),
    /// No row is selected.
    Nowhere,
}

/// A landmark's node, and where the player goes for it.
#[derive(Clone, Copy)]
struct Stop {
    place: Place,
    at: Time,
}

/// A stop in a form that holds in later snapshots.
pub struct Destination {
    node: Bookmark,
    at: Time,
    finding: Option<String>,
}

impl App {
    pub(super) fn go_to_turn(&mut self, direction: Direction) {
        let Some(whole) = self.data.session.clone() else { return };
        let Some(stop) = Landmark::Turn.next(&whole, self.origin(), direction) else {
            return self.tell(match direction {
                Direction::Forward => "No later turn.",
                Direction::Backward => "No earlier turn.",
            });
        };
        if self.player.is_some() {
            self.seek(stop.at);
            self.outline.follow();
        } else {
            self.arrive(Destination::of(stop, &whole));
        }
    }

    pub(super) fn go_to_problem(&mut self, direction: Direction) {
        let Some(whole) = self.data.session.clone() else { return };
        let (origin, direction) = match self.origin() {
            // From the end, the nearest problem is the latest one.
            Origin::Cursor(_) if self.outline.is_following() => {
                (Origin::Nowhere, Direction::Backward)
            }
            origin => (origin, direction),
        };
        if !whole.turns.iter().any(|turn| turn.is_on_shelf()) {
            self.problem_search.cancel();
            return self.arrive_at_problem(next_problem(&whole, origin, direction));
        }
        self.problem_search.request((origin, direction), &self.data.host, move |progress| {
            let found = next_problem(&whole, origin, direction);
            if let Some(found) = &found {
                load_around(&whole, found.node.likely_turn(&whole));
            }
            progress.publish(found);
        });
    }

    pub(super) fn go_to_found_problem(&mut self) {
        if let Some(found) = self.problem_search.take() {
            // The same request can then be made again.
            self.problem_search.cancel();
            self.arrive_at_problem(found);
        }
    }

    fn origin(&mut self) -> Origin {
        match &self.player {
            Some(player) => Origin::Player(player.position),
            None => self.selected().map_or(Origin::Nowhere, Origin::Cursor),
        }
    }

    fn arrive_at_problem(&mut self, found: Option<Destination>) {
        match found {
            Some(problem) => self.arrive(problem),
            None => self.tell("No problem."),
        }
    }

    fn arrive(&mut self, destination: Destination) {
        let Some(session) = self.data.session.as_ref().map(|whole| whole.key()) else { return };
        self.seek(destination.at);
        self.show_node(session, destination.node);
        if let Some(sentence) = destination.finding {
            self.tell(sentence);
        }
    }
}

/// Past the last problem the cursor goes round to the first, but the player stays at the last.
fn next_problem(whole: &Session, origin: Origin, direction: Direction) -> Option<Destination> {
    if let Some(next) = Landmark::Problem.next(whole, origin, direction) {
        return Some(Destination::of(next, whole));
    }
    let mut all = Landmark::Problem.in_turns(whole, 0..whole.turns.len());
    let stop = match (direction, origin) {
        (Direction::Forward, Origin::Player(_)) => all.next_back(),
        (Direction::Backward, Origin::Player(_)) => all.next(),
        (Direction::Forward, _) => all.next(),
        (Direction::Backward, _) => all.next_back(),
    };
    Some(Destination::of(stop?, whole))
}

impl Destination {
    fn of(Stop { place, at }: Stop, whole: &Session) -> Destination {
        let finding = whole.findings_at(place).first().map(|found| finding::sentence(found, whole));
        Destination { node: Bookmark::at(place, whole), at, finding }
    }
}

impl Landmark {
    /// The nearest one by time from the player, or by row from the cursor.
    fn next(self, whole: &Session, origin: Origin, direction: Direction) -> Option<Stop> {
        let end = whole.turns.len();
        match (origin, direction) {
            (Origin::Player(from), Direction::Forward) => {
                self.in_turns(whole, 0..end).filter(|it| it.at > from).min_by_key(|it| it.at)
            }
            (Origin::Player(from), Direction::Backward) => {
                self.in_turns(whole, 0..end).filter(|it| it.at < from).max_by_key(|it| it.at)
            }
            (Origin::Cursor(from), Direction::Forward) => {
                self.in_turns(whole, from.turn..end).find(|it| it.place > from)
            }
            (Origin::Cursor(from), Direction::Backward) => {
                self.in_turns(whole, 0..from.turn + 1).rfind(|it| it.place < from)
            }
            (Origin::Nowhere, _) => None,
        }
    }

    fn in_turns(
        self,
        session: &Session,
        turns: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Stop> {
        turns.flat_map(move |turn| match self {
            Landmark::Turn => vec![self.stop(turn, session.turns[turn].root())],
            Landmark::Problem => problems(session, turn),
        })
    }

    /// The player goes to a turn's start, but to the end of what went wrong.
    fn stop(self, turn: usize, node: NodeRef<'_>) -> Stop {
        let at = match (self, node.kind()) {
            (Landmark::Turn, Kind::Turn) => node.began(),
            _ => node.end().unwrap_or(node.start()),
        };
        Stop { place: Place::of(turn, node), at }
    }
}

/// The nodes of a turn that went wrong or have a finding. A loop is one problem, however often it
/// failed.
fn problems(session: &Session, turn: usize) -> Vec<Stop> {
    let session = session.on_loan_for_findings(turn);
    let with_findings: BTreeSet<usize> =
        session.findings_in(turn).iter().map(|found| found.place.node).collect();
    let mut stops = Vec::new();
    for node in session.turns[turn].nodes() {
        let went_wrong = node.is_problem() && node.repeat_of().is_none();
        if went_wrong || with_findings.contains(&node.index) {
            stops.push(Landmark::Problem.stop(turn, node));
        }
    }
    stops
}
