//! Answering agents. Each route posts its prompts to the [`Desk`], and only a key on the screen
//! takes one off with an answer.

mod desk;
pub mod hook_server;
mod hook_state;
pub mod jump;
mod routes;

pub use desk::Desk;
pub use hook_state::HookState;
pub use routes::Routes;
