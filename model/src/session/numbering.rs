//! Records that a process numbers in a series. A hole in the series is a lost export.

use crate::fact::Time;

#[derive(Clone, Debug, Default)]
pub(crate) struct Numbering {
    pub own: imbl::OrdSet<(Time, u64)>,
    pub all: imbl::OrdSet<(u64, Time)>,
}

impl Numbering {
    pub fn lost(&self) -> u64 {
        let mut previous: Option<(Time, u64)> = None;
        let missing_before = |&(at, number): &(Time, u64)| {
            let (since, last) = previous.replace((at, number)).unzip();
            let Some(before) = number.checked_sub(1) else { return 0 };
            // Events are dated a moment before they are numbered, so two of them can be out of
            // order.
            let window =
                (before, since.map_or(Time::MIN, |since| since - crate::derive::PAIRING_WINDOW))
                    ..=(before, at + crate::derive::PAIRING_WINDOW);
            match last.filter(|&last| last < number) {
                _ if self.all.range(window).next().is_some() => 0,
                Some(last) => before - last,
                None => number,
            }
        };
        self.own.iter().map(missing_before).fold(0, u64::saturating_add)
    }
}
