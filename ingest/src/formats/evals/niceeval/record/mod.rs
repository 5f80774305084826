//! Generations D, E and F: the same documents, in a tree of files or in a database.

mod assertions;
mod conversation;
pub mod database;
pub mod file_tree;
mod judgement;
mod list;
mod load;
mod payloads;
mod store;

pub use list::Records;
pub use load::load;
