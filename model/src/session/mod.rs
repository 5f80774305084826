//! Sessions: where observations are kept, and how each session's turns are kept up to date.

mod delegation;
mod groups;
mod handover;
mod intake;
mod numbering;
mod rewind;
mod timeline;
mod view;
mod world;

pub use intake::{
    Archived, Forwarding, Intake, Listings, Notice, Signal, SignalCount, Skipped, Snapshot, Watched,
};
pub use view::{Session, State};
pub use world::World;
