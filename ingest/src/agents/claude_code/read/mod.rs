//! Claude Code and the Agent SDK. Their channels overlap, and share these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | turn | the prompt id, the prompt line's uuid, the interaction span |
//! | request | the message id, the request id, the `api-request` line's id, the span |
//! | call, wait, execution | the `tool_use_id`, each in its own role, and the span |
//! | subagent | the agent id, and the id of the call that started it |
//!
//! A call whose id an earlier call had has a key of its own, which only its own channel knows.
//! Telemetry comes in no order, so there any id that is a counter is left to be paired by time.

mod calls;
mod ending;
mod home;
mod message;
mod nodes;
mod output_files;
mod reply;
mod sidecars;
mod stream;
mod switches;
mod telemetry;
mod transcript;

pub use home::{homes, status_folder};
pub use nodes::AGENT;
pub use output_files::output_file;
pub use sidecars::{open_status, open_subagent_meta};
pub use stream::STREAM;
pub use telemetry::telemetry;
pub use transcript::TRANSCRIPT;
