//! Sessions: where observations are kept, and how each session's turns are kept up to date.

mod dates;
mod groups;
mod intake;
mod join;
mod last_turns;
mod ledger;
mod ledgers;
mod links;
mod lookalikes;
mod numbering;
mod parts;
mod position;
mod published;
mod reach;
mod rewind;
mod sample;
mod segment;
mod shelving;
mod sums;
mod tail;
#[cfg(test)]
mod tests;
mod ties;
mod timeline;
mod view;
mod world;

pub use intake::{
    Forwarding, Intake, Keeping, Listings, Notice, Signal, SignalCount, Skipped, Snapshot, Watched,
};
pub use parts::TurnNumber;
pub use shelving::{Reloaded, Shelving};
pub use ties::Tie;
pub use view::{Session, State};
pub use world::{Holding, World};
