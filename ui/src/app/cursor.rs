//! Moving the cursor, which the tree, the events and the prompts share.

use std::collections::BTreeSet;
use std::ops::Range;

use spanwatch_model::insight::Place;
use spanwatch_model::query::Direction;
use spanwatch_model::{Kind, NodeRef, Session, Time};
use spanwatch_report::finding;

use super::App;
use crate::keymap::Action;
use crate::list::{self, TO_END, TO_START};
use crate::panes::Pane;
use crate::panes::prompts::{self, Scope};

/// What a key can jump to.
#[derive(Clone, Copy)]
enum Landmark {
    Turn,
    Problem,
}

impl App {
    pub(super) fn selected(&mut self) -> Option<Place> {
        self.outline.selected(self.data.shown()?, self.data.now())
    }

    /// Puts the cursor on a node of the session on screen.
    pub(super) fn reveal(&mut self, place: Place) {
        if let Some(session) = self.data.shown() {
            self.outline.reveal(session, place, self.panes.tree.height(), self.data.now());
        }
    }

    pub(super) fn move_in_focus(&mut self, action: Action) {
        let page = match self.panes.focus {
            Pane::Events => self.panes.events.height(),
            Pane::Detail => self.panes.detail.height(),
            Pane::Verdict => self.panes.verdict.height(),
            Pane::Tree | Pane::Prompts => self.panes.tree.height() as u16,
        };
        if let Some(steps) = list::steps(action, page) {
            self.scroll(self.panes.focus, steps);
        }
    }

    pub(super) fn scroll(&mut self, pane: Pane, steps: isize) {
        let Some(session) = self.data.shown().cloned() else { return };
        let (height, now) = (self.panes.tree.height(), self.data.now());
        self.choice.pin();
        match (pane, steps) {
            (Pane::Detail, _) => self.panes.detail.scroll(steps),
            (Pane::Verdict, _) => self.panes.verdict.scroll(steps),
            (_, TO_END) => {
                self.player = None;
                self.outline.follow();
            }
            (Pane::Prompts, _) => self.step_in_prompts(steps),
            (_, TO_START) => self.outline.go_to_start(&session, now),
            (Pane::Tree, _) => self.outline.step(&session, steps, height, now),
            (Pane::Events, _) => self.step_in_events(&session, steps),
        }
    }

    fn step_in_events(&mut self, session: &Session, steps: isize) {
        let cursor = if self.outline.is_following() { None } else { self.selected() };
        if let Some(place) = self.panes.events.step(session, cursor, steps) {
            self.reveal(place);
        } else if steps > 0 {
            self.outline.follow();
        }
    }
}

/// Prompts.
impl App {
    pub(super) fn prompt_scope(&self) -> Scope {
        if self.player.is_some() { Scope::ShownSession } else { Scope::AllSessions }
    }

    /// The prompt that the cursor is on, or on whose call it is.
    pub(super) fn selected_prompt(&mut self) -> Option<usize> {
        let place = self.selected()?;
        let prompts = prompts::list(&self.data.context(), self.prompt_scope());
        prompts::position(&prompts, place.within(self.data.shown()?))
    }

    fn step_in_prompts(&mut self, steps: isize) {
        let last = prompts::list(&self.data.context(), self.prompt_scope()).len().saturating_sub(1);
        let next = self.selected_prompt().map_or(0, |from| from.saturating_add_signed(steps));
        self.show_prompt(next.min(last));
    }

    pub(super) fn show_longest_wait(&mut self) {
        if self.hides_live_prompt() {
            self.uncover_prompts();
        }
        self.reveal_card();
        let prompts = prompts::list(&self.data.context(), self.prompt_scope());
        if prompts.first().is_some_and(|prompt| prompt.wait.is_open()) {
            self.close_pages();
            self.show_prompt(0);
        } else {
            self.tell("Nothing is waiting for you.");
        }
    }

    pub(super) fn show_prompt(&mut self, index: usize) {
        let prompts = prompts::list(&self.data.context(), self.prompt_scope());
        let Some(prompt) = prompts.get(index) else { return };
        let offer = self.data.control.offer_for(&prompt.wait).map(|offer| offer.id);
        self.show(prompt.session.key(), Some(prompt.wait.key()));
        if let Some(offer) = offer {
            self.put_on_card(offer);
            self.reveal_card();
        }
    }
}

