//! When the calls of one reply ran.
//!
//! A result says how long its call ran, but not when. Calls that run in parallel start together,
//! once every dialog about them is answered, and their results are written together:
//!
//! ```text
//! reply ends at 1
//! a: 2 s, written at 9     →     a runs 7..9
//! b: 1 s, written at 9           b runs 7..8
//! ```

use std::time::Duration;

use spanwatch_model::{Dialect, Fact, Key, Kind, Outcome, Time, ToolClass};

use crate::api::Sink;
use crate::formats::session_file::execution_of;

/// Results that are written within this time of each other were written together.
const TOGETHER: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Timing {
    runs: Vec<Run>,
}

struct Run {
    call: Key,
    class: Option<ToolClass>,
    outcome: Outcome,
    duration: Duration,
    written: Time,
}

impl Timing {
    pub fn add(&mut self, call: &Fact, outcome: Outcome, duration: Duration, written: Time) {
        self.runs.push(Run { call: call.key(), class: call.class(), outcome, duration, written });
    }

    /// For when every result is in.
    pub fn report(&mut self, session: Key, dialect: &'static Dialect, out: &mut Sink<'_>) {
        let runs = std::mem::take(&mut self.runs);
        for batch in runs.chunk_by(are_parallel) {
            let Some(start) = batch.iter().map(Run::latest_start).min() else { continue };
            for run in batch {
                let end = start + run.duration;
                out.mention(session, Fact::new(Kind::Tool, dialect, run.call).until(end));
                // These have a subagent or a wait in its place.
                if matches!(run.class, Some(ToolClass::Subagent | ToolClass::Question)) {
                    continue;
                }
                let execution = execution_of(run.call, dialect);
                out.mention(session, execution.starting(start).until(end).ended(run.outcome));
            }
        }
    }
}

impl Run {
    fn latest_start(&self) -> Time {
        self.written - self.duration
    }
}

fn are_parallel(first: &Run, second: &Run) -> bool {
    second.written.since(first.written) < TOGETHER
}
