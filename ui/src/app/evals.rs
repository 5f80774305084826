//! The way between the run browser and an attempt in the player.

use spanwatch_model::{Attempt, EvalRun, Key, RunState, Verdict};
use spanwatch_report::figures;

use super::App;
use crate::Command;
use crate::pages::Page;
use crate::pages::diff::Diff;
use crate::pages::runs::Browser;
use crate::panes::Pane;
use crate::player::Player;

#[derive(Default)]
pub struct Evals {
    /// The browser while it is not on screen, so that it keeps its cursor, folds and filter.
    parked: Option<Box<dyn Page>>,
    has_opened: bool,
    has_played_the_only_one: bool,
    /// Whether attempts play from their start, as under `replay`. Otherwise they are paused at
    /// their end.
    plays: bool,
    /// The attempt that gets the player once it is on screen.
    awaited: Option<Key>,
    /// A passing and a failing attempt to compare once both have loaded.
    compared: Option<[Attempt; 2]>,
}

impl App {
    /// Opens the browser when the first results turn up, or the attempt itself if there is nothing
    /// to choose from.
    pub(super) fn notice_results(&mut self) {
        if self.evals.has_opened || self.scene.snapshot.intake.listings.is_empty() {
            return;
        }
        self.evals.plays |= std::mem::take(&mut self.wants_replay);
        match &self.scene.snapshot.intake.eval_runs()[..] {
            // Folders are listed one by one, so there may yet be something to choose from.
            [run] if run.attempts.len() == 1 && run.state == RunState::Finished => {
                if !std::mem::replace(&mut self.evals.has_played_the_only_one, true) {
                    self.play_attempt(run.attempts[0].session)
                }
            }
            _ => {
                self.evals.has_opened = true;
                self.open_runs()
            }
        }
    }

    pub(super) fn open_runs(&mut self) {
        if self.scene.snapshot.intake.listings.is_empty() {
            return self
                .tell("No eval runs are open. Start spanwatch with the path of a results folder.");
        }
        if self.shows_attempt() {
            self.player = None;
        }
        let browser = self.evals.parked.take().unwrap_or_else(|| Box::<Browser>::default());
        self.open_page(browser);
    }

    /// Closes the top page. The browser stays if there is nothing behind it.
    pub(super) fn close_page(&mut self) {
        if self.pages.last().is_some_and(|page| page.is_about_session()) {
            self.pages.pop();
        } else if self.scene.snapshot.sessions.iter().any(|session| session.about.eval.is_none())
            || self.shows_attempt()
        {
            self.evals.parked = self.pages.pop();
            self.choose_session();
        }
    }

    pub(super) fn close_pages(&mut self) {
        let browser = self.pages.drain(..).find(|page| !page.is_about_session());
        self.evals.parked = browser.or(self.evals.parked.take());
    }

    pub(super) fn play_attempt(&mut self, session: Key) {
        self.close_pages();
        self.evals.awaited = Some(session);
        (self.panes.focus, self.panes.zoomed) = (Pane::Tree, false);
        if self.scene.snapshot.session(session).is_none() {
            self.commands.push(Command::Load(session));
        }
        self.show(session, None);
    }

    pub(super) fn start_awaited_attempt(&mut self) {
        let Some(session) = self.scene.session.as_ref().filter(|_| self.shows_attempt()) else {
            return;
        };
        if self.evals.awaited.take_if(|awaited| session.keys.contains(awaited)).is_some() {
            self.wants_replay = self.evals.plays && session.last().is_some();
            self.player = session.last().map(Player::paused_at);
            self.outline.follow();
        }
    }

    pub(super) fn compare_attempt(&mut self, session: Key) {
        let Some(pair) = opposites(&self.scene.snapshot.intake.eval_runs(), session) else {
            return self
                .tell("Comparing needs an eval that has both a passing and a failing attempt.");
        };
        let unread =
            pair.iter().filter(|attempt| self.scene.snapshot.session(attempt.session).is_none());
        self.commands.extend(unread.map(|attempt| Command::Load(attempt.session)));
        self.evals.compared = Some(pair);
        self.open_awaited_comparison();
    }

    pub(super) fn open_awaited_comparison(&mut self) {
        let side = |attempt: &Attempt| {
            let session = self
                .scene
                .snapshot
                .session(attempt.session)
                .filter(|session| session.about.eval.is_some())?;
            let name = format!(
                "{} {}",
                figures::verdict(attempt.verdict),
                attempt.label().unwrap_or_default()
            );
            Some((name, session.clone()))
        };
        if let Some([Some(passing), Some(failing)]) =
            self.evals.compared.as_ref().map(|pair| pair.each_ref().map(side))
        {
            self.evals.compared = None;
            self.open_page(Box::new(Diff::of([passing, failing], &self.scene.context())));
        }
    }

    pub(super) fn is_browsing(&self) -> bool {
        self.pages.iter().any(|page| !page.is_about_session())
    }

    pub(super) fn shows_attempt(&self) -> bool {
        self.scene.session.as_ref().is_some_and(|session| session.about.eval.is_some())
    }
}

/// An attempt and the nearest one of its eval with the opposite verdict, the passing one first. The
/// same experiment is nearer than another, and then the same run or the closest.
fn opposites(runs: &[EvalRun], session: Key) -> Option<[Attempt; 2]> {
    let all = || {
        runs.iter()
            .enumerate()
            .flat_map(|(age, run)| run.attempts.iter().map(move |attempt| (age, attempt)))
    };
    let (own_age, own) = all().find(|(_, attempt)| attempt.session == session)?;
    let passed = |attempt: &Attempt| attempt.verdict == Some(Verdict::Passed);
    let is_opposite = |other: &Attempt| {
        (passed(own) && other.is_failure()) || (own.is_failure() && passed(other))
    };
    let candidates = all().filter(|(_, other)| other.eval == own.eval && is_opposite(other));
    let (_, other) = candidates
        .min_by_key(|(age, other)| (other.experiment != own.experiment, age.abs_diff(own_age)))?;
    Some(if passed(own) { [own, other] } else { [other, own] }.map(Attempt::clone))
}
