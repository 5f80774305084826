//! The vocabulary of stream versions 16 to 26: one event a line.

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Cause, Channel, Content, Delegation, Fact, Field, Key, Kind, Lifetime, Observation,
    Outcome, Rank, Ranked, Remedy, Report, Role, Side, Time, WaitReason,
};

use super::nodes::{Call, DIALECT, compaction, error_of, outcome, session_key, subagent, usage};
use super::prompts;
use super::stream::{Lineage, Stream};
use crate::api::Sink;
use crate::wire::json::{Object, Raw};

static ANSWER_UNSTATED: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This version of eve does not put the answer to a question on the stream. Stream \
     version 26 does.",
    &[],
);
static COMPACTION_UNCOUNTED: Remedy = Remedy::new(
    Cause::NotRecorded,
    "Before stream version 27, eve does not report the model call that compacts the context, \
     nor its tokens.",
    &[],
);

#[derive(Default)]
pub struct Events {
    /// Version 16 names it once for the session.
    model: String,
    /// `stepIndex` starts again within a turn, so a step goes by its own number in the turn.
    steps: u32,
    /// The prompts that wait.
    prompts: Vec<Prompt>,
    /// Older versions end the turn at a prompt, and open another with the answer. The two are shown
    /// as one.
    parked: Option<Time>,
    /// The `turn.started` after a parked turn, until the next event shows whether a new prompt came
    /// with it.
    reopening: Option<String>,
    /// The calls to subagents that are still at work, and the task that each was given.
    delegated: FxHashMap<Key, Key>,
    /// The calls whose `action.result` is only a receipt.
    tasks: Vec<Key>,
    sign_ins: FxHashMap<String, String>,
    compaction: Option<Key>,
}

struct Prompt {
    id: String,
    /// The call that started the subagent which asks, if one does.
    relay: Option<Key>,
    /// A question's call that has no events of its own.
    silent_call: Option<Key>,
}

impl Events {
    pub fn read(&mut self, stream: &mut Stream, event: &Object<'_>, out: &mut Sink<'_>) {
        let (kind, data) = (event.get("type").text(), event.get("data").object());
        self.resume_turn(stream, &kind, out);
        match &*kind {
            "session.started" => self.session_started(stream, &data, out),
            "session.waiting" | "turn.waiting" => running_total(stream, &data, out),
            "session.completed" | "session.failed" => {
                running_total(stream, &data, out);
                stream.end(out);
            }
            "turn.started" if self.parked.is_some() => {
                self.reopening = Some(event.get("data").json().unwrap_or_default().into());
                self.end_prompts(stream, out);
            }
            "turn.started" => self.begin_turn(stream, &data, out),
            "turn.completed" if !self.prompts.is_empty() => self.parked = stream.at,
            "turn.completed" | "turn.failed" | "turn.cancelled" => {
                let error = error_of(event.get("data"), out);
                stream.end_turn(outcome(kind.trim_start_matches("turn.")), error, out);
                self.prompts.clear();
                self.parked = None;
            }
            "message.received" => message(stream, data.get("message"), out),
            "step.started" => {
                self.steps += 1;
                let model = data.get("modelId").str().unwrap_or(self.model.as_str().into());
                let request = self.step(stream, out).named(model).starting(stream.at);
                stream.add(request, out);
            }
            "step.completed" | "step.failed" => {
                let request =
                    self.step(stream, out).ended(outcome(kind.trim_start_matches("step.")));
                let request =
                    request.used(usage(data.get("usage"))).with(error_of(event.get("data"), out));
                stream.end_request(request, out);
            }
            "message.appended"
            | "message.completed"
            | "reasoning.appended"
            | "reasoning.completed"
            | "result.completed" => self.content(stream, &kind, &data, out),
            "actions.requested" => {
                for action in data.get("actions").items() {
                    self.action(stream, &action.object(), out);
                }
            }
            "subagent.called" | "agent.started" | "task.started" => {
                self.started(stream, &kind, &data, out)
            }
            "action.result" | "task.settled" => self.result(stream, &data, out),
            "input.requested" => {
                for request in data.get("requests").items() {
                    self.ask(stream, &request.object(), &data, out);
                }
            }
            "input.resolved" => {
                for resolution in data.get("resolutions").items().into_iter().map(Raw::object) {
                    let id = resolution.get("requestId").text();
                    self.prompts.retain(|prompt| prompt.id != id);
                    settle(stream, &id, &resolution, out);
                }
            }
            "authorization.required" | "authorization.completed" => {
                self.sign_in(stream, &data, out)
            }
            "compaction.requested" | "compaction.completed" | "context.cleared" => {
                self.compact(stream, &kind, &data, out)
            }
            // These repeat what the events above say.
            "approval.settled"
            | "approval.candidate"
            | "action.partial"
            | "action.input.appended"
            | "subagent.started"
            | "subagent.event"
            | "subagent.completed" => {}
            other => out.unknown("eve event", other),
        }
        // A few events let slip which session this is.
        if kind != "agent.started"
            && let Some(id) = data.get("sessionId").str()
        {
            stream.is_part_of(session_key(&id), out);
            out.about(
                stream.session,
                About { id: Ranked::new(Rank::Fallback, Some(id)), ..About::default() },
            );
        }
    }

