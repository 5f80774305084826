//! The OpenTelemetry conventions of agent frameworks and model clients.
//!
//! Each module in `conventions` reads a span into a [`step::Step`], and [`step::Step::emit`] turns
//! any step into facts. An agent that builds on a convention can read a step with it, amend that,
//! and emit it.
//!
//! Spans are read one at a time. What only a whole trace shows is left to the model's
//! `derive::traces`, by way of keys and hints: which spans repeat one request or call, which agents
//! are subagents, which text is the prompt, and which trace continues another.

mod arguments;
mod calls;
mod conventions;
mod conversation;
mod dialect;
mod envelopes;
mod events;
mod exchange;
mod exported;
mod guardrails;
mod hidden;
mod links;
mod log_events;
mod messages;
mod parts;
mod pauses;
mod producer;
mod request;
mod scores;
pub mod step;
mod switches;
pub mod trace;
pub mod usage;
mod values;

pub use conventions::semconv;
pub use hidden::Hidden;
pub use producer::telemetry;
