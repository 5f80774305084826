//! Hook records as facts. They use the keys of the agent's other channels.

use std::time::Duration;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use serde_json::Value;
use spanwatch_model::{
    About, Author, Channel, Counted, Dialect, Fact, Field, Key, Kind, Lifetime, Observation,
    Outcome, Rank, Ranked, Role, Time, ToolClass, WaitReason, hash,
};

use super::Hook;
use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::wire::json::{Object, Raw};

pub static HOOKS: RecordFormat = RecordFormat {
    recognises: |record| {
        record.has("at_unix_ms") && record.get("payload").get("hook_event_name").exists()
    },
    reader: |_| Box::<Hooks>::default(),
    can_start_at: None,
};

static DIALECT: Dialect =
    Dialect { name: "hooks", channel: Channel::Hooks, counts: Counted::TOOL_CALLS, expects: &[] };

/// Other channels say all that these do.
const UNUSED: [&str; 7] = [
    "SessionStart",
    "Notification",
    "PostToolBatch",
    "PostModelRequest",
    "PreCompact",
    "PostCompact",
    "PermissionDenied",
];

#[derive(Default)]
struct Hooks {
    sessions: FxHashMap<Key, Progress>,
    /// The hooks that have not been settled, by their ids.
    held: FxHashMap<String, Held>,
}

#[derive(Default)]
struct Progress {
    turn: Option<Key>,
    subagents: Vec<Key>,
    /// Oldest first.
    open: Vec<OpenCall>,
}

struct OpenCall {
    key: Key,
    agent: Option<Key>,
    tool: CompactString,
    has_id: bool,
    likeness: Likeness,
    wait: Option<Key>,
    stop: Option<Key>,
}

/// Hashes of a call's input and of its main argument. Codex adds a description to the input when it
/// asks.
type Likeness = (u64, u64);

struct Held {
    session: Key,
    wait: Key,
    call: Key,
    is_stop: bool,
}

/// A record, and where and when it stands.
struct Event<'a> {
    hook: Hook<'a>,
    session: Key,
    agent: Option<Key>,
    turn: Option<Key>,
    at: Time,
}

impl Reader for Hooks {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        match Hook::parse(json, out.tools()) {
            Some(hook) => self.event(hook, out),
            None => self.settle(&serde_json::from_str(json)?, out),
        }
        Ok(())
    }
}

impl Hooks {
    fn event(&mut self, hook: Hook<'_>, out: &mut Sink<'_>) {
        let (session, at) = (hook.session(), hook.at().unwrap_or(out.arrived));
        if out.is_new(session) {
            let agent = if hook.is_codex() { "codex" } else { "claude-code" };
            let cwd = Ranked::new(Rank::Mentioned, hook.get("cwd").str());
            out.about(session, About { cwd, ..About::new(agent, &hook.session_id()) });
        }
        let progress = self.sessions.entry(session).or_default();
        let agent = hook.get("agent_id").str().map(|id| Key::new(Role::Agent, id.as_bytes()));
        let turn = turn_id(&hook).str().map(|id| Key::new(Role::Turn, id.as_bytes()));
        // A Codex subagent's turns are its own, and are not shown.
        let turn = turn.filter(|_| agent.is_none() || !hook.is_codex());
        let event = Event { hook, session, agent, turn, at };
        let mut held = None;
        match &*event.hook.event() {
            "UserPromptSubmit" if agent.is_none() => progress.prompt(&event, out),
            "PreToolUse" => held = progress.start_call(&event, out),
            "PermissionRequest" => held = Some(progress.ask(&event, out)),
            "PostToolUse" | "PostToolUseFailure" => progress.end_call(&event, out),
            "PreModelRequest" => progress.go_on(&event, out),
            "Stop" | "StopFailure" | "Interrupt" => progress.end_turn(&event, out),
            "SubagentStart" | "SubagentStop" => progress.subagent(&event, out),
            "SessionEnd" => {
                self.sessions.remove(&session);
                self.held.retain(|_, held| held.session != session);
                out.observe(session, Observation::Over(at));
            }
            name if name == "UserPromptSubmit" || UNUSED.contains(&name) => {}
            name => out.unknown("hook", name),
        }
        self.held.extend(event.hook.record.get("id").str().map(String::from).zip(held));
    }

