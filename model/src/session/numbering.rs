//! Records that a process numbers in a series. A hole in the series is a lost export.

use std::ops::Range;

use imbl::OrdSet;

use crate::derive::PAIRING_WINDOW;
use crate::fact::Time;

#[derive(Clone, Debug, Default)]
pub(crate) struct Numbering {
    /// The session's records, by time.
    pub own: OrdSet<(Time, u64)>,
    /// Every session's records, by number.
    pub all: OrdSet<(u64, Time)>,
}

pub(crate) struct Hole {
    pub during: Range<Time>,
    records: u64,
}

impl Numbering {
    /// Every update asks this, so the usual unbroken series is not gone through.
    pub fn has_holes(&self) -> bool {
        let (Some(&(at, first)), Some(&(_, last))) = (self.own.get_min(), self.own.get_max())
        else {
            return false;
        };
        if last.checked_sub(first) != Some(self.own.len() as u64 - 1) {
            return self.lost() > 0;
        }
        first > 0 && !self.has_record(first - 1, Time::MIN, at)
    }

    /// How many records are missing before the session's own.
    pub fn lost(&self) -> u64 {
        self.holes().iter().map(|hole| hole.records).fold(0, u64::saturating_add)
    }

    pub fn holes(&self) -> Vec<Hole> {
        let mut holes = Vec::new();
        let mut previous_at = Time::MIN;
        let mut previous_number = None;
        for &(at, number) in &self.own {
            if number > 0 && !self.has_record(number - 1, previous_at, at) {
                let records = match previous_number {
                    Some(previous) if previous < number => number - previous - 1,
                    // A new process has begun a series of its own.
                    _ => number,
                };
                if records > 0 {
                    holes.push(Hole { during: previous_at..at, records });
                }
            }
            previous_at = at;
            previous_number = Some(number);
        }
        holes
    }

    /// Events are dated a moment before they are numbered, so two of them can be out of order.
    fn has_record(&self, number: u64, from: Time, until: Time) -> bool {
        let window = (number, from - PAIRING_WINDOW)..=(number, until + PAIRING_WINDOW);
        self.all.range(window).next().is_some()
    }
}
