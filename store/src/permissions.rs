//! Reduces sessions to what they asked permission for, and what else they did.

use std::path::Path;

use rustc_hash::FxHashSet;
use spanwatch_ingest::api::Registry;
use spanwatch_ingest::api::permissions::{Action, Permissions, commands};
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::insight::Archived;
use spanwatch_model::permissions::{Call, Extent, Log, NoRule, Prompt, Rule, TargetKind};
use spanwatch_model::{
    BodyStore, Field, Figure, Kind, NodeRef, Precision, Session, Snapshot, Status, Time,
    UnmarkedWait, WaitReason,
};

use crate::history::History;

/// How much of a call's text is kept.
const TEXT_BYTES: usize = 200;

/// Reads the input of each call that `extent` covers. A prompt that is still open counts up to `now`.
pub fn log(
    session: &Session,
    bodies: &dyn BodyStore,
    registry: &Registry,
    extent: Extent,
    now: Time,
) -> Log {
    let agent = session.about.agent.get().unwrap_or("?");
    let permissions = registry.permissions_of(agent);
    let place_of_rules = permissions.map(Permissions::place);
    let mut logger = Logger {
        bodies,
        permissions,
        project: session.about.cwd.get().map(Path::new),
        now,
        log: Log { agent: agent.to_owned(), place_of_rules, ..Log::default() },
    };
    for node in session.nodes().filter(|node| !node.is_copy()) {
        match extent {
            Extent::Everything => logger.add(node),
            Extent::PromptsSince(since) => {
                if is_permission_prompt(node) && node.start() >= since {
                    logger.add_prompt(node, node.call());
                }
            }
        }
    }
    logger.log
}

/// For a viewer: the sessions that it has whole in memory, and the others from the history.
pub fn all_logs(
    open: &Snapshot,
    bodies: &Bodies,
    history: &History,
    registry: &Registry,
    extent: Extent,
    now: Time,
) -> Vec<Log> {
    let mut logs = Vec::new();
    let mut logged = FxHashSet::default();
    for session in open.sessions.iter().filter(|session| has_in_memory(session, extent)) {
        logs.push(log(session, bodies, registry, extent, now));
        logged.extend(session.keys.iter().copied());
    }
    let survey = history.survey(&bodies.own_segments(), now, &|_| {});
    let mut others = Vec::from_iter(&survey.sessions);
    others.retain(|other| {
        is_worth_reading(other, extent) && !other.digest.keys.iter().any(|key| logged.contains(key))
    });
    let read = |session: &Session, bodies: &Bodies| log(session, bodies, registry, extent, now);
    logs.extend(history.visit(&survey, &others, read));
    logs
}

/// Whether a session's log can have anything in it.
pub fn is_worth_reading(session: &Archived, extent: Extent) -> bool {
    let digest = &session.digest;
    match extent {
        Extent::Everything => digest.totals.tool_calls > 0 || digest.totals.human_prompts > 0,
        Extent::PromptsSince(since) => {
            digest.totals.human_prompts > 0 && digest.last >= Some(since)
        }
    }
}

fn has_in_memory(session: &Session, extent: Extent) -> bool {
    if !session.has_dropped_turns() {
        return true;
    }
    let Extent::PromptsSince(since) = extent else { return false };
    session.turns.front().is_some_and(|oldest| oldest.start() <= since)
}

struct Logger<'a> {
    bodies: &'a dyn BodyStore,
    permissions: Option<&'static dyn Permissions>,
    project: Option<&'a Path>,
    now: Time,
    log: Log,
}

