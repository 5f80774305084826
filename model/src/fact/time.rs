//! Points in time, as nanoseconds since 1970.

use std::num::NonZeroI64;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A moment after 1970. Producers write zero for "unknown", so zero is not a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(NonZeroI64);

/// Whether a time was measured by its producer, or is the best that could be worked out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Precision {
    #[default]
    Measured,
    Estimated,
}

impl Time {
    pub const MIN: Time = Time(NonZeroI64::new(1).expect("one is not zero"));
    pub const MAX: Time = Time(NonZeroI64::MAX);

    pub fn from_nanos(nanos: i64) -> Option<Time> {
        NonZeroI64::new(nanos.max(0)).map(Time)
    }

    pub fn from_millis(millis: i64) -> Option<Time> {
        Time::from_nanos(millis.checked_mul(1_000_000)?)
    }

    pub fn nanos(self) -> i64 {
        self.0.get()
    }

    pub fn millis(self) -> i64 {
        self.nanos() / 1_000_000
    }

    /// Zero when `earlier` is in fact later: the clocks of two channels need not agree.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_nanos((self.nanos() - earlier.nanos()).max(0) as u64)
    }

    pub fn distance(self, other: Time) -> Duration {
        Duration::from_nanos(self.nanos().abs_diff(other.nanos()))
    }
}

fn nanos_of(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time::from_nanos(self.nanos().saturating_add(nanos_of(duration))).unwrap_or(Time::MAX)
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time::from_nanos(self.nanos() - nanos_of(duration)).unwrap_or(Time::MIN)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Time {
        let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Time::from_nanos(nanos_of(elapsed)).unwrap_or(Time::MIN)
    }
}

/// The earlier of two times, either of which may be unknown.
pub(crate) fn earliest(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}
