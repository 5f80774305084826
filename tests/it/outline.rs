//! Sessions as text, for comparing trees and for reading them in snapshots.

use std::fmt::Write;
use std::sync::Arc;

use spanwatch_model::{Author, Batch, Field, Node, Precision, Session, Time, WaitReason, World};

use crate::fixtures::much_later;

/// The trees that these observations give, in one derivation.
pub fn of(batch: Batch) -> String {
    let mut world = World::default();
    world.add(batch, None);
    of_sessions(&world.sessions(much_later()))
}

pub fn of_sessions<'a>(sessions: impl IntoIterator<Item = &'a Arc<Session>>) -> String {
    let mut outlines: Vec<String> =
        sessions.into_iter().map(|session| of_session(session)).collect();
    outlines.sort();
    outlines.concat()
}

pub fn of_session(session: &Session) -> String {
    let agent = session.about.agent.get().unwrap_or("?");
    let totals = &session.totals;
    let mut text = format!(
        "{agent} {} {}: {} requests, {} errors, {:?} tokens\n",
        session.id(),
        session.state.name(),
        totals.llm_requests,
        totals.llm_errors,
        totals.tokens.total()
    );
    for node in session.nodes() {
        let indent = "  ".repeat(1 + node.depth() as usize);
        writeln!(text, "{indent}{}", line(&node, session.start().unwrap())).unwrap();
    }
    text.replace(" []\n", "\n").replace('"', "")
}

/// Times are in milliseconds since `origin`.
fn line(node: &Node, origin: Time) -> String {
    let millis = |time: Time| time.since(origin).as_millis().to_string();
    let start = millis(node.start());
    let end = node.end().map(millis).unwrap_or_default();
    let mut texts = [Field::Prompt, Field::Input, Field::Reply].into_iter();
    let said = texts.find_map(|field| node.preview(field)).unwrap_or_default();
    let label = format!("{} {}", node.name(), said.lines().next().unwrap_or_default());
    let remarks = remarks(node).join(", ");
    format!(
        "{:?} {} {start}..{end} {} [{remarks}]",
        node.kind(),
        node.status().name(),
        label.trim()
    )
}

/// What sets a node apart from the plain one of its kind.
fn remarks(node: &Node) -> Vec<&'static str> {
    let provenance = node.provenance();
    let all = [
        ("side call", node.is_side_call()),
        ("copy", provenance.is_copy),
        ("outlives parent", node.outlives_parent()),
        ("asked", node.human_prompt().is_some()),
        ("question", node.wait_reason() == Some(WaitReason::Question)),
        ("sign-in", node.wait_reason() == Some(WaitReason::SignIn)),
        ("breakpoint", node.wait_reason() == Some(WaitReason::Breakpoint)),
        ("command", node.author() == Some(Author::Command)),
        ("by the agent", node.author() == Some(Author::Agent)),
        ("bookkeeping", node.is_bookkeeping()),
        ("plain span", provenance.is_plain_span),
        ("compaction", node.is_compaction()),
        ("start estimated", provenance.start == Precision::Estimated),
        ("end estimated", provenance.end == Precision::Estimated),
        ("implied", provenance.is_implied),
        ("joined by guess", provenance.is_joined_by_guess),
        ("placed by guess", provenance.is_placed_by_guess),
        ("untimed", provenance.is_untimed),
        ("rewound", node.is_rewound()),
        ("echo", provenance.is_echo),
    ];
    all.into_iter().filter(|(_, holds)| *holds).map(|(remark, _)| remark).collect()
}
