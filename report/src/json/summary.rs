//! `summary --json`.

use serde::Serialize;
use spanwatch_model::{self as model, BodyStore, Channel, Field, Kind, NodeRef, Status, Time};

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
    id: String,
    agent: Option<&'a str>,
    title: Option<&'a str>,
    cwd: Option<&'a str>,
    state: &'static str,
    last_turn: Option<&'static str>,
    started: Option<String>,
    channels: Vec<&'static str>,
    totals: Totals,
    unpriced_models: Vec<&'a str>,
    eval: Option<Eval<'a>>,
    #[serde(flatten)]
    steps: Option<Steps<'a>>,
}

#[derive(Default, Serialize)]
struct Steps<'a> {
    /// None for one that is withheld or cannot be read back.
    user_prompts: Vec<Option<String>>,
    tool_calls: Vec<Call<'a>>,
    human_prompts: Vec<HumanPrompt<'a>>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: Option<&'a str>,
    name: &'a str,
    class: Option<&'static str>,
    status: &'static str,
}

#[derive(Serialize)]
struct HumanPrompt<'a> {
    kind: &'static str,
    tool_call_id: Option<&'a str>,
    waited_ms: Option<u64>,
    waited_standing: &'static str,
    outcome: &'static str,
}

impl<'a> Summary<'a> {
    pub fn new(summary: &summary::Summary<'a>, bodies: &dyn BodyStore) -> Summary<'a> {
        let mut sessions = Vec::new();
        for &listed in summary.sessions {
            let steps = match summary.detail {
                summary::Detail::Totals => None,
                summary::Detail::Steps => Some(steps(listed, bodies, summary.now)),
            };
            sessions.push(session(listed, steps));
        }
        Summary {
            version: 1,
            totals: Totals::new(&summary.totals()),
            sessions,
            skipped: Skipped::all(summary.intake),
        }
    }
}

fn session<'a>(session: &'a model::Session, steps: Option<Steps<'a>>) -> Session<'a> {
    let channels = session.channels.iter().filter(|&channel| channel != Channel::Messages);
    Session {
        id: session.id(),
        agent: session.about.agent.get(),
        title: session.title(),
        cwd: session.about.cwd.get(),
        state: session.state.name(),
        last_turn: session.last_turn().map(Status::name),
        started: session.start().map(figures::timestamp),
        channels: channels.map(Channel::name).collect(),
        totals: Totals::new(&session.totals),
        unpriced_models: session.unpriced_models(),
        eval: session.about.eval.as_deref().map(Eval::new),
        steps,
    }
}

fn steps<'a>(session: &'a model::Session, bodies: &dyn BodyStore, now: Time) -> Steps<'a> {
    let mut steps = Steps::default();
    for node in summary::steps(session) {
        if node.is_user_prompt() {
            steps.user_prompts.push(prompt_text(node, bodies));
        }
        if node.kind() == Kind::Tool {
            steps.tool_calls.push(call(node));
        }
        if let Some(kind) = node.human_prompt() {
            steps.human_prompts.push(HumanPrompt {
                kind: kind.name(),
                tool_call_id: node.call().and_then(|call| call.get().entity().id()),
                waited_ms: node.duration(now).value().map(|waited| waited.as_millis() as u64),
                waited_standing: node.duration(now).standing(),
                outcome: node.answer(),
            });
        }
    }
    steps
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

fn call(call: NodeRef<'_>) -> Call<'_> {
    let call = call.get();
    let status = match call.status() {
        Status::Waiting => Status::Running,
        status => status,
    };
    Call {
        id: call.entity().id(),
        name: call.name(),
        class: call.entity().class().map(|class| class.name()),
        status: status.name(),
    }
}
