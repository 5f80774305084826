//! When a transcript's calls start to run, and their results.

use spanwatch_model::{Key, Kind, Precision, Time};

use super::files;
use super::line::{DIALECT, Line};
use crate::agents::claude_code::read::calls::{self, Ending};
use crate::agents::claude_code::read::message::Context;
use crate::agents::claude_code::read::nodes::part_of;
use crate::api::{Origin, Sink};
use crate::formats::run::{CallIds, Unseen};

#[derive(Default)]
pub struct Calls {
    pub ids: CallIds,
    early_starts: Vec<EarlyStart>,
}

/// A `call-started` line can come before its call's own. If the id has been used before, the call
/// has no key until then.
struct EarlyStart {
    id: String,
    at: Option<Time>,
}

impl Calls {
    pub fn new(unseen: Unseen) -> Calls {
        Calls { ids: CallIds::new(unseen), early_starts: Vec::new() }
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
        let call = match self.ids.running(&id) {
            Some(call) => call,
            None if self.ids.is_free(&id) => self.ids.latest(&id),
            None => return self.early_starts.push(EarlyStart { id: id.into(), at }),
        };
        let asked = Context { parent: request, precision: Precision::Estimated, ..context };
        calls::ask(call, &id, line.name, line.input, asked, out);
        out.fact(context.session, part_of(call, Kind::Execution, &DIALECT).starting(at));
    }

    pub fn place_early_starts(&mut self, session: Key, out: &mut Sink<'_>) {
        for start in std::mem::take(&mut self.early_starts) {
            match self.ids.running(&start.id) {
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
            let call = calls::result(block, details, &ending, &mut self.ids, context, out);
            // Dated last, so that it replaces the notice that stands for it.
            let whole = files::side_file(origin, session_id, block.content, details, out)
                .map(|whole| whole.at(Some(Time::MAX)));
            out.fact(context.session, call.under(context.parent).with(whole));
        }
        files::follow_old_subagent(origin, details, out);
    }
}
