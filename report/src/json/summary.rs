//! `summary --json`.

use std::collections::HashMap;

use std::collections::BTreeSet;

use serde::Serialize;
use spanwatch_model::insight::Digest;
use spanwatch_model::{self as model, BodyStore, Channel, Field, Key, Kind, NodeRef, Status, Time};

use super::eval::Eval;
use super::skipped::Skipped;
use super::totals::Totals;
use crate::{figures, summary};

#[derive(Serialize)]
pub struct Summary<'a> {
    version: u32,
    totals: Totals,
    sessions: Vec<Session<'a>>,
    skipped: Vec<Skipped<'a>>,
}

#[derive(Serialize)]
struct Session<'a> {
    id: &'a str,
    agent: Option<&'a str>,
    title: Option<&'a str>,
    cwd: Option<&'a str>,
    state: &'static str,
    last_turn: Option<&'static str>,
    started: Option<String>,
    channels: Vec<&'static str>,
    totals: Totals,
    unpriced_models: BTreeSet<&'a str>,
    eval: Option<Eval<'a>>,
    #[serde(flatten)]
    steps: Option<Steps>,
}

#[derive(Default, Serialize)]
pub struct Steps {
    /// None for one that is withheld or cannot be read back.
    user_prompts: Vec<Option<String>>,
    tool_calls: Vec<Call>,
    human_prompts: Vec<HumanPrompt>,
}

#[derive(Serialize)]
struct Call {
    id: Option<String>,
    name: String,
    class: Option<&'static str>,
    status: &'static str,
}

#[derive(Serialize)]
struct HumanPrompt {
    kind: &'static str,
    tool_call_id: Option<String>,
    waited_ms: Option<u64>,
    waited_standing: &'static str,
    outcome: &'static str,
}

impl<'a> Summary<'a> {
    /// `steps` has those of the sessions whose steps are wanted.
    pub fn new(summary: &summary::Summary<'a>, mut steps: HashMap<Key, Steps>) -> Summary<'a> {
        let sessions = summary.sessions.iter().map(|it| session(it, steps.remove(&it.key())));
        Summary {
            version: 1,
            totals: Totals::new(&summary.totals()),
            sessions: sessions.collect(),
            skipped: Skipped::all(summary.intake),
        }
    }
}

fn session(session: &Digest, steps: Option<Steps>) -> Session<'_> {
    let channels = session.channels.iter().filter(|&channel| channel != Channel::Messages);
    Session {
        id: &session.id,
        agent: session.agent.as_deref(),
        title: session.title(),
        cwd: session.cwd.as_deref(),
        state: session.state.name(),
        last_turn: session.last_turn.map(Status::name),
        started: session.start.map(figures::timestamp),
        channels: channels.map(Channel::name).collect(),
        totals: Totals::new(&session.totals),
        unpriced_models: session.unpriced_models.iter().map(|lack| &*lack.model).collect(),
        eval: session.eval.as_deref().map(Eval::new),
        steps,
    }
}

impl Steps {
    pub fn new(session: &model::Session, bodies: &dyn BodyStore, now: Time) -> Steps {
        let mut steps = Steps::default();
        for node in summary::steps(session) {
            if node.is_user_prompt() {
                steps.user_prompts.push(prompt_text(node, bodies));
            }
            if node.kind() == Kind::Tool {
                steps.tool_calls.push(call(node));
            }
            if let Some(kind) = node.human_prompt() {
                let call_id = node.call().and_then(|call| call.get().entity().id());
                steps.human_prompts.push(HumanPrompt {
                    kind: kind.name(),
                    tool_call_id: call_id.map(str::to_owned),
                    waited_ms: node.duration(now).value().map(|waited| waited.as_millis() as u64),
                    waited_standing: node.duration(now).standing(),
                    outcome: node.answer(),
                });
            }
        }
        steps
    }
}

fn prompt_text(node: NodeRef<'_>, bodies: &dyn BodyStore) -> Option<String> {
    let Some((_, pieces)) = node.content(Field::Prompt) else { return Some(String::new()) };
    let mut texts = Vec::new();
    for piece in pieces {
        if piece.is_withheld() {
            return None;
        }
        texts.push(bodies.text(piece).ok()?);
    }
    Some(texts.join("\n"))
}

fn call(call: NodeRef<'_>) -> Call {
    let call = call.get();
    let status = match call.status() {
        Status::Waiting => Status::Running,
        status => status,
    };
    Call {
        id: call.entity().id().map(str::to_owned),
        name: call.name().to_owned(),
        class: call.entity().class().map(|class| class.name()),
        status: status.name(),
    }
}
