//! Calls and their results, as transcripts and the SDK's stream write them.

use std::borrow::Cow;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    Content, Effect, Fact, Field, Hint, Key, Kind, Lifetime, Note, Outcome, Role, Time, ToolClass,
    WaitReason,
};

use super::ending::{Ending, Stop};
use super::message::{Asking, Block, Context, ResultDetails};
use super::nodes::{decided, key_of, part_of, subagent_lifetime};
use crate::api::{Sink, tools};
use crate::formats::run::{CallIds, Unseen};
use crate::wire::json::{Blocks, Raw};

/// A refusal also ends the other calls of its reply, in the same words and within this time.
const SAME_REFUSAL: Duration = Duration::from_millis(200);

/// The calls of one session or subagent.
#[derive(Default)]
pub struct Calls {
    pub ids: CallIds,
    /// Of the calls with no result yet.
    inputs: FxHashMap<Key, Input>,
    last_refusal: Option<Time>,
}

/// The part of a call's input that its result is read by.
enum Input {
    Command(String),
    Plan,
    Task { agent: String, description: Option<String> },
}

impl Calls {
    pub fn new(unseen: Unseen) -> Calls {
        Calls { ids: CallIds::new(unseen), ..Calls::default() }
    }

    /// Emits a call that the model asked for.
    pub fn ask(
        &mut self,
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
            .hint((context.asking == Asking::Possible).then_some(Hint::MayHaveWaited))
            .with(input.json().map(|json| tools::input(json, out).at(context.at)));
        let mut call = tools::with_tasks(out.tools().named(call, &name.text()), input.json());
        let wait = part_of(key, Kind::Wait, context.dialect).asked();
        match call.class() {
            Some(ToolClass::Subagent) => {
                let input = input.object();
                // A subagent's file may not name its call, but it opens with the same task.
                let task = input.get("prompt").str();
                call = call.with(task.map(|task| out.text(Field::Prompt, &task)));
                let agent = input.get("subagent_type").text().into_owned();
                let description = input.get("description").str().map(Cow::into_owned);
                self.inputs.insert(key, Input::Task { agent, description });
            }
            Some(ToolClass::Shell) => {
                self.inputs.insert(key, Input::Command(input.get("command").text().into_owned()));
            }
            Some(ToolClass::Question) => {
                out.fact(context.session, wait.waiting_for(WaitReason::Question));
            }
            _ if name.is("ExitPlanMode") && context.asking != Asking::Never => {
                self.inputs.insert(key, Input::Plan);
                out.fact(context.session, wait);
            }
            _ => {}
        }
        out.fact(context.session, call);
    }

    /// Emits what a result says about the wait and the subagent, and returns its fact about the
    /// call.
    pub fn result(
        &mut self,
        block: &Block<'_>,
        details: &ResultDetails<'_>,
        ending: &Ending<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Fact {
        let call = ended_call(block, &mut self.ids, context);
        let input = self.inputs.remove(&call.key());
        let is_subagents_report = details.agent_id.exists() && details.content.exists();
        let content = if is_subagents_report { details.content } else { block.content };
        let output = output(content, context.at, out);

        let error = block.is_error.is_true().then(|| output.first().map_or("", Content::preview));
        let stop = ending.stop(error, details);
        let outcome = match (&input, stop) {
            (Some(Input::Command(command)), Some(Stop::Failed))
                if found_nothing(command, error.unwrap_or_default()) =>
            {
                Outcome::Completed
            }
            (_, stop) => stop.map_or(Outcome::Completed, Stop::outcome),
        };

        let wait = part_of(call.key(), Kind::Wait, context.dialect);
        let wait = match ending.decision.source.str() {
            Some(source) => decided(wait, &ending.decision.decision.text(), &source),
            // A refusal at the keyboard is the one decision that is not written down as such.
            None if stop == Some(Stop::Refused) && self.is_new_refusal(context.at) => {
                decided(wait, "reject", "user_reject")
            }
            None => wait,
        };
        let is_marked = ending.decision.source.exists() || stop == Some(Stop::Invalid);
        let unasked = (is_marked && !wait.is_asked()).then_some(Hint::Unasked);
        if matches!(input, Some(Input::Plan)) && stop.is_none() {
            // Leaving plan mode takes no time of its own.
            out.fact(context.session, wait.until(context.at).timed(context.precision));
        } else if wait.is_asked() {
            out.fact(context.session, wait);
        }
        if let Some(agent) = started_subagent(call.key(), input, details, context) {
            out.mention(context.session, agent);
        }
        let diff = tools::diff(details.structured_patch, out);
        call.ended(outcome).with(output).with(diff).causing(effect(details)).hint(unasked)
    }

    /// The API runs some tools itself, and puts their results in the reply.
    pub fn server_result(&mut self, block: &Block<'_>, context: Context, out: &mut Sink<'_>) {
        let output = out.json(Field::Output, block.content);
        let has_failed = block.is_error.is_true() || block.content.get("error_code").exists();
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Completed };
        let call = ended_call(block, &mut self.ids, context).ended(outcome).with(output);
        out.fact(context.session, call.hint(Hint::Unasked));
    }