    fn settle(&mut self, record: &Object<'_>, out: &mut Sink<'_>) {
        let Some(id) = record.get("settles").str() else {
            return out.damaged("a hook record names no session");
        };
        let Some(Held { session, wait, call, is_stop }) = self.held.remove(&*id) else { return };
        let at = record.get("at_unix_ms").time().unwrap_or(out.arrived);
        let (outcome, by) = match &*record.get("outcome").text() {
            "allowed" => (Outcome::Completed, "you, in spanwatch"),
            "denied" => (Outcome::Rejected, "you, in spanwatch"),
            "denied unattended" => (Outcome::Rejected, "nobody, so it was denied"),
            _ if is_stop => (Outcome::Unfinished, "nobody, so the agent asks"),
            _ => return,
        };
        let (edited, progress) = (record.get("input"), self.sessions.entry(session).or_default());
        let wait = Fact::new(Kind::Wait, &DIALECT, wait)
            .until(at)
            .ended(outcome)
            .note("decided by", Some(by));
        out.mention(session, wait.note("edited to", edited.json().and_then(tools::headline)));
        if let Some(open) =
            progress.open.iter_mut().find(|open| edited.exists() && open.key == call)
        {
            open.likeness = likeness(edited);
        }
        if outcome == Outcome::Rejected {
            out.mention(session, Fact::new(Kind::Tool, &DIALECT, call).until(at).ended(outcome));
            progress.open.retain(|open| open.key != call);
        }
    }
}

impl Progress {
    fn prompt(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let by_time = || event.session.as_role(Role::Turn).and(event.at.nanos().to_le_bytes());
        let key = event.turn.unwrap_or_else(by_time);
        // A prompt typed during a turn has that turn's id, and nothing to join its other records
        // by.
        if self.turn.replace(key) == Some(key) {
            return;
        }
        let prompt = event.hook.get("prompt");
        let is_report = prompt.json().is_some_and(|json| json.starts_with("\"<task-notification>"));
        let text = out.json(Field::Prompt, prompt).map(|text| text.at(Some(event.at)));
        let turn = Fact::new(Kind::Turn, &DIALECT, key)
            .with_id(turn_id(&event.hook).text())
            .starting(event.at)
            .with(text);
        out.fact(
            event.session,
            turn.written_by(if is_report { Author::Agent } else { Author::Person }),
        );
    }

    fn start_call(&mut self, event: &Event<'_>, out: &mut Sink<'_>) -> Option<Held> {
        let call = self.call(event, out).starting(event.at);
        let key = call.key();
        let (agent, likeness) = (event.agent, likeness(event.hook.get("tool_input")));
        self.open.push(OpenCall {
            key,
            agent,
            tool: call.name().into(),
            has_id: !call.id().is_empty(),
            likeness,
            wait: None,
            stop: event.hook.is_stopped().then(|| event.hook.wait()),
        });
        out.fact(event.session, call);
        let breakpoint = event.hook.record.get("stopped").str()?;
        let stop = Fact::new(Kind::Wait, &DIALECT, event.hook.wait())
            .under(key)
            .named("breakpoint")
            .starting(event.at);
        out.fact(
            event.session,
            stop.asked().waiting_for(WaitReason::Breakpoint).note("stopped by", Some(breakpoint)),
        );
        Some(Held { session: event.session, wait: event.hook.wait(), call: key, is_stop: true })
    }

    /// The request does not name its call, so it is matched by agent, tool and input.
    fn ask(&mut self, event: &Event<'_>, out: &mut Sink<'_>) -> Held {
        let (tool, key) = (event.hook.text("tool_name"), event.hook.wait());
        let index = self.most_alike(event).unwrap_or_else(|| {
            // Its start was not seen. The model pairs a call without an id with another channel's.
            self.start_call(event, out);
            self.open.len() - 1
        });
        let open = &mut self.open[index];
        // A suspended viewer learns only now that the hook let go. An earlier answer still counts.
        let released =
            open.stop.take().map(|stop| closed(stop, event.at).ended(Outcome::Unfinished));
        released.into_iter().for_each(|stop| out.mention(event.session, stop));

        let is_first = open.wait.replace(key).is_none();
        let wait = Fact::new(Kind::Wait, &DIALECT, key)
            .also(is_first.then(|| open.key.as_role(Role::Wait)));
        let is_question = out.tools().class(&tool) == Some(ToolClass::Question);
        let wait = wait.under(open.key).starting(event.at).asked().waiting_for(if is_question {
            WaitReason::Question
        } else {
            WaitReason::Permission
        });
        out.fact(event.session, wait);
        Held { session: event.session, wait: key, call: open.key, is_stop: false }
    }

    /// Of equals, the oldest that has not been asked about.
    fn most_alike(&self, event: &Event<'_>) -> Option<usize> {
        let (tool, (whole, main)) =
            (event.hook.text("tool_name"), likeness(event.hook.get("tool_input")));
        let is_alike = |open: &OpenCall| {
            open.agent == event.agent && open.tool == *tool && open.likeness.1 == main
        };
        let alike = self.open.iter().enumerate().filter(|(_, open)| is_alike(open));
        alike
            .min_by_key(|(_, open)| (open.wait.is_some(), open.likeness.0 != whole))
            .map(|(index, _)| index)
    }

