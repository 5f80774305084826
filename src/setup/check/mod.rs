//! Why nothing arrives: who listens, which folders exist, and what the agents' settings say. It
//! only reads.

mod examine;
mod ports;
mod report;
mod sdk;

pub use self::examine::Check;
