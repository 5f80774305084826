//! The times of a transcript's lines, kept in order when the machine's clock was set back.

use std::time::Duration;

use spanwatch_model::{Key, Precision, Role, Time};

use super::line::Line;
use crate::agents::claude_code::read::nodes::key_of;

#[derive(Default)]
pub struct Clock {
    /// The latest time that was given out.
    latest: Option<Time>,
    last_prompt: Option<Time>,
    last_line: Option<Key>,
    /// What is added to every time since the clock went back.
    shift: Duration,
}

impl Clock {
    pub fn latest(&self) -> Option<Time> {
        self.latest
    }

    /// Call this for a person's prompt before [`Clock::tick`]. Turns are ordered by time, so one
    /// that is dated before the turn that it follows would be taken for over.
    pub fn begin_turn(&mut self, line: &Line<'_>) {
        let Some(stamped) = line.timestamp.time() else { return };
        // A line that is only written again has an old time too, but goes on from an old line.
        let goes_on =
            self.last_line.is_some() && key_of(Role::Record, line.parent_uuid) == self.last_line;
        if Some(stamped) >= self.latest {
            self.shift = Duration::ZERO;
        } else if goes_on
            && Some(stamped + self.shift) < self.last_prompt
            && let Some(latest) = self.latest
        {
            self.shift = latest.since(stamped) + Duration::from_millis(1);
        }
        self.last_prompt = Some(stamped + self.shift);
    }

    /// A line that has no time of its own gets that of its arrival.
    pub fn tick(&mut self, line: &Line<'_>, arrived: Time) -> (Time, Precision) {
        self.last_line = key_of(Role::Record, line.uuid).or(self.last_line);
        let Some(stamped) = line.timestamp.time() else { return (arrived, Precision::Estimated) };
        let at = stamped + self.shift;
        self.latest = self.latest.max(Some(at));
        (at, if self.shift.is_zero() { Precision::Measured } else { Precision::Estimated })
    }
}