impl Logger<'_> {
    fn add(&mut self, node: NodeRef<'_>) {
        if is_permission_prompt(node) {
            self.add_prompt(node, node.call());
        } else if node.kind() == Kind::Tool {
            self.add_call(node);
        }
    }

    fn add_call(&mut self, node: NodeRef<'_>) {
        let has_prompt = node.children().any(is_permission_prompt);
        let unmarked_wait = if has_prompt { None } else { node.unmarked_wait(self.now) };
        match unmarked_wait {
            Some(UnmarkedWait::Probable) => self.add_prompt(node, Some(node)),
            Some(UnmarkedWait::Possible) => self.log.possible_prompts.push(node.start()),
            None => {}
        }

        let Some(action) = self.action(node) else { return };
        let call = call(node, &action);
        for target in &call.targets {
            if target.kind == TargetKind::Command && commands::deletes(&target.words) {
                self.log.deletions.insert(target.clone(), call.text.clone());
            }
        }
        if was_denied(node) {
            self.log.denied.push(Call { targets: action.all_targets(), ..call });
        } else if !has_prompt && unmarked_wait != Some(UnmarkedWait::Probable) {
            *self.log.unasked.entry(call).or_default() += 1;
        }
    }

    /// `wait` is the call itself if no wait is marked.
    fn add_prompt(&mut self, wait: NodeRef<'_>, held: Option<NodeRef<'_>>) {
        let held = held.map(only_inner_call);
        let name = held.map_or(wait.get().name(), |held| held.get().name());
        let name = if name.is_empty() { "an unknown call" } else { name };
        let is_unmarked = wait.kind() == Kind::Tool;
        let is_inferred = is_unmarked || self.permissions.is_some_and(|it| it.is_inferred(wait));
        let mut waited = wait.duration(self.now);
        if is_unmarked && let Some(length) = waited.value() {
            waited = Figure::Estimated(length);
        }
        let mut prompt = Prompt {
            key: wait.key(),
            start: wait.start(),
            waited,
            precision: if is_inferred { Precision::Estimated } else { Precision::Measured },
            call: Call { text: name.to_owned(), targets: Vec::new() },
            topic: name.to_owned(),
            rules: Err(NoRule::NotRecorded),
        };
        if let Some(held) = held
            && let Some(action) = self.action(held)
        {
            prompt.call = call(held, &action);
            prompt.topic = action.topic(name);
            prompt.rules = self.rules(&action);
        }
        self.log.prompts.push(prompt);
    }

    fn rules(&self, action: &Action) -> Result<Vec<Rule>, NoRule> {
        let mut rules =
            self.permissions.ok_or(NoRule::UnknownAgent)?.rules(action, self.project)?;
        rules.sort();
        rules.dedup();
        // The agent asked about a call that needs no rule, so none would help.
        if rules.is_empty() { Err(NoRule::NoSuchRule) } else { Ok(rules) }
    }

    /// The rest of an input that was cut short could hold anything.
    fn action(&self, call: NodeRef<'_>) -> Option<Action> {
        let arguments = || {
            let input = call.pieces(Field::Input).first().filter(|input| input.gap().is_none())?;
            self.bodies.text(input).ok()
        };
        Action::new(call.name(), call.class(), self.project, arguments)
    }
}

fn is_permission_prompt(node: NodeRef<'_>) -> bool {
    node.human_prompt().is_some() && node.wait_reason() == Some(WaitReason::Permission)
}

/// A refusal of a script's prompt is one of the calls inside it.
fn was_denied(call: NodeRef<'_>) -> bool {
    let is_refusal = |wait: NodeRef<'_>| {
        wait.kind() == Kind::Wait && matches!(wait.status(), Status::Rejected | Status::Failed)
    };
    call.status() == Status::Rejected
        || call.children().any(is_refusal)
        || call.call().is_some_and(|script| script.status() == Status::Rejected)
}

/// A prompt can hang under a script, though it is about the call that the script made.
fn only_inner_call(call: NodeRef<'_>) -> NodeRef<'_> {
    let mut inner = call.children().filter(|child| child.kind() == Kind::Tool);
    match (inner.next(), inner.next()) {
        (Some(only), None) => only,
        _ => call,
    }
}

fn call(node: NodeRef<'_>, action: &Action) -> Call {
    let whole = action.text(node.name());
    let mut text = whole[..whole.floor_char_boundary(TEXT_BYTES)].to_owned();
    if text.len() < whole.len() {
        text.push('…');
    }
    Call { text, targets: action.targets() }
}
