//! Answers to a debugger's questions, as pure functions of the tree. They hold for a rewound
//! session too.
//!
//! What a row of the tree needs is cached on its [`crate::Turn`]. The rest takes time in proportion
//! to the session.

mod alignment;
mod channel_totals;
mod claims;
mod context;
mod digest;
mod effects;
pub mod evals;
mod events;
mod findings;
mod gaps;
mod loops;
mod memo;
mod noise;
mod place;
mod rules;
mod series;
mod shells;
mod spending;
mod tasks;
#[cfg(test)]
mod tests;
mod time_split;
mod touched;
mod unresolved;

pub use alignment::{Alignment, Difference, Pair, Run};
pub use channel_totals::{ChannelTotals, Shortfall};
pub use claims::Phase;
pub use context::{Context, Sample};
pub use digest::{Archived, Digest, Portion, Whereabouts};
pub use events::{Event, EventKind, Moment, Stream};
pub use findings::Finding;
pub use gaps::{Coverage, Diagnosis, Gap};
pub use loops::Loop;
pub use noise::Noise;
pub use place::Place;
pub use rules::Rule;
pub use series::{Series, SeriesKind};
pub use shells::Shell;
pub use spending::{Spender, Spending};
pub use tasks::{ListedTask, Tasks};
pub use time_split::{Share, TimeSplit};
pub use touched::{Contact, Touch};
