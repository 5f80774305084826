//! The clock that plays a session from any moment, at any speed.

use std::time::Duration;

use spanwatch_model::{Moment, Session, Time};

const SPEEDS: [f64; 9] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0];
/// How long, by the wall clock, a stretch without events is shown before the rest of it is skipped.
const DWELL: Duration = Duration::from_secs(4);

pub struct Player {
    pub position: Time,
    /// The real time at which `position` was current, while playing.
    played_at: Option<Time>,
    speed: usize,
    pub skips_idle: bool,
}

impl Player {
    pub fn paused_at(position: Time) -> Player {
        Player { position, played_at: None, speed: 2, skips_idle: true }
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
        self.played_at = self.played_at.xor(Some(now));
        if self.is_playing()
            && session.state == spanwatch_model::State::Ended
            && session.last() <= Some(self.position)
        {
            self.position = session.start().unwrap_or(self.position);
        }
    }

    /// Moves on with the clock. Returns false once it has reached the session's last event, where
    /// it pauses.
    pub fn advance(&mut self, session: &Session, now: Time) -> bool {
        let Some(played_at) = self.played_at.replace(now) else {
            self.played_at = None;
            return true;
        };
        let previous = session.events_before(Moment::after(self.position), 1).pop();
        let next = session.events_after(Moment::after(self.position), 1).pop();
        self.position = self.position + now.since(played_at).mul_f64(self.speed());
        if let Some((previous, next)) = previous.zip(next).filter(|_| self.skips_idle) {
            let dwell = DWELL.mul_f64(self.speed());
            if self.position.since(previous.at) > dwell {
                self.position = self.position.max(next.at - dwell / 8);
            }
        }
        let end = session.last().unwrap_or(Time::MIN);
        if self.position >= end {
            (self.position, self.played_at) = (end, None);
        }
        self.is_playing()
    }

    /// Pauses at the next or the previous event.
    pub fn step(&mut self, session: &Session, forward: bool) {
        let event = match forward {
            true => session
                .events_after(Moment::after(self.position), 1)
                .pop()
                .map(|next| next.at)
                .or(session.last()),
            false => {
                // The event on screen is the latest one so far, so a step back goes to the one
                // before that.
                let showing = session.events_before(Moment::after(self.position), 1).pop();
                showing
                    .and_then(|showing| session.events_before(Moment::before(showing.at), 1).pop())
                    .map(|earlier| earlier.at)
            }
        };
        (self.position, self.played_at) = (event.unwrap_or(self.position), None);
    }
}
