//! What one session asked leave for, and what else it did.

use std::collections::BTreeMap;
use std::time::Duration;

use super::rule::{NoRule, Rule, Target};
use crate::fact::{Key, Precision, Time};
use crate::tree::Figure;

#[derive(Clone, Debug, Default)]
pub struct Log {
    pub agent: String,
    /// Where that agent's rules go, as a sentence.
    pub place_of_rules: Option<&'static str>,
    pub prompts: Vec<Prompt>,
    /// The calls that no prompt is known for, each with how often it was made.
    pub unasked: BTreeMap<Call, u64>,
    /// The calls that were refused, by anyone or anything.
    pub denied: Vec<Call>,
    /// When each call began that took long enough for a prompt, where nothing marks prompts.
    pub possible_prompts: Vec<Time>,
    /// What no rule may reach because it deletes.
    pub deletions: BTreeMap<Target, String>,
}

/// How much of a session goes into its [`Log`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Everything,
    /// Enough to count prompts, and not enough to propose a rule.
    PromptsSince(Time),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    /// The start of its command, or its tool and path.
    pub text: String,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug)]
pub struct Prompt {
    /// Of its wait, or of its call if no wait is marked.
    pub key: Key,
    pub start: Time,
    pub waited: Figure<Duration>,
    /// Estimated if only a pause says that there was a prompt.
    pub precision: Precision,
    pub call: Call,
    /// The few words by which it is grouped if no rule is proposed, such as `git push`.
    pub topic: String,
    /// Together they would have ended it. Sorted, and never empty.
    pub rules: Result<Vec<Rule>, NoRule>,
}
