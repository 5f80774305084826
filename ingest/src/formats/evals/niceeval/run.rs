//! What every generation says of a run and its attempts in the same way.

use spanwatch_model::{About, EvalRun, Outcome, Rank, Ranked};

use crate::wire::json::Raw;

/// A run, with the id that the files in `sessions/` know it by.
#[derive(Clone)]
pub struct Run {
    pub id: String,
    pub listed: EvalRun,
}

pub fn about(agent: Option<&str>, id: Option<&str>) -> About {
    About {
        agent: Ranked::new(Rank::Own, agent),
        id: Ranked::new(Rank::Own, id),
        ..About::default()
    }
}

/// How a round or a call ended.
pub fn outcome(status: Raw<'_>) -> Outcome {
    match &*status.text() {
        "failed" => Outcome::Failed,
        "rejected" => Outcome::Rejected,
        "cancelled" | "interrupted" => Outcome::Unfinished,
        _ => Outcome::Completed,
    }
}
