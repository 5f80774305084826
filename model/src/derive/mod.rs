//! From the entities of one stretch of time to its turns. A pure function, in seven steps.

mod dialogs;
mod forest;
mod pair;
mod settle;
mod shape;
mod sightings;
mod traces;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use dialogs::dialogs_within;
use smallvec::SmallVec;

use crate::presence::{Dialog, Liveness};
use crate::{Entity, Key, Prices, Time, Turn};

/// How far apart two channels may date the same moment.
pub(crate) const PAIRING_WINDOW: Duration = Duration::from_secs(2);
/// How far the order of two events may be wrong when different channels dated them.
const JITTER: Duration = Duration::from_millis(100);

/// What a stretch of time cannot know by itself.
pub(crate) struct Context<'a> {
    /// Whether a later turn has begun.
    pub followed: bool,
    pub liveness: &'a Liveness,
    pub prices: &'a Prices,
    /// An open dialog to show here, because no call in the session accounts for it.
    pub unclaimed: Option<&'a Dialog>,
}

pub(crate) struct Derived {
    pub turns: SmallVec<[Arc<Turn>; 1]>,
    /// The dialogs that were matched to a call.
    pub claimed: Vec<Key>,
    /// The times that it covers. The end is [`Time::MAX`] if only the liveness can say whether its
    /// work goes on.
    pub reach: (Time, Time),
}

pub(crate) fn turns(entities: Vec<Arc<Entity>>, context: &Context<'_>) -> Derived {
    let mut entities = pair::Entities::new(sightings::unite(entities));
    entities.pair();
    let mut forest = forest::Forest::grow(entities);
    traces::arrange(&mut forest);
    shape::arrange(&mut forest);

    let (start, last) = forest.span();
    let reach =
        (start, if settle::depends_on_liveness(&forest, context) { Time::MAX } else { last });
    let claimed =
        dialogs::attach(&mut forest, dialogs_within(&context.liveness.dialogs, reach.0, reach.1));
    if let Some(dialog) = context.unclaimed {
        dialogs::attach_unclaimed(&mut forest, dialog);
    }
    settle::outcomes(&mut forest, context);
    Derived { turns: forest.into_turns(context.prices).map(Arc::new).collect(), claimed, reach }
}
