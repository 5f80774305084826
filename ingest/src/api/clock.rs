//! Times for records that may have none of their own.

use std::time::Duration;

use spanwatch_model::{Precision, Time};

/// Keeps undated records in order, from the time at which they arrived.
#[derive(Default)]
pub struct Clock(Option<Time>);

impl Clock {
    /// The time of the next record, and whether it is an estimate.
    pub fn tick(&mut self, stamped: Option<Time>, arrived: Time) -> (Time, Precision) {
        let after_last = self.0.map_or(arrived, |last| last + Duration::from_millis(1));
        let at = stamped.unwrap_or(after_last.max(arrived));
        self.0 = Some(at);
        (at, if stamped.is_some() { Precision::Measured } else { Precision::Estimated })
    }
}
