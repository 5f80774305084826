//! From the entities of one stretch of time to its turns: a pure function, made of small passes.
//!
//! Each pass has an example in its comment, with the tree before it on the left and after it on the
//! right. Each also has a test in `tests/` that fails without it.

mod dialogs;
mod doubts;
mod entities;
mod forest;
mod link;
mod liveness;
mod pair;
mod root;
mod settle;
mod shape;
mod sightings;
mod statuses;
#[cfg(test)]
mod tests;
mod timing;
mod tolerance;
mod traces;

use std::sync::Arc;

use smallvec::SmallVec;

use self::entities::Entities;
use self::forest::Forest;
pub(crate) use self::liveness::Liveness;
pub(crate) use self::root::{can_succeed, depends_on_root};
pub(crate) use self::statuses::{Dialog, Statuses};
pub(crate) use self::tolerance::PAIRING_WINDOW;
use crate::fact::{Entity, Key, Time};
use crate::tree::{Prices, Turn};

type Pass = fn(&mut Forest);

/// From the spans of an instrumented program to a conversation.
const TRACE_PASSES: &[Pass] = &[
    traces::claim_roots,
    traces::mark_untimed_requests,
    // Each request and call has to be one node before anything is joined to it.
    traces::fold_hops,
    traces::merge_wrappers,
    traces::merge_twins,
    traces::drop_filled_usage_gaps,
    // Pairing and adopting go by time, so calls are timed first.
    traces::time_calls_by_results,
    traces::pair_calls_with_spans,
    traces::adopt_work,
    traces::find_subagents,
    traces::set_guardrails_aside,
    traces::fail_runs_that_died,
    // A prompt belongs to a turn or a subagent, and a trace with none continues the one before.
    traces::find_prompts,
    traces::join_traces,
    // These only change what is shown.
    traces::fold_lone_agents,
    traces::mark_echoes,
    traces::lift_out_of_bookkeeping,
];

/// From the parents that producers name to turn → request → tool → wait, execution or subagent.
const SHAPE_PASSES: &[Pass] = &[
    shape::lift_out_of_executions,
    // A subagent looks for its call before whatever is still loose goes to a turn.
    shape::attach_subagents,
    shape::attach_to_turns,
    shape::dissolve_warm_ups,
    shape::mark_side_calls,
    shape::drop_unasked_waits,
    shape::drop_echoes_of_stops,
    shape::absorb_opening_prompts,
    // Calls go under requests only once both are with the right agent.
    shape::gather_subagents_work,
    shape::nest_under_requests,
    link::fill_in_starts,
    // A subagent's first request runs from the subagent's start.
    timing::start_subagents_with_their_calls,
    timing::start_requests_when_ready,
    shape::mark_commands,
    shape::mark_copies,
];

/// What a stretch of time cannot know by itself.
pub(crate) struct Context<'a> {
    /// Whether a later turn has begun.
    pub followed: bool,
    pub liveness: &'a Liveness,
    pub prices: &'a Prices,
    /// An open dialog to show here, because no call in the session accounts for it.
    pub unclaimed: Option<&'a Dialog>,
}

pub(crate) struct Derived {
    pub turns: SmallVec<[Arc<Turn>; 1]>,
    /// The dialogs that were matched to a call.
    pub claimed: Vec<Key>,
    pub start: Time,
    /// [`Time::MAX`] if only the liveness can say whether its work goes on.
    pub end: Time,
}

pub(crate) fn turns(entities: Vec<Arc<Entity>>, context: &Context<'_>) -> Derived {
    let mut forest = link::to_parents(one_entity_per_node(entities));
    if traces::are_present(&forest) {
        run(TRACE_PASSES, &mut forest);
    }
    run(SHAPE_PASSES, &mut forest);

    // From here on the session's state matters too.
    let start = forest.earliest();
    let may_go_on = !context.followed || settle::has_work_that_can_outlive_its_turn(&forest);
    let end = if may_go_on { Time::MAX } else { forest.latest() };
    let dialogs = context.liveness.dialogs_within(start, end);
    let claimed = dialogs::attach(&mut forest, dialogs);
    if let Some(dialog) = context.unclaimed {
        dialogs::attach_unclaimed(&mut forest, dialog);
    }
    settle::reopen_recovered_turns(&mut forest);
    settle::conclude_from_children(&mut forest);
    settle::time_waits(&mut forest);
    timing::start_queued_calls(&mut forest);
    dialogs::attach_to_turns(&mut forest, dialogs, &claimed);
    settle::close_what_is_over(&mut forest, context.liveness, context.followed);
    traces::conclude_runs_without_root(&mut forest);
    traces::note_unseen_outcomes(&mut forest);
    settle::cut_short_with_last_call(&mut forest);
    settle::fail_with_last_request(&mut forest);
    doubts::mark_unmarked_waits(&mut forest, &context.liveness.watched);
    doubts::mark_missing_work(&mut forest);
    doubts::mark_uncounted_compactions(&mut forest);
    doubts::mark_placeholders(&mut forest);
    doubts::note_unstated_outcomes(&mut forest);
    doubts::mark_reversed_times(&mut forest);

    Derived { turns: forest.into_turns(context.prices), claimed, start, end }
}

/// Unites what no key unites: first the sightings of each call whose id is reused, as shown here,
/// and then what two channels report.
///
/// ```text
/// request 1                        request 1
///   call_0, in its reply             call_0, in both
/// call_0, a span at 3        →     request 5
/// request 5                          call_0, in both
///   call_0, in its reply
/// call_0, a span at 7
/// ```
fn one_entity_per_node(entities: Vec<Arc<Entity>>) -> Entities {
    let mut entities = Entities::new(sightings::unite(entities));
    pair::across_readers(&mut entities);
    pair::across_channels(&mut entities);
    entities
}

fn run(passes: &[Pass], forest: &mut Forest) {
    for pass in passes {
        pass(forest);
    }
}