    fn session_started(&mut self, stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
        let runtime = data.get("runtime").object();
        self.model = runtime.get("modelId").text().into();
        stream.start(&runtime, out);
        let parent = data.get("invocation").object();
        stream.descends_from(parent.get("parentSessionId"), parent.get("parentCallId"), out);
    }

    fn begin_turn(&mut self, stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
        self.steps = 0;
        let turn = stream.begin_turn(data, out);
        stream.add(turn, out);
    }

    /// Decides whether the turn that follows a parked one goes on with it.
    fn resume_turn(&mut self, stream: &mut Stream, kind: &str, out: &mut Sink<'_>) {
        if let Some(data) = self.reopening.take()
            && kind == "message.received"
        {
            let now = std::mem::replace(&mut stream.at, self.parked.take());
            stream.end_turn(Outcome::Completed, None, out);
            stream.at = now;
            self.begin_turn(stream, &Raw::of(&data).object(), out);
        } else if kind == "step.started" {
            self.parked = None;
        }
    }

    fn step(&self, stream: &mut Stream, out: &mut Sink<'_>) -> Fact {
        stream.request(&self.steps.to_string(), out)
    }

    fn content(&self, stream: &mut Stream, kind: &str, data: &Object<'_>, out: &mut Sink<'_>) {
        let (part, stage) = kind.split_once('.').unwrap_or_default();
        let request = self.step(stream, out).key();
        let id = format!("{part} {}", self.steps);
        let field = if part == "reasoning" { Field::Thinking } else { Field::Reply };
        stream.begin_part(&id, request, field);
        if stage == "appended" {
            let delta = data.get("messageDelta").or(data.get("reasoningDelta"));
            stream.extend_part(&id, &delta.text(), out);
        } else {
            stream.end_part(&id, data.get(part), out);
        }
    }

    fn action(&mut self, stream: &mut Stream, action: &Object<'_>, out: &mut Sink<'_>) {
        let request = self.step(stream, out).key();
        let requested = call_of(action);
        let call = stream.begin_call(requested, Some(request), out);
        if requested.starts_subagent {
            let task = task_key(&requested.name.text(), &requested.input.get("message").text());
            self.delegated.insert(call.key(), task);
        }
        stream.add(call, out);
    }

    fn started(&mut self, stream: &Stream, kind: &str, data: &Object<'_>, out: &mut Sink<'_>) {
        let Some(call) = stream.call(data.get("callId")) else { return };
        let child = match kind {
            "task.started" => {
                self.tasks.push(call);
                out.mention(
                    stream.session,
                    Fact::new(Kind::Tool, &DIALECT, call).lasting(Lifetime::Background),
                );
                None
            }
            "agent.started" => data.get("sessionId").str(),
            _ => data.get("childSessionId").str(),
        };
        if let Some(child) = &child {
            stream.is_part_of(session_key(child), out);
        }
        let task = self.delegated.get(&call);
        if child.is_some() || task.is_some() {
            stream.add(subagent(call).named(data.get("name").text()).note("session", child), out);
        }
        if let Some(&task) = task {
            delegate(stream, task, Side::Caller, call.as_role(Role::Agent), out);
        }
    }

    fn result(&mut self, stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
        let result = data.get("result").object();
        let Some(call) = stream.call(result.get("callId").or(data.get("callId"))) else { return };
        let ended = outcome(&data.get("status").text());
        if data.has("result") && ended == Outcome::Completed && self.tasks.contains(&call) {
            return;
        }
        self.tasks.retain(|&task| task != call);
        self.delegated.remove(&call);
        // Only the subagent's own stream can say how its prompts ended.
        self.prompts.retain(|prompt| prompt.relay != Some(call));
        let output = result.get("output").or(data.get("output"));
        stream.end_call(call, ended, output, data.get("error"), out);
    }

    fn ask(
        &mut self,
        stream: &mut Stream,
        request: &Object<'_>,
        data: &Object<'_>,
        out: &mut Sink<'_>,
    ) {
        let (id, action) = (request.get("requestId").text(), request.get("action").object());
        let unannounced =
            stream.call(action.get("callId")).filter(|call| !stream.calls.contains_key(call));
        // While subagents work, a call that this stream never announced is one of theirs.
        let named_relay =
            stream.call(data.get("callId")).filter(|relay| self.delegated.contains_key(relay));
        let relay = unannounced.and(named_relay.or_else(|| self.delegated.keys().copied().min()));
        if let Some(relay) = relay {
            let call = call_of(&action).fact(unannounced, out);
            out.mention(stream.session, call.under(relay.as_role(Role::Agent)));
        } else if unannounced.is_some() {
            self.action(stream, &action, out);
        }
        let call = stream.call(action.get("callId"));
        let reason = prompts::reason(request);
        let wait = prompts::asked(prompts::wait(&DIALECT, &id), request, reason, out);
        let turn = stream.turn_key(out);
        stream.add(wait.under(call).under(turn).starting(stream.at), out);
        let mut silent_call = None;
        if relay.is_none() {
            // A subagent stops at its prompt with no event to say so.
            self.parked = stream.at.or(self.parked);
            if unannounced.is_some() && reason == WaitReason::Question {
                silent_call = call;
            }
        }
        self.prompts.push(Prompt { id: id.into(), relay, silent_call });
    }