    fn end_call(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let (hook, call) = (&event.hook, self.call(event, out));
        let key = call.key();
        let by_id = self.open.iter().position(|open| open.key == key);
        let by_input = || self.most_alike(event).filter(|&index| !self.open[index].has_id);
        let call = call.also(by_id.or_else(by_input).map(|index| self.open.remove(index).key));
        let outcome = match hook.get("error").exists() {
            _ if hook.get("is_interrupt").is_true() => Outcome::Unfinished,
            true => Outcome::Failed,
            false => Outcome::Completed,
        };
        if let Some(took) =
            hook.get("duration_ms").u64().filter(|_| call.class() != Some(ToolClass::Subagent))
        {
            let run = Fact::new(Kind::Execution, &DIALECT, key.as_role(Role::Execution)).under(key);
            out.fact(
                event.session,
                run.starting(event.at - Duration::from_millis(took)).until(event.at).ended(outcome),
            );
        }
        let response = hook.get("tool_response");
        if let Some(id) = response.get("agentId").str() {
            let agent = Fact::new(Kind::Subagent, &DIALECT, Key::new(Role::Agent, id.as_bytes()))
                .with_id(&id)
                .under(key);
            out.mention(
                event.session,
                agent.lasting(if response.get("isAsync").is_true() {
                    Lifetime::Background
                } else {
                    Lifetime::WithParent
                }),
            );
        }
        let printed = Some(response.get("stdout")).filter(|_| response.get("stderr").is(""));
        let output = out
            .json(Field::Output, printed.unwrap_or(response))
            .map(|output| output.at(Some(event.at)));
        let error = out.json(Field::Error, hook.get("error"));
        out.fact(event.session, call.until(event.at).ended(outcome).with(output).with(error));
    }

    /// No hook of Codex's reports an answer, but the model is not asked again before there is one.
    fn go_on(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let answered =
            self.open.extract_if(.., |open| open.agent == event.agent && open.wait.is_some());
        for wait in answered.filter_map(|open| open.wait) {
            out.mention(event.session, closed(wait, event.at).ended(Outcome::Unfinished));
        }
    }

    fn end_turn(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let name = event.hook.event();
        // Claude Code fires no hook for a call that the user refused.
        let refused = event.hook.get("reason").is("permission_denied")
            || (name == "Stop" && !event.hook.is_codex());
        for open in self.open.extract_if(.., |open| open.agent == event.agent) {
            let wait = open
                .wait
                .filter(|_| refused)
                .map(|wait| closed(wait, event.at).ended(Outcome::Rejected));
            wait.into_iter().for_each(|wait| out.mention(event.session, wait));
        }
        let is_known =
            |turn: &Key| event.agent.is_none() && event.turn.is_none_or(|named| named == *turn);
        let Some(turn) = self.turn.take_if(|turn| is_known(turn)) else { return };
        let outcome = match &*name {
            "Stop" => Outcome::Completed,
            "StopFailure" => Outcome::Failed,
            _ => Outcome::Unfinished,
        };
        out.mention(
            event.session,
            Fact::new(Kind::Turn, &DIALECT, turn).until(event.at).ended(outcome),
        );
    }

    /// Claude Code also reports the end of its own helpers, which never started as subagents.
    fn subagent(&mut self, event: &Event<'_>, out: &mut Sink<'_>) {
        let Some(key) = event.agent.filter(|_| !event.hook.is_codex()) else { return };
        let agent = Fact::new(Kind::Subagent, &DIALECT, key)
            .with_id(event.hook.text("agent_id"))
            .under(event.turn);
        if event.hook.event() == "SubagentStart" {
            self.subagents.push(key);
            out.fact(event.session, agent.named(event.hook.text("agent_type")).starting(event.at));
        } else if self.subagents.extract_if(.., |started| *started == key).count() > 0 {
            out.mention(event.session, agent.until(event.at).ended(Outcome::Completed));
        }
        self.open.retain(|open| open.agent != event.agent);
    }

    fn call(&self, event: &Event<'_>, out: &mut Sink<'_>) -> Fact {
        let (id, name) = (event.hook.text("tool_use_id"), event.hook.text("tool_name"));
        let call = match id.is_empty() {
            true => out.tools().named(
                Fact::new(Kind::Tool, &DIALECT, event.hook.wait().as_role(Role::Tool)),
                &name,
            ),
            false => out.tools().call(&DIALECT, &id, &name),
        };
        self.placed(call, event).with([tools::input(event.hook.input(), out).at(Some(event.at))])
    }

    fn placed(&self, fact: Fact, event: &Event<'_>) -> Fact {
        fact.under(event.agent).under(event.turn.or(self.turn.filter(|_| event.agent.is_none())))
    }
}

fn turn_id<'a>(hook: &Hook<'a>) -> Raw<'a> {
    hook.get("prompt_id").or(hook.get("turn_id"))
}

/// A wait that is known to be over by this time.
fn closed(wait: Key, at: Time) -> Fact {
    Fact::new(Kind::Wait, &DIALECT, wait).until(at).end_estimated()
}

fn likeness(raw: Raw<'_>) -> Likeness {
    // The same input can come with its members in another order.
    let mut input: Value = raw.parse().unwrap_or_default();
    input.sort_all_objects();
    let main = raw.json().and_then(tools::headline).unwrap_or_default();
    (hash(input.to_string().as_bytes()), hash(main.as_bytes()))
}
