//! Which permission prompts keep interrupting, and the rules that would end them.
//!
//! Each session is reduced to a small [`Log`], and [`Interruptions`] combines any number of those.
//! What a rule looks like is for each agent to say. Here a rule is only what it reaches.

mod interruptions;
mod log;
mod rule;

pub use self::interruptions::{Example, Group, Interruptions, Proposal};
pub use self::log::{Call, Extent, Log, Prompt};
pub use self::rule::{NoRule, Reach, Rule, Target, TargetKind};