    /// Where no event reports an answer, work going on shows that there was one. The call's result
    /// says which.
    fn end_prompts(&mut self, stream: &mut Stream, out: &mut Sink<'_>) {
        for prompt in self.prompts.extract_if(.., |prompt| prompt.relay.is_none()) {
            let wait = prompts::wait(&DIALECT, &prompt.id).until(stream.at).end_estimated();
            out.mention(stream.session, wait);
            if let Some(call) = prompt.silent_call {
                stream.calls.remove(&call);
                let call = Fact::new(Kind::Tool, &DIALECT, call)
                    .until(stream.at)
                    .ended(Outcome::Completed);
                out.mention(
                    stream.session,
                    call.with([Content::withheld(Field::Output, &ANSWER_UNSTATED)]),
                );
            }
        }
    }

    fn sign_in(&mut self, stream: &mut Stream, data: &Object<'_>, out: &mut Sink<'_>) {
        let name = data.get("name").text();
        if data.has("outcome") {
            if let Some(id) = self.sign_ins.remove(&*name) {
                settle(stream, &id, data, out);
            }
            return;
        }
        let made_up = || format!("{name} at {}", stream.at.map_or(0, Time::millis));
        let id = data.get("attemptId").str().map_or_else(made_up, String::from);
        let challenge = data.get("authorization").object();
        let wait = prompts::wait(&DIALECT, &id);
        let wait = prompts::sign_in(wait, data.get("description"), &challenge, out);
        stream.hold_up_running_call(wait, out);
        self.sign_ins.insert(name.into(), id);
    }

    fn compact(&mut self, stream: &mut Stream, kind: &str, data: &Object<'_>, out: &mut Sink<'_>) {
        let turn = stream.turn_key(out);
        let fresh = turn.and(stream.at.map_or(0, Time::nanos).to_le_bytes()).as_role(Role::Record);
        let before = data.get("usageInputTokens");
        let change = match kind {
            "compaction.requested" => {
                compaction(*self.compaction.insert(fresh), "compaction", before).starting(stream.at)
            }
            "context.cleared" => {
                compaction(fresh, "clear", before).starting(stream.at).until(stream.at)
            }
            _ => compaction(self.compaction.take().unwrap_or(fresh), "compaction", before)
                .until(stream.at)
                .with([Content::withheld(Field::Usage, &COMPACTION_UNCOUNTED)]),
        };
        stream.add(change.under(turn), out);
    }
}

fn message(stream: &mut Stream, message: Raw<'_>, out: &mut Sink<'_>) {
    let text = message.str().unwrap_or(message.json().unwrap_or_default().into());
    let turn = stream.turn_key(out);
    if stream.lineage != Lineage::Root {
        delegate(stream, task_key(&stream.agent, &text), Side::Callee, turn, out);
    }
    stream.prompt(&text, out);
}

/// eve puts its own words before the caller's message, so the two have their last line in common.
fn task_key(agent: &str, message: &str) -> Key {
    Key::new(Role::Agent, agent)
        .and(message.trim_end().lines().next_back().unwrap_or_default().trim())
}

fn delegate(stream: &Stream, task: Key, side: Side, node: Key, out: &mut Sink<'_>) {
    if let Some(at) = stream.at {
        let delegation = Delegation { task, at, side, node, dialect: &DIALECT };
        out.observe(stream.session, Observation::Delegation(delegation));
    }
}

fn call_of<'a>(action: &Object<'a>) -> Call<'a> {
    let agent = action.get("subagentName").or(action.get("remoteAgentName"));
    let name = action.get("toolName").or(agent).or(action.get("name")).or(action.get("kind"));
    Call {
        id: action.get("callId"),
        name,
        input: action.get("input"),
        starts_subagent: agent.exists(),
    }
}

fn settle(stream: &Stream, id: &str, how: &Object<'_>, out: &mut Sink<'_>) {
    let wait = prompts::wait(&DIALECT, id)
        .until(stream.at)
        .ended(prompts::outcome(&how.get("outcome").text()));
    stream.add(wait.with(prompts::answer(how.get("response"), out)), out);
}

/// A parent's total includes its subagents'. Under one key the largest counts, which is the root's.
fn running_total(stream: &Stream, data: &Object<'_>, out: &mut Sink<'_>) {
    if data.has("usage") {
        let (key, usage) = (Key::new(Role::Record, "eve running total"), usage(data.get("usage")));
        out.report(
            stream.session,
            Report { key, channel: Channel::Stream, at: stream.at, usage, llm_requests: None },
        );
    }
}
