//! Answering agents. Each route posts its prompts to the [`Desk`], and only a key on the screen
//! takes one off with an answer.

mod attached;
pub mod daemon;
mod desk;
pub mod jump;

pub use attached::Attached;
pub use desk::Desk;
