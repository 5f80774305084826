//! Tool calls. The model's call and its output are response items, and most calls also leave a
//! record of their [`End`]. A call that a script made leaves only that.

use rustc_hash::FxHashMap;
use spanwatch_model::{
    Content, Fact, Field, Hint, Key, Kind, Lifetime, Outcome, Role, Time, ToolClass,
};

use super::approvals::{Asks, Pause, Policy, Sandbox};
use super::context::{Context, DIALECT};
use super::ends::{End, Record};
use super::line::{Part, Payload, parts, texts};
use super::scripts::Scripts;
use super::thread::Layout;
use crate::agents::codex::read::jobs::{Invocation, Jobs, Verdict};
use crate::agents::codex::read::nodes::{SCRIPT, classed, exited, is_nested, question};
use crate::agents::codex::read::output::{self, Output};
use crate::agents::codex::read::switches;
use crate::api::{Sink, tools};
use crate::formats::run::{CallIds, Unseen};
use crate::wire::json::decode_string_start;

#[derive(Default)]
pub struct Calls {
    pub policy: Policy,
    layout: Layout,
    ids: CallIds,
    /// Those of this turn that have no output yet.
    open: FxHashMap<Key, Open>,
    jobs: Jobs,
    scripts: Scripts,
    /// When a call or an output was last written. An output is held back until the reply is over
    /// and the outputs before it are written.
    latest: Option<Time>,
}

/// A call whose output has been read.
pub struct Answer {
    pub call: Key,
    pub invocation: Invocation,
    pub was_interrupted: bool,
}

#[derive(Default)]
struct Open {
    invocation: Invocation,
    asked: Option<Time>,
    asks: Asks,
    /// The record of its end has been read.
    ended: bool,
    has_output: bool,
}

impl Calls {
    pub fn new(unseen: Unseen, layout: Layout) -> Calls {
        Calls { ids: CallIds::new(unseen), layout, ..Calls::default() }
    }