/// Jumps to a turn or a problem. They look in the whole session, and the player seeks to what they
/// find, since it may lie in the future.
impl App {
    pub(super) fn go_to_turn(&mut self, direction: Direction) {
        let Some(whole) = self.data.session.clone() else { return };
        let Some(place) = self.next_landmark(&whole, Landmark::Turn, direction) else {
            return self.tell(match direction {
                Direction::Forward => "No later turn.",
                Direction::Backward => "No earlier turn.",
            });
        };
        if self.player.is_some() {
            self.seek(Landmark::Turn.time(place.within(&whole)));
            self.outline.follow();
        } else {
            self.show_with_finding(&whole, place);
        }
    }

    pub(super) fn go_to_problem(&mut self, direction: Direction) {
        let Some(whole) = self.data.session.clone() else { return };
        let Some(place) = self.next_problem(&whole, direction) else {
            return self.tell("No problem.");
        };
        self.seek(Landmark::Problem.time(place.within(&whole)));
        self.show_with_finding(&whole, place);
    }

    /// Past the last problem the cursor goes round to the first, but the player stays at the last.
    fn next_problem(&mut self, whole: &Session, direction: Direction) -> Option<Place> {
        let mut all = Landmark::Problem.in_turns(whole, 0..whole.turns.len());
        // From the end, the nearest problem is the latest one.
        if self.player.is_none() && self.outline.is_following() && self.selected().is_some() {
            return all.next_back();
        }
        if let Some(next) = self.next_landmark(whole, Landmark::Problem, direction) {
            return Some(next);
        }
        match (direction, &self.player) {
            (Direction::Forward, None) | (Direction::Backward, Some(_)) => all.next(),
            (Direction::Backward, None) | (Direction::Forward, Some(_)) => all.next_back(),
        }
    }

    /// The nearest one by time from the player, or else by row from the cursor.
    fn next_landmark(
        &mut self,
        whole: &Session,
        landmark: Landmark,
        direction: Direction,
    ) -> Option<Place> {
        let turns = whole.turns.len();
        if let Some(player) = &self.player {
            let all = landmark.in_turns(whole, 0..turns);
            let time = |place: &Place| landmark.time(place.within(whole));
            return match direction {
                Direction::Forward => all.filter(|it| time(it) > player.position).min_by_key(time),
                Direction::Backward => all.filter(|it| time(it) < player.position).max_by_key(time),
            };
        }
        let from = self.selected()?;
        match direction {
            Direction::Forward => landmark.in_turns(whole, from.turn..turns).find(|it| *it > from),
            Direction::Backward => {
                landmark.in_turns(whole, 0..from.turn + 1).rfind(|it| *it < from)
            }
        }
    }

    fn show_with_finding(&mut self, whole: &Session, place: Place) {
        self.show(whole.key(), Some(place.key));
        if let Some(found) = whole.findings_at(place).first() {
            self.tell(finding::sentence(found, whole));
        }
    }
}

impl Landmark {
    fn in_turns(
        self,
        session: &Session,
        turns: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Place> {
        turns.flat_map(move |turn| match self {
            Landmark::Turn => BTreeSet::from([Place::of(turn, session.turns[turn].root())]),
            Landmark::Problem => problems(session, turn),
        })
    }

    /// Where the player goes for it: to a turn's start, but to the end of what went wrong.
    fn time(self, node: NodeRef<'_>) -> Time {
        match (self, node.kind()) {
            (Landmark::Turn, Kind::Turn) => node.start(),
            _ => node.end().unwrap_or(node.start()),
        }
    }
}

/// The nodes of a turn that went wrong or have a finding. A loop is one problem, however often it
/// failed.
fn problems(session: &Session, turn: usize) -> BTreeSet<Place> {
    let mut places: BTreeSet<Place> =
        session.findings_in(turn).into_iter().map(|found| found.place).collect();
    for node in session.turns[turn].nodes() {
        if node.is_problem() && node.repeat_of().is_none() {
            places.insert(Place::of(turn, node));
        }
    }
    places
}
