//! How far the clocks of two channels may disagree.

use std::time::Duration;

/// How far apart two channels may date the same moment.
pub(crate) const PAIRING_WINDOW: Duration = Duration::from_secs(2);
/// How far the order of two events may be wrong when different channels dated them.
pub(super) const JITTER: Duration = Duration::from_millis(100);
