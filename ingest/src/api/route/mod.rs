//! The ways by which answers reach an agent.

pub trait Connector: Sync {}
