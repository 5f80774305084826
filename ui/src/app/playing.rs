//! When the player comes and goes, and what its keys do. Any of them brings it up, paused.

use spanwatch_model::query::Direction;
use spanwatch_model::{Session, State, Time};

use super::App;
use super::state::Start;
use crate::player::Player;

impl App {
    /// Moves the player on with the clock, and rewinds the session to its position.
    pub(super) fn advance_player(&mut self) {
        let Some(session) = self.data.session.clone() else { return };
        let now = self.data.real_now;
        if self.start == Start::Replay
            && self.data.snapshot.intake.loading.is_none()
            && let Some(start) = session.start()
        {
            self.start = Start::AtEnd;
            self.choice.pin();
            self.player.insert(Player::paused_at(start)).toggle(&session, now);
        }
        let caught_up = self.player.as_mut().is_some_and(|player| player.advance(&session, now));
        if caught_up && session.state != State::Ended {
            self.player = None;
        }
        match &self.player {
            Some(player) => self.data.rewind(&session, player.position),
            None => self.data.rewound = None,
        }
    }

    /// Does nothing while the screen shows the present.
    pub(super) fn seek(&mut self, position: Time) {
        if let Some(player) = &mut self.player {
            player.position = position;
            self.tick(self.data.real_now);
        }
    }

    pub(super) fn pause_or_play(&mut self) {
        let Some(session) = self.data.session.clone() else { return };
        let now = self.data.real_now;
        let was_live = self.player.is_none() && session.state != State::Ended;
        let player = self.player_for(&session);
        if was_live {
            return;
        }
        player.toggle(&session, now);
        if player.is_playing() {
            self.outline.follow();
        }
    }

    pub(super) fn step_player(&mut self, direction: Direction) {
        let Some(session) = self.data.session.clone() else { return };
        self.player_for(&session).step(&session, direction);
        self.outline.follow();
    }

    pub(super) fn change_speed(&mut self, steps: isize) {
        let Some(session) = self.data.session.clone() else { return };
        self.player_for(&session).change_speed(steps);
    }

    pub(super) fn toggle_skipping(&mut self) {
        let Some(session) = self.data.session.clone() else { return };
        let player = self.player_for(&session);
        player.skips_idle = !player.skips_idle;
        if player.skips_idle {
            self.tell("Skipping idle stretches.");
        } else {
            self.tell("Playing idle stretches in full.");
        }
    }

    /// The player in use, or a new one that is paused at the session's end.
    fn player_for(&mut self, session: &Session) -> &mut Player {
        let now = self.data.real_now;
        let last = session.last().unwrap_or(now);
        let end = if session.has_open_nodes() { last.max(now) } else { last };
        self.player.get_or_insert(Player::paused_at(end))
    }
}
