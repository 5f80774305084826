//! A turn as a person reads it: what was said, and the work in between.

use std::collections::HashMap;

use spanwatch_model::{Author, Field, Kind, NodeRef, Status};

use super::texts::{Passage, Texts};
use crate::figures;

/// Calls below this depth are listed one after another, which bounds the stack.
const DEEPEST_FOLD: u32 = 24;
/// How many tools a tally names.
const MOST_NAMES: usize = 4;

pub(super) enum Entry<'a> {
    Prompt(Message<'a>),
    Reply(Message<'a>),
    /// Calls, thoughts, failed requests and other steps, with nothing said between them.
    Work(Vec<NodeRef<'a>>),
}

pub(super) struct Message<'a> {
    pub node: NodeRef<'a>,
    pub passage: Passage,
}

/// What lies under a turn or a call, apart from what its own calls [fold away](folds_its_work).
pub(super) fn entries<'a>(top: NodeRef<'a>, texts: &Texts<'_>) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    if top.kind() == Kind::Turn && !is_report(top) {
        entries.extend(message(top, Field::Prompt, texts).map(Entry::Prompt));
    }
    let mut next = top.index + 1;
    while next < top.after() {
        let node = top.turn.node(next);
        next = if folds_its_work(node) { node.after() } else { next + 1 };
        if is_step(node, texts) {
            match entries.last_mut() {
                Some(Entry::Work(steps)) => steps.push(node),
                _ => entries.push(Entry::Work(vec![node])),
            }
        }
        match spoken_field(node) {
            Some(Field::Reply) => {
                entries.extend(message(node, Field::Reply, texts).map(Entry::Reply))
            }
            Some(field) => entries.extend(message(node, field, texts).map(Entry::Prompt)),
            None => {}
        }
    }
    if top.kind() == Kind::Turn {
        add_own_answer(top, texts, &mut entries);
    }
    entries
}

/// Whether a node has [entries] of its own.
pub(super) fn folds_its_work(node: NodeRef<'_>) -> bool {
    node.kind() == Kind::Tool && node.depth() < DEEPEST_FOLD
}

/// Whether it is a request whose reply is part of a conversation.
pub(super) fn is_in_conversation(node: NodeRef<'_>) -> bool {
    node.kind() == Kind::Request && !node.is_side_call()
}

/// The field of a node below a turn that is a message of a conversation.
pub(super) fn spoken_field(node: NodeRef<'_>) -> Option<Field> {
    if node.kind() == Kind::Prompt && !is_report(node) {
        Some(Field::Prompt)
    } else if is_in_conversation(node) {
        Some(Field::Reply)
    } else {
        None
    }
}

/// Whether it is a prompt that the agent's own machinery wrote, or a turn that opens with one. Such
/// a prompt is full of markup for the model, so it is shown with the steps.
pub(super) fn is_report(node: NodeRef<'_>) -> bool {
    node.author() == Some(Author::Agent)
}

/// Who wrote a prompt.
pub(super) fn speaker(prompt: NodeRef<'_>) -> &'static str {
    match prompt.author() {
        Some(Author::Agent) => "Report",
        Some(Author::Command) => "Command",
        Some(Author::Person) | None => "User",
    }
}

/// `5 calls: Read ×3, Bash ×2 · 1 failed`. None if there is nothing but thought and the like.
/// `quote` makes a tool's name safe.
pub(super) fn tally(
    steps: &[NodeRef<'_>],
    texts: &Texts<'_>,
    quote: fn(&str) -> String,
) -> Option<String> {
    let calls: Vec<NodeRef<'_>> =
        steps.iter().copied().filter(|step| step.kind() == Kind::Tool).collect();
    let mut parts = Vec::new();
    if !calls.is_empty() {
        let count = figures::plural(calls.len() as u64, "call");
        parts.push(format!("{count}: {}", commonest_tools(&calls, texts, quote)));
    }
    for status in [Status::Failed, Status::Rejected, Status::Unfinished] {
        let count = calls.iter().filter(|call| call.status() == status).count();
        if count > 0 {
            parts.push(format!("{count} {}", status.name()));
        }
    }
    let is_api_error =
        |step: &&NodeRef<'_>| step.kind() == Kind::Request && step.status() == Status::Failed;
    let errors = steps.iter().filter(is_api_error).count();
    let compactions = steps.iter().filter(|step| step.is_compaction()).count();
    parts.extend(figures::plurals(&[(errors as u64, "failed request")]));
    if compactions > 0 {
        parts.push("context compacted".to_owned());
    }
    if parts.is_empty() { None } else { Some(parts.join(" · ")) }
}

fn commonest_tools(calls: &[NodeRef<'_>], texts: &Texts<'_>, quote: fn(&str) -> String) -> String {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for &call in calls {
        *counts.entry(texts.name(call)).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
    let mut names = Vec::new();
    for (name, count) in counts.iter().take(MOST_NAMES) {
        let times = if *count > 1 { format!(" ×{count}") } else { String::new() };
        names.push(quote(name) + &times);
    }
    if counts.len() > MOST_NAMES {
        names.push("…".to_owned());
    }
    names.join(", ")
}

fn is_step(node: NodeRef<'_>, texts: &Texts<'_>) -> bool {
    match node.kind() {
        Kind::Tool | Kind::Subagent => true,
        Kind::Request => {
            let has_thought = texts.has_content() && node.preview(Field::Thinking).is_some();
            has_thought || node.is_side_call() || node.is_problem()
        }
        // A call's own row says that it had to wait.
        Kind::Wait => node.human_prompt().is_some() && node.call().is_none(),
        Kind::Other => !node.is_bookkeeping() || node.status() == Status::Failed,
        Kind::Prompt => is_report(node),
        Kind::Turn | Kind::Execution => false,
    }
}

fn message<'a>(node: NodeRef<'a>, field: Field, texts: &Texts<'_>) -> Option<Message<'a>> {
    Some(Message { node, passage: texts.passage(node, field)? })
}

/// Some producers put the answer on the turn, as well as on its last request or in place of that.
fn add_own_answer<'a>(turn: NodeRef<'a>, texts: &Texts<'_>, entries: &mut Vec<Entry<'a>>) {
    let Some(answer) = message(turn, Field::Reply, texts) else { return };
    let words = answer.passage.text.trim();
    let repeats = |entry: &Entry<'_>| match entry {
        Entry::Reply(reply) => reply.passage.text.contains(words),
        _ => false,
    };
    if !entries.iter().any(repeats) {
        entries.push(Entry::Reply(answer));
    }
}
