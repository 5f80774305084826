//! The Codex CLI and SDK. Their channels overlap, and share these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | session | the thread id; subagents' and title threads join the one that started them |
//! | turn | the turn id, which logs lack, so theirs are paired by time or by their calls |
//! | request | none: paired by token counts |
//! | call, wait, execution | the call id, each in its own role |
//! | subagent | its thread id |
//!
//! In a rollout, a call whose id an earlier call had has a key of its own.

mod exec;
mod home;
mod jobs;
mod lock;
mod nodes;
pub(super) mod output;
mod prompt;
mod rollout;
mod switches;
mod telemetry;

pub use exec::EXEC;
pub use home::{TITLES, homes};
pub use lock::open_lock;
pub use nodes::AGENT;
pub(super) use nodes::{call, session_key};
pub use rollout::ROLLOUT;
pub use telemetry::telemetry;
