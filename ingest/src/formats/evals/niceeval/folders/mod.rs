//! Generations A, B and C: a folder for each run, and in it a folder for each attempt.

mod events;
pub mod layout;
mod list;
mod listed;
mod load;
mod result;

pub use list::Folders;
pub use load::load;
