//! The way between the run browser and an attempt in the player.

use spanwatch_model::insight::evals::{Witness, opposites};
use spanwatch_model::{Key, RunState};
use spanwatch_report::figures;

use super::App;
use super::state::{Opened, Start};
use crate::Command;
use crate::pages::diff::Diff;
use crate::player::Player;

impl App {
    /// Opens the browser when the first results turn up, or the attempt itself if there is nothing
    /// to choose from.
    pub(super) fn notice_results(&mut self) {
        if self.evals.opened == Opened::Browser || self.data.snapshot.intake.listings.is_empty() {
            return;
        }
        // With results, `replay` is meant for the attempts.
        if std::mem::take(&mut self.start) == Start::Replay {
            self.evals.start = Start::Replay;
        }
        // Folders are listed one by one, so a lone attempt may yet be followed by the browser.
        if let [run] = &self.data.snapshot.intake.eval_runs()[..]
            && let [attempt] = &run.attempts[..]
            && run.state == RunState::Finished
        {
            if self.evals.opened == Opened::Nothing {
                self.evals.opened = Opened::OnlyAttempt;
                self.play_attempt(attempt.session);
            }
        } else {
            self.evals.opened = Opened::Browser;
            self.open_runs();
        }
    }

    pub(super) fn open_runs(&mut self) {
        if self.data.snapshot.intake.listings.is_empty() {
            return self
                .tell("No eval runs are open. Start spanwatch with the path of a results folder.");
        }
        if self.data.shows_attempt() {
            self.player = None;
        }
        self.mode.open_runs(self.evals.browser.take().unwrap_or_default());
    }

    pub(super) fn play_attempt(&mut self, session: Key) {
        self.close_pages();
        self.return_to_tree();
        self.evals.awaited_attempt = Some(session);
        self.load_attempt(session);
        self.show(session, None);
    }

    pub(super) fn start_awaited_attempt(&mut self) {
        let (Some(session), Some(awaited)) = (&self.data.session, self.evals.awaited_attempt)
        else {
            return;
        };
        if !self.data.shows_attempt() || !session.keys.contains(&awaited) {
            return;
        }
        self.evals.awaited_attempt = None;
        self.player = session.last().map(Player::paused_at);
        // An attempt that saved no events has nothing to play.
        self.start = if self.player.is_some() { self.evals.start } else { Start::AtEnd };
        self.outline.follow();
    }

    pub(super) fn compare_attempt(&mut self, session: Key) {
        let Some(pair) = opposites(&self.data.snapshot.listed_runs(), session) else {
            return self
                .tell("Comparing needs an eval that has both a passing and a failing attempt.");
        };
        for witness in &pair {
            self.load_attempt(witness.attempt.session);
        }
        self.evals.awaited_comparison = Some(pair);
        self.open_awaited_comparison();
    }

    pub(super) fn open_awaited_comparison(&mut self) {
        let Some([passing, failing]) = &self.evals.awaited_comparison else { return };
        let cx = self.data.context();
        let loaded = |Witness { attempt, run_started }: &Witness| {
            let session = self.data.snapshot.session(attempt.session);
            let session = session.filter(|session| session.about.eval.is_some())?;
            let mut name = vec![figures::verdict(attempt.verdict).to_owned()];
            name.extend(attempt.label());
            if passing.attempt.experiment != failing.attempt.experiment {
                name.extend(attempt.experiment.as_ref().map(|own| format!("in {own}")));
            }
            if passing.run_started != failing.run_started {
                let local =
                    |started| figures::local(started, &cx.settings.zone, "· %b %d %H:%M:%S");
                name.extend(run_started.map(local));
            }
            Some((name.join(" "), session.clone()))
        };
        if let (Some(passing), Some(failing)) = (loaded(passing), loaded(failing)) {
            let page = Diff::of([passing, failing], &cx);
            self.evals.awaited_comparison = None;
            self.open_page(Box::new(page));
        }
    }

    fn load_attempt(&mut self, session: Key) {
        if self.data.snapshot.session(session).is_none() {
            self.commands.push(Command::Load(session));
        }
    }
}
