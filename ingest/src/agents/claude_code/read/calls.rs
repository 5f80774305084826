//! Calls and their results, as transcripts and the SDK's stream write them.

use std::borrow::Cow;

use spanwatch_model::{
    Content, Fact, Field, Key, Kind, Outcome, Role, Time, ToolClass, WaitReason,
};

use super::message::{Block, Context, Decision, ResultDetails};
use super::nodes::{decided, part_of, subagent_lifetime};
use crate::api::{Sink, tools};
use crate::formats::run::CallIds;
use crate::wire::json::{Blocks, Raw};

const REFUSAL: &str = "The user doesn't want to proceed";

/// How a channel marks the way that a call ended.
pub struct Ending<'a> {
    pub denial: Cow<'a, str>,
    pub ended_by: Cow<'a, str>,
    pub decision: &'a Decision<'a>,
}

/// Emits a call that the model asked for.
pub fn ask(
    key: Key,
    id: &str,
    name: Raw<'_>,
    input: Raw<'_>,
    context: Context,
    out: &mut Sink<'_>,
) {
    let call = Fact::new(Kind::Tool, context.dialect, key)
        .with_id(id)
        .under(context.parent)
        .starting(context.at)
        .timed(context.precision)
        .with(input.json().map(|json| tools::input(json, out).at(context.at)));
    let mut call = out.tools().named(call, &name.text());
    match call.class() {
        // A subagent's file may not name its call, but it opens with the same task.
        Some(ToolClass::Subagent) => {
            call = call.with(input.get("prompt").str().map(|task| out.text(Field::Prompt, &task)));
        }
        Some(ToolClass::Question) => {
            let wait = part_of(key, Kind::Wait, context.dialect);
            out.fact(context.session, wait.asked().waiting_for(WaitReason::Question));
        }
        _ => {}
    }
    out.fact(context.session, call);
}

/// Emits what a result says about the wait and the subagent, and returns its fact about the call.
pub fn result(
    block: &Block<'_>,
    details: &ResultDetails<'_>,
    ending: &Ending<'_>,
    ids: &mut CallIds,
    context: Context,
    out: &mut Sink<'_>,
) -> Fact {
    let call = ended_call(block, ids, context);
    let is_subagents_report = details.agent_id.exists() && details.content.exists();
    let content = if is_subagents_report { details.content } else { block.content };
    let output = output(content, context.at, out);

    let refused = ending.denial == "user-rejected"
        || output.first().is_some_and(|text| text.preview().starts_with(REFUSAL));
    let outcome = if ending.was_cut_short() || details.interrupted.is_true() {
        Outcome::Unfinished
    } else if !block.is_error.is_true() {
        Outcome::Completed
    } else if refused || ending.was_denied() {
        Outcome::Rejected
    } else {
        Outcome::Failed
    };

    let wait = part_of(call.key(), Kind::Wait, context.dialect);
    let wait = match ending.decision.source.str() {
        // A refusal at the keyboard is the one decision that is not written down as such.
        None if outcome == Outcome::Rejected && refused => decided(wait, "reject", "user_reject"),
        source => decided(wait, &ending.decision.decision.text(), &source.unwrap_or_default()),
    };
    if wait.is_asked() {
        out.fact(context.session, wait);
    }
    if let Some(id) = details.agent_id.str() {
        let agent = Fact::new(Kind::Subagent, context.dialect, Key::new(Role::Agent, &*id))
            .with_id(&id)
            .also(call.key().as_role(Role::Agent))
            .under(call.key())
            .lasting(subagent_lifetime(details.status.is("async_launched")));
        out.mention(context.session, agent);
    }
    call.ended(outcome).with(output)
}

/// The API runs some tools itself, and puts their results in the reply.
pub fn server_result(block: &Block<'_>, ids: &mut CallIds, context: Context, out: &mut Sink<'_>) {
    let output = out.json(Field::Output, block.content);
    let call = ended_call(block, ids, context).ended(Outcome::Completed).with(output);
    out.fact(context.session, call);
}

impl Ending<'_> {
    fn was_cut_short(&self) -> bool {
        matches!(&*self.ended_by, "stopped_during_run" | "end_unknown")
            || self.denial == "interrupted"
    }

    fn was_denied(&self) -> bool {
        !self.denial.is_empty() || self.decision.decision.is("reject")
    }
}

fn ended_call(result: &Block<'_>, ids: &mut CallIds, context: Context) -> Fact {
    let id = result.tool_use_id.text();
    Fact::new(Kind::Tool, context.dialect, ids.end(&id))
        .with_id(&id)
        .until(context.at)
        .timed(context.precision)
}

fn output(content: Raw<'_>, at: Option<Time>, out: &mut Sink<'_>) -> Vec<Content> {
    let mut pieces = Vec::new();
    if content.json().is_some_and(|json| json.starts_with('['))
        && let Some(blocks) = content.parse::<Blocks<'_, Block<'_>>>()
    {
        for (slot, block) in (0..).zip(blocks.iter()) {
            let text = out.json(Field::Output, block.text);
            let piece = text.unwrap_or_else(|| out.text(Field::Output, &block.describe()));
            pieces.push(piece.at(at).in_slot(slot));
        }
    } else if let Some(text) = out.json(Field::Output, content) {
        pieces.push(text.at(at));
    }
    pieces
}
