//! The subagents that a thread starts. Each has a rollout of its own, and where that is missing
//! only their reports say how they ended.

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{Fact, Field, Key, Note, Observation, Outcome, Role};

use super::calls::Answer;
use super::context::{Context, DIALECT};
use super::line::Payload;
use crate::agents::codex::read::home;
use crate::agents::codex::read::nodes::{session_key, subagent};
use crate::api::{Origin, Sink};
use crate::wire::json::Raw;

/// How many times a subagent's file is looked for. It can appear a moment after the call that
/// starts it.
const SEARCHES: u8 = 4;

#[derive(Default)]
pub struct Subagents {
    origin: Origin,
    /// Those whose files have not been found.
    sought: Vec<Sought>,
    /// Messages name their author by a path such as `/root/tests`.
    threads_by_path: FxHashMap<String, String>,
    /// Codex repeats a report whenever it is asked, and only the first shows when the work ended.
    reports: FxHashSet<Key>,
}

struct Sought {
    thread: String,
    searches: u8,
}

impl Subagents {
    pub fn new(origin: &Origin) -> Subagents {
        Subagents { origin: origin.clone(), ..Subagents::default() }
    }

    /// Reads a `SubAgentActivity` item, or the event that older versions write for it.
    pub fn activity(
        &mut self,
        activity: &Payload<'_>,
        call: Key,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let Some(thread) = activity.agent_thread_id.str() else {
            return out.damaged("a subagent's record names no thread");
        };
        if let Some(path) = activity.agent_path.str() {
            self.threads_by_path.insert(path.into(), thread.to_string());
        }
        if activity.subkind.is("started") {
            let path = activity.agent_path.str();
            let task = path.as_deref().and_then(|path| path.rsplit('/').next());
            self.started(subagent(&DIALECT, &thread).note(Note::Task, task), call, context, out);
        } else if activity.subkind.is("completed") {
            out.mention(context.session, ended(&thread, Outcome::Completed, context));
        }
    }

    /// Older versions name subagents only in the outputs of the tools that steer them.
    pub fn answered(
        &mut self,
        answer: &Answer,
        output: Raw<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        match &*answer.invocation.tool {
            "spawn_agent" => {
                let text = output.text();
                let spawned = Raw::of(&text).object();
                if let Some(thread) = spawned.get("agent_id").str() {
                    let agent = subagent(&DIALECT, &thread).named(spawned.get("nickname").text());
                    self.started(agent, answer.call, context, out);
                }
            }
            "wait_agent" => {
                let text = output.text();
                for (agent, status) in Raw::of(&text).get("status").object().0 {
                    self.status(&agent, status, context, out);
                }
            }
            _ => {}
        }
    }

    /// `status` is like `{"completed": "its report"}`, and `agent` is a thread or a path.
    pub fn status(&mut self, agent: &str, status: Raw<'_>, context: Context, out: &mut Sink<'_>) {
        let Some((state, said)) = status.object().0.pop() else { return };
        match &*state {
            "completed" => self.reported(agent, Outcome::Completed, &said.text(), context, out),
            "errored" => self.reported(agent, Outcome::Failed, &said.text(), context, out),
            _ => {}
        }
    }

    pub fn reported(
        &mut self,
        agent: &str,
        outcome: Outcome,
        report: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let thread = match self.threads_by_path.get(agent) {
            Some(thread) => thread,
            None if agent.is_empty() || agent.starts_with('/') => return,
            None => agent,
        };
        if self.reports.insert(Key::new(Role::Agent, thread).and(report)) {
            let mut fact = ended(thread, outcome, context);
            if outcome == Outcome::Failed {
                fact = fact.with([out.text(Field::Error, report)]);
            }
            out.mention(context.session, fact);
        }
    }

    pub fn look_for_files(&mut self, out: &mut Sink<'_>) {
        for mut sought in std::mem::take(&mut self.sought) {
            let Some(own) = &self.origin.path else { return };
            sought.searches += 1;
            if let Some(rollout) = home::find_rollout(&sought.thread, own) {
                out.follow(rollout);
            } else if sought.searches < SEARCHES {
                self.sought.push(sought);
            }
        }
    }

    fn started(&mut self, agent: Fact, call: Key, context: Context, out: &mut Sink<'_>) {
        let thread = agent.id().to_owned();
        let agent = agent.under(call).under(context.parent);
        out.observe(context.session, Observation::SameSession(session_key(&thread)));
        out.fact(context.session, agent.starting(context.at).start_estimated());
        self.sought.push(Sought { thread, searches: 0 });
        self.look_for_files(out);
    }
}

fn ended(thread: &str, outcome: Outcome, context: Context) -> Fact {
    subagent(&DIALECT, thread).until(context.at).end_estimated().ended(outcome)
}
