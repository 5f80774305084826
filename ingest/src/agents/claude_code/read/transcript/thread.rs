//! The replies and results of one conversation.

use spanwatch_model::{Fact, Key};

use super::line::Line;
use super::requests::Requests;
use super::tool_calls::ToolCalls;
use crate::agents::claude_code::read::message::Context;
use crate::agents::claude_code::read::reply;
use crate::api::{Origin, Sink};

#[derive(Default)]
pub struct Thread {
    pub requests: Requests,
    pub calls: ToolCalls,
}

impl Thread {
    pub fn assistant(&mut self, line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
        if line.is_api_error_message.is_true() {
            self.requests.gave_up(line, key, context, out);
        } else if !line.message.is_synthetic() {
            let request = self.reply(line, key, context, out);
            self.requests.replied(request, line, context, out);
            self.calls.place_early_starts(context.session, out);
        }
    }

    pub fn reply(
        &mut self,
        line: &Line<'_>,
        key: Key,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Fact {
        let index = line.api_block_index.u64();
        reply::read(&line.message, key, index, &mut self.calls.calls, context, out)
    }

    pub fn results(
        &mut self,
        line: &Line<'_>,
        origin: &Origin,
        session_id: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        self.calls.results(line, origin, session_id, context, out);
        self.requests.ready_by(context);
    }
}
