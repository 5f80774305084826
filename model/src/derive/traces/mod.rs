//! From the spans of an instrumented program to a conversation.
//!
//! A span says what it did, but only its place in the trace says what that was: a call or its echo,
//! an agent or a subagent, a prompt or a task, a new turn or the rest of one.

mod calls;
mod outcomes;
mod prompts;
mod repeats;
mod resume;
mod structure;
mod twins;

pub(super) use calls::{adopt_work, find_subagents, pair_calls_with_spans, time_calls_by_results};
pub(super) use outcomes::{
    conclude_runs_without_root, fail_runs_that_died, note_unseen_outcomes, set_guardrails_aside,
};
pub(super) use prompts::{find_prompts, is_run};
pub(super) use repeats::{
    drop_filled_usage_gaps, fold_hops, mark_untimed_requests, merge_twins, merge_wrappers,
};
pub(super) use resume::join_traces;
pub(super) use structure::{
    are_present, claim_roots, fold_lone_agents, lift_out_of_bookkeeping, mark_echoes,
};
pub(super) use twins::are_twins;
