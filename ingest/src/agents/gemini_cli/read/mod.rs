//! Gemini CLI's records as facts.

mod chat;
mod home;
mod input_history;
mod nodes;
mod remedies;
pub(super) mod results;
mod stream;
mod telemetry;

pub use chat::{CHAT_FILE, open_whole_chat};
pub use home::home;
pub use input_history::open_input_history;
pub use nodes::NO_ANSWERS;
pub use stream::STREAM;
pub use telemetry::telemetry;
