//! What `doctor`, `run` and `setup` do alike for every agent: find the viewer, edit settings files,
//! and keep receipts. What differs is behind each agent's `Wiring`.

pub mod agents;
pub mod change;
pub mod check;
mod edit;
pub mod file;
pub mod listener;
mod own_file;
pub mod receipt;