    fn is_new_refusal(&mut self, at: Option<Time>) -> bool {
        let last = std::mem::replace(&mut self.last_refusal, at);
        last.zip(at).is_none_or(|(last, at)| last.distance(at) > SAME_REFUSAL)
    }
}

/// A new task gets its id only in the result, and so does a background shell.
fn effect(details: &ResultDetails<'_>) -> Option<Effect> {
    if let Some(id) = details.background_task_id.str() {
        return Some(Effect::StartsShell { id: id.into() });
    }
    let task = details.task.object();
    // A task that is only looked up has a status.
    if let Some(id) = task.get("id").str()
        && !task.has("status")
    {
        return Some(Effect::AddsTask { id: id.into(), text: task.get("subject").text().into() });
    }
    let polled = details.shell_id.or(task.get("task_id"));
    let status = details.status.or(task.get("status"));
    let ended = if polled.exists() && status.exists() && !status.is("running") {
        polled
    } else {
        details.stopped_task_id.or(details.killed_shell_id)
    };
    Some(Effect::EndsShell { id: ended.str()?.into() })
}

/// 1.x says only `Error` of a command that printed nothing, and gives no exit code.
fn found_nothing(command: &str, error: &str) -> bool {
    let printed = if error == "Error" { Some("") } else { error.strip_prefix("Exit code 1") };
    let printed = printed.filter(|printed| printed.is_empty() || printed.starts_with('\n'));
    printed.is_some_and(|printed| tools::found_nothing(command, 1, printed))
}

/// A workflow is a subagent whose work is other subagents.
fn started_subagent(
    call: Key,
    input: Option<Input>,
    details: &ResultDetails<'_>,
    context: Context,
) -> Option<Fact> {
    let agent = Fact::new(Kind::Subagent, context.dialect, call.as_role(Role::Agent)).under(call);
    if details.task_type.is("local_workflow") {
        let workflow = agent
            .also(key_of(Role::Agent, details.task_id))
            .also(key_of(Role::Agent, details.run_id))
            .named("workflow")
            .note(Note::Task, details.workflow_name.str());
        return Some(workflow.lasting(Lifetime::Background));
    }
    let id = details.agent_id.str()?;
    let agent = agent
        .also(Key::new(Role::Agent, &*id))
        .with_id(&id)
        .lasting(subagent_lifetime(details.status.is("async_launched")));
    match input {
        Some(Input::Task { agent: name, description }) => {
            Some(agent.named(name).note(Note::Task, description))
        }
        _ => Some(agent),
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
        && let Some(blocks) = content.read::<Blocks<'_, Block<'_>>>()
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
