//! Sessions as text, for comparing trees and for reading them in snapshots.

use std::fmt::Write;
use std::sync::Arc;

use spanwatch_model::{Batch, Field, Flags, Session, World};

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
    let (totals, about) = (&session.totals, &session.about);
    let mut text =
        format!("{} {} {}", about.agent.get().unwrap_or("?"), session.id(), session.state.name());
    writeln!(
        text,
        ": {} requests, {} errors, {:?} tokens",
        totals.llm_requests,
        totals.llm_errors,
        totals.tokens.total()
    )
    .unwrap();
    for node in session.nodes() {
        let since_start =
            |time: spanwatch_model::Time| time.since(session.start().unwrap()).as_millis();
        let said = [Field::Prompt, Field::Input, Field::Reply]
            .into_iter()
            .find_map(|field| node.preview(field));
        let end = node.end.map(|end| since_start(end).to_string()).unwrap_or_default();
        let label =
            [node.name(), said.unwrap_or_default().lines().next().unwrap_or_default()].join(" ");
        let (indent, flags) =
            (2 + 2 * node.depth as usize, node.flags - Flags::CONTINUES - Flags::GLOBAL_ID);
        let flags: Vec<_> = flags.iter_names().map(|(name, _)| name.to_lowercase()).collect();
        let status = node.status.name();
        writeln!(
            text,
            "{:indent$}{:?} {status} {}..{end} {} {flags:?}",
            "",
            node.kind,
            since_start(node.start),
            label.trim()
        )
        .unwrap();
    }
    text.replace(" []\n", "\n").replace('"', "")
}
