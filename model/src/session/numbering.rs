//! Records that a process numbers in a series. A hole in the series is a lost export.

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

impl Numbering {
    /// How many records are missing before the session's own.
    pub fn lost(&self) -> u64 {
        let mut lost: u64 = 0;
        let mut previous_at = Time::MIN;
        let mut previous_number = None;
        for &(at, number) in &self.own {
            if number > 0 && !self.has_record(number - 1, previous_at, at) {
                let missing = match previous_number {
                    Some(previous) if previous < number => number - previous - 1,
                    // A new process has begun a series of its own.
                    _ => number,
                };
                lost = lost.saturating_add(missing);
            }
            previous_at = at;
            previous_number = Some(number);
        }
        lost
    }

    /// Events are dated a moment before they are numbered, so two of them can be out of order.
    fn has_record(&self, number: u64, from: Time, until: Time) -> bool {
        let window = (number, from - PAIRING_WINDOW)..=(number, until + PAIRING_WINDOW);
        self.all.range(window).next().is_some()
    }
}
