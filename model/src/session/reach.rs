//! How much of a very long turn a change can make a difference to.

use crate::fact::Time;

#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// Any step from this time on may be different.
    pub since: Time,
    pub earlier: Earlier,
}

/// What may be different before [`Reach::since`]. Each includes those above it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Earlier {
    Nothing,
    /// What is open, or is closed only because something around it is.
    LooseEnds,
    /// Whether the turn is over: the next one has begun, or its process is idle or gone.
    Ending,
    /// The root's own facts.
    Root,
}

impl Reach {
    pub const NOTHING: Reach = Reach::since(Time::MAX);

    pub const fn since(since: Time) -> Reach {
        Reach { since, earlier: Earlier::Nothing }
    }

    pub const fn only(earlier: Earlier) -> Reach {
        Reach { since: Time::MAX, earlier }
    }

    pub fn and(self, other: Reach) -> Reach {
        Reach { since: self.since.min(other.since), earlier: self.earlier.max(other.earlier) }
    }
}
