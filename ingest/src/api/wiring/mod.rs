//! How an agent is pointed at the viewer.

pub trait Wiring: Sync {}
