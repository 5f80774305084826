//! The lines that have a request's tokens, and compactions, which may have none.

use spanwatch_model::{About, Content, Field, Hint, Kind, Purpose, Tokens, Usage};

use super::Rollout;
use super::context::Context;
use super::line::{Payload, RunningCounts};
use super::turns::Turn;
use crate::agents::codex::read::switches;
use crate::api::Sink;
use crate::wire::json::Raw;

#[derive(Default)]
pub struct Counts {
    /// The latest running total, which older versions repeat.
    pub total: Option<Tokens>,
    context_window: Option<u32>,
}

impl Counts {
    pub fn set_window(&mut self, size: Raw<'_>) {
        let size = size.u64().and_then(|size| size.try_into().ok());
        self.context_window = size.or(self.context_window);
    }
}

impl Rollout {
    pub(super) fn usage_record(
        &mut self,
        record: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        if let Some(turn) = &mut self.turn {
            turn.has_records = true;
        }
        if let Some(model) = record.model.str().filter(|model| *model != self.requests.model) {
            self.requests.model = model.into();
        }
        self.count(&record.response_id.text(), record.usage.tokens(), context, out);
    }

    /// Where there are no records, a request's tokens are in the first `token_count` whose total
    /// has moved.
    pub(super) fn running_count(
        &mut self,
        info: &RunningCounts<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let total = info.total_token_usage.tokens();
        if total.total().is_none() {
            return;
        }
        let moved = match self.counts.total.replace(total) {
            Some(before) => before != total,
            // It may be a repeat or a parent's. Only a reply shows that it is news.
            None => self.requests.has_reply(),
        };
        let last = info.last_token_usage.tokens();
        if moved && last.total() > Some(0) && !self.turn.is_some_and(|turn| turn.has_records) {
            self.counts.set_window(info.model_context_window);
            self.count("", last, context, out);
        }
    }

    pub(super) fn compacted(&mut self, record: &Payload<'_>, context: Context, out: &mut Sink<'_>) {
        let mut compaction =
            context.remark(Kind::Other, out).named("compaction").made_for(Purpose::Compaction);
        let has_summary = !record.message.text().is_empty();
        if has_summary {
            compaction = compaction.with(out.json(Field::Output, record.message));
        }
        let is_in_turn =
            self.turn.is_some_and(Turn::takes_prompts) || self.requests.is_unanswered();
        // OpenAI's own compaction leaves no request, and its summary is encrypted.
        if !self.requests.mark_summary(has_summary, context, out) {
            compaction = compaction.with([Content::withheld(Field::Usage, &switches::COMPACTION)]);
            if is_in_turn {
                compaction = compaction.starting(self.requests.ready()).start_estimated();
            }
        }
        self.requests.compacted(context, out);
        if let Some(turn) = &mut self.turn {
            turn.compaction = Some(compaction.key());
            if is_in_turn && turn.prompted {
                compaction = compaction.hint(Hint::Automatic);
            }
        }
        out.fact(context.session, compaction);
    }

    fn count(&mut self, id: &str, tokens: Tokens, context: Context, out: &mut Sink<'_>) {
        let context_window = self.counts.context_window;
        if !context.is_in_subagent() && out.is_new(context.session) {
            out.about(context.session, About { context_window, ..About::default() });
        }
        self.requests.count(id, Usage { context_window, ..tokens.into() }, context, out);
        self.subagents.look_for_files(out);
    }
}
