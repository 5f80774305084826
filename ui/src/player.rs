//! The clock that plays a session from any moment, at any speed.

use std::time::Duration;

use spanwatch_model::query::Direction;
use spanwatch_model::{Moment, Session, State, Time};

const SPEEDS: [f64; 9] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0];
const NORMAL_SPEED: usize = 2;
/// How long, by the wall clock, a stretch without events is shown before the rest of it is skipped.
const DWELL: Duration = Duration::from_secs(4);

pub struct Player {
    pub position: Time,
    /// The real time at which `position` was current, while playing.
    played_at: Option<Time>,
    /// An index into `SPEEDS`.
    speed: usize,
    pub skips_idle: bool,
}

impl Player {
    pub fn paused_at(position: Time) -> Player {
        Player { position, played_at: None, speed: NORMAL_SPEED, skips_idle: true }
    }

    pub fn is_playing(&self) -> bool {
        self.played_at.is_some()
    }

    pub fn speed(&self) -> f64 {
        SPEEDS[self.speed]
    }

    pub fn change_speed(&mut self, steps: isize) {
        self.speed = self.speed.saturating_add_signed(steps).min(SPEEDS.len() - 1);
    }

    /// Playing at the end starts again.
    pub fn toggle(&mut self, session: &Session, now: Time) {
        if self.is_playing() {
            self.played_at = None;
            return;
        }
        self.played_at = Some(now);
        if session.state == State::Ended && session.last() <= Some(self.position) {
            self.position = session.start().unwrap_or(self.position);
        }
    }

    /// Moves on with the clock. Returns whether that brought it to the session's last event, where
    /// it pauses.
    pub fn advance(&mut self, session: &Session, now: Time) -> bool {
        let Some(played_at) = self.played_at else { return false };
        self.played_at = Some(now);
        let previous = self.latest_event(session);
        let next = self.next_event(session);
        self.position = self.position + now.since(played_at).mul_f64(self.speed());
        if self.skips_idle
            && let (Some(previous), Some(next)) = (previous, next)
        {
            let dwell = DWELL.mul_f64(self.speed());
            if self.position.since(previous) > dwell {
                self.position = self.position.max(next - dwell / 8);
            }
        }
        let end = session.last().unwrap_or(Time::MIN);
        if self.position < end {
            return false;
        }
        self.position = end;
        self.played_at = None;
        true
    }

    /// Pauses at the next or the previous event.
    pub fn step(&mut self, session: &Session, direction: Direction) {
        let target = match direction {
            Direction::Forward => self.next_event(session).or(session.last()),
            // The event on screen is the latest one so far, so a step back goes to the one before.
            Direction::Backward => self
                .latest_event(session)
                .and_then(|latest| session.events().before(Moment::before(latest), 1).pop())
                .map(|earlier| earlier.at),
        };
        self.position = target.unwrap_or(self.position);
        self.played_at = None;
    }

    fn latest_event(&self, session: &Session) -> Option<Time> {
        session.events().before(Moment::after(self.position), 1).pop().map(|event| event.at)
    }

    fn next_event(&self, session: &Session) -> Option<Time> {
        session.events().after(Moment::after(self.position), 1).pop().map(|event| event.at)
    }
}
