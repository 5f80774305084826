//! When a transcript's calls start to run, and their results.

use std::time::Duration;

use spanwatch_model::{Key, Kind, Precision, Time};

use super::files;
use super::line::{DIALECT, Line};
use crate::agents::claude_code::read::calls::Calls;
use crate::agents::claude_code::read::ending::Ending;
use crate::agents::claude_code::read::message::Context;
use crate::agents::claude_code::read::nodes::part_of;
use crate::api::{Origin, Sink};
use crate::formats::run::Unseen;

#[derive(Default)]
pub struct ToolCalls {
    pub calls: Calls,
    early_starts: Vec<EarlyStart>,
}

/// A `call-started` line can come before its call's own. If the id has been used before, the call
/// has no key until then.
struct EarlyStart {
    id: String,
    at: Option<Time>,
}

impl ToolCalls {
    pub fn new(unseen: Unseen) -> ToolCalls {
        ToolCalls { calls: Calls::new(unseen), early_starts: Vec::new() }
    }

    /// The call with this id that has no result yet.
    pub fn running(&self, id: &str) -> Option<Key> {
        self.calls.ids.running(id)
    }

    pub fn begin_turn(&mut self) {
        self.early_starts.clear();
    }

    /// The line does not name the request that asked, which is taken to be the one in flight.
    pub fn started(
        &mut self,
        line: &Line<'_>,
        request: Option<Key>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let Some(id) = line.tool_use_id.str() else { return };
        let at = line.timestamp.time();
        let call = match self.running(&id) {
            Some(call) => call,
            None if self.calls.ids.is_free(&id) => self.calls.ids.latest(&id),
            None => return self.early_starts.push(EarlyStart { id: id.into(), at }),
        };
        let asked = Context { parent: request, precision: Precision::Estimated, ..context };
        self.calls.ask(call, &id, line.name, line.input, asked, out);
        out.fact(context.session, part_of(call, Kind::Execution, &DIALECT).starting(at));
    }

    /// Older versions mark no start, but their `progress` lines show that a call runs.
    pub fn progressed(&self, line: &Line<'_>, context: Context, out: &mut Sink<'_>) {
        let Some(call) = self.running(&line.parent_tool_use_id.text()) else { return };
        let elapsed = Duration::from_secs(line.data.elapsed_time_seconds.u64().unwrap_or(0));
        let execution = part_of(call, Kind::Execution, &DIALECT)
            .starting(context.at.map(|at| at - elapsed))
            .start_estimated();
        out.mention(context.session, execution);
    }

    pub fn place_early_starts(&mut self, session: Key, out: &mut Sink<'_>) {
        for start in std::mem::take(&mut self.early_starts) {
            match self.running(&start.id) {
                Some(call) => {
                    let execution = part_of(call, Kind::Execution, &DIALECT);
                    out.mention(session, execution.starting(start.at));
                }
                None => self.early_starts.push(start),
            }
        }
    }

    pub fn results(
        &mut self,
        line: &Line<'_>,
        origin: &Origin,
        session_id: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let details = &line.tool_use_result;
        let ending = Ending {
            denial: line.tool_denial_kind.text(),
            ended_by: line.tool_call_ended.text(),
            decision: &line.permission_decision,
        };
        for block in line.message.results() {
            let call = self.calls.result(block, details, &ending, context, out);
            // Dated last, so that it replaces the notice that stands for it.
            let whole = files::side_file(origin, session_id, block.content, details, out)
                .map(|whole| whole.at(Some(Time::MAX)));
            out.fact(context.session, call.under(context.parent).with(whole));
        }
        files::follow_old_subagent(origin, details, out);
    }
}
