//! Answering agents. Each route posts its prompts to the [`Desk`], and only a key on the screen
//! takes one off with an answer. The [`Keeper`] takes the hooks' records, and a viewer's [`slot`]
//! their prompts.

mod connections;
mod desk;
mod hook_state;
pub mod jump;
mod keeper;
mod listener;
mod panes;
mod routes;
pub mod slot;

pub use desk::Desk;
pub use hook_state::HookState;
pub use keeper::Keeper;
pub use listener::listen_to_servers;
pub use routes::Routes;