    pub fn begin_turn(&mut self) {
        self.open.clear();
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// The call that an event means. One can come after the call's output.
    pub fn key_of(&self, id: &str) -> Key {
        self.ids.running(id).unwrap_or_else(|| self.ids.latest(id))
    }

    pub fn asked(
        &mut self,
        payload: &Payload<'_>,
        line: &str,
        request: Key,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let kind = payload.kind.text();
        let name = payload.name.str().unwrap_or(kind.trim_end_matches("_call").into());
        let made_up = || format!("{name}@{}", out.offset()).into();
        let id = payload.call_id.or(payload.id).str().unwrap_or_else(made_up);
        // The provider runs some calls itself, such as a web search. No output follows those.
        let is_local = payload.call_id.exists();
        let key = if is_local {
            self.ids.begin(&id, Key::new(Role::Tool, line), request)
        } else {
            Key::new(Role::Tool, &*id)
        };

        let raw_arguments = payload.arguments.or(payload.input).or(payload.action);
        let arguments = raw_arguments.str().or(raw_arguments.json().map(Into::into));
        let arguments = arguments.unwrap_or_default();
        let invocation = self.jobs.invocation(&name, &arguments);
        let input = match &invocation.headline {
            Some(headline) => out.json_headed(Field::Input, raw_arguments, headline),
            None => out.json(Field::Input, raw_arguments),
        };
        let mut call = call(key, &id, &name, &payload.namespace.text(), out)
            .under(request)
            .starting(context.at)
            .with(input.map(|input| input.at(Some(context.at))))
            .timed(context.precision);
        call = tools::with_tasks(call, Some(&arguments));
        if !is_local {
            let outcome = output::of_status(&payload.status.text());
            return out.fact(context.session, call.until(context.at).ended(outcome));
        }

        let runs_commands = name == SCRIPT || call.class() == Some(ToolClass::Shell);
        let sandbox = if runs_commands { Sandbox::of(&arguments) } else { Sandbox::Inside };
        let asks = if invocation.is_poll() {
            Asks::Never
        } else {
            self.policy.asks_about(call.class(), sandbox)
        };
        if sandbox == Sandbox::Outside {
            call = call.note("sandbox", Some("asks to run outside it"));
        }
        // A command's output will say how long it ran, and so whether it waited. A patch's may not.
        let is_patch = call.class() == Some(ToolClass::FileEdit);
        if asks == Asks::Usually || (asks == Asks::Seldom && is_patch) {
            call = call.hint(Hint::MayHaveWaited);
        }
        if name == SCRIPT {
            self.scripts.began(key, sandbox, context.at);
            if self.layout == Layout::Events && arguments.contains("tools.exec_command") {
                call = call.with([Content::withheld(Field::Records, &switches::SCRIPT_COMMANDS)]);
            }
        }
        self.open
            .insert(key, Open { invocation, asked: Some(context.at), asks, ..Open::default() });
        self.latest = Some(context.at);
        if let Some(wait) = question(&call) {
            out.fact(context.session, wait);
        }
        out.fact(context.session, call);
    }

    pub fn answered(
        &mut self,
        payload: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Answer {
        let id = payload.call_id.text();
        let key = self.ids.end(&id);
        let open = self.open.remove(&key).unwrap_or_default();
        let parts = parts(payload.output.or(payload.tools));
        let start = start_of_output(&parts);
        let output = Output::of(&start);
        let verdict = self.jobs.judge(key, &open.invocation, &output);

        let mut call = Fact::new(Kind::Tool, &DIALECT, key).with_id(&id).timed(context.precision);
        if !open.has_output {
            for (slot, piece) in (0..).zip(printed(&parts, &start, &output, out)) {
                call = call.with([piece.in_slot(slot).at(Some(context.at))]);
            }
        }
        let outcome = match verdict {
            Verdict::StillRunning => None,
            Verdict::Ended(outcome) => {
                self.scripts.ended(key, context.at);
                call = exited(call, output.exit_code);
                Some(outcome)
            }
            Verdict::SawEnd(job) => {
                self.scripts.ended(job.call, context.at);
                out.mention(context.session, job.fact(&DIALECT, context.at));
                Some(Outcome::Completed)
            }
        };
        if !open.ended {
            call = self.timed_by_output(call.ended(outcome), &open, &output, context, out);
        }
        out.fact(context.session, call);
        self.latest = Some(context.at);
        let was_interrupted = outcome == Some(Outcome::Unfinished) && !output.is_status();
        Answer { call: key, invocation: open.invocation, was_interrupted }
    }

    /// `reviewer` is given while the calls are a reviewer's, whose ends Codex copies here.
    pub fn ended(
        &mut self,
        end: &End<'_>,
        reviewer: Option<Key>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let key = self.key_of(&end.id);
        let mut began = end.began;
        let mut asks = Asks::Never;
        let mut call = Fact::new(Kind::Tool, &DIALECT, key).with(end.diff(out));
        let mut printed = None;
        if let Some(open) = self.open.get_mut(&key) {
            // An event's copy of the output can be shorter than the one that follows.
            if end.record == Record::Item {
                printed = end.printed(out);
            }
            open.ended = true;
            open.has_output = printed.is_some();
            began = began.or(open.asked);
            asks = open.asks;
        } else if self.jobs.has(key) {
            printed = end.printed(out);
            call = call.lasting(Lifetime::Background);
        } else {
            printed = end.printed(out);
            let start = end.start(context.at);
            call = self::call(key, &end.id, &end.tool, end.namespace, out);
            call = call.starting(start).under(reviewer).with(end.input(out));
            if end.began.is_none() {
                call = call.start_estimated();
            }
            let mut sandbox = Sandbox::Inside;
            if is_nested(&end.id)
                && reviewer.is_none()
                && let Some(script) = self.scripts.running_at(start)
            {
                sandbox = script.sandbox;
                call = call.under(script.key);
                if script.is_over() {
                    call = call.lasting(Lifetime::Background);
                }
            }
            asks = self.policy.asks_about(call.class(), sandbox);
        }

        let ended = end.ended.unwrap_or(context.at);
        let printed = printed.map(|printed| printed.at(Some(context.at)));
        let call = call.until(ended).ended(end.outcome).with(printed).with(end.error(out));
        out.fact(context.session, exited(call, end.exit_code));
        if let Some(began) = began
            && let Some(pause) = Pause::before(began, ended, end.ran, end.outcome)
            && let Some(part) = pause.explained(key, asks, end.outcome)
        {
            out.fact(context.session, part);
        }
    }

    /// For a call with no record of its end. Its output's own figure shows what else took time.
    fn timed_by_output(
        &self,
        call: Fact,
        open: &Open,
        output: &Output<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Fact {
        let outcome = call.outcome();
        let pause_since = |start| Pause::before(start?, context.at, output.wall_time, outcome);
        let (Some(own), Some(whole)) = (pause_since(self.latest), pause_since(open.asked)) else {
            let call = call.hint((open.asks != Asks::Never).then_some(Hint::MayHaveWaited));
            return if outcome.is_some() { call.until(context.at) } else { call };
        };
        // An output that came behind another's does not show when its own call ran.
        let was_held_back = whole.is_noticeable() && !own.is_noticeable();
        // A script's time includes the waits of its calls.
        if !was_held_back
            && open.invocation.tool != SCRIPT
            && let Some(part) = own.explained(call.key(), open.asks, outcome)
        {
            out.fact(context.session, part);
        }
        if outcome.is_none() {
            return call;
        }
        if was_held_back
            && open.asks != Asks::Usually
            && let (Some(asked), Some(ran)) = (open.asked, output.wall_time)
        {
            return call.until(asked + ran).end_estimated();
        }
        call.until(context.at)
    }
}

fn call(key: Key, id: &str, name: &str, namespace: &str, out: &Sink<'_>) -> Fact {
    classed(out.tools().named(Fact::new(Kind::Tool, &DIALECT, key).with_id(id), name), namespace)
}

/// Enough of an output to tell how its call ended.
fn start_of_output(parts: &[Part<'_>]) -> String {
    let first = parts.first().map(|part| part.text).unwrap_or_default();
    match first.json().and_then(|json| decode_string_start(json, output::START)) {
        Some(start) if output::needs_whole(&start) => first.text().into(),
        start => start.unwrap_or_default(),
    }
}

/// An output's pieces. Its row shows what the tool printed, and not Codex's header.
fn printed(
    parts: &[Part<'_>],
    start: &str,
    output: &Output<'_>,
    out: &mut Sink<'_>,
) -> Vec<Content> {
    if output.printed.len() < start.len()
        && let Some((first, rest)) = parts.split_first()
        && let Some(headed) = out.json_headed(Field::Output, first.text, &output.printed)
    {
        let mut pieces = vec![headed];
        pieces.extend(texts(Field::Output, rest, out));
        return pieces;
    }
    texts(Field::Output, parts, out)
}
