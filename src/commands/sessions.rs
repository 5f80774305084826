//! Which sessions a command is about.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use spanwatch_model::{Session, Snapshot};
use spanwatch_report::text;

/// The sessions that reports speak of, oldest first.
pub fn conversations(snapshot: &Snapshot) -> Vec<&Arc<Session>> {
    let mut sessions: Vec<_> =
        snapshot.sessions.iter().filter(|session| session.is_conversation()).collect();
    sessions.sort_by_key(|session| (session.start(), session.key()));
    sessions
}

/// The conversation whose id starts with `id`, or all of them. It is an error if there are none.
pub fn chosen<'a>(snapshot: &'a Snapshot, id: Option<&str>) -> Result<Vec<&'a Arc<Session>>> {
    let mut sessions = conversations(snapshot);
    ensure!(!sessions.is_empty(), "there is no session in it");
    let Some(id) = id else { return Ok(sessions) };
    if sessions.iter().any(|session| session.id() == id) {
        sessions.retain(|session| session.id() == id);
    } else {
        sessions.retain(|session| session.id().starts_with(id));
    }
    ensure!(
        !sessions.is_empty(),
        "no session's id starts with `{id}`. `spanwatch summary` lists them."
    );
    let ids: BTreeSet<String> = sessions.iter().map(|session| text::line(&session.id())).collect();
    ensure!(
        ids.len() == 1,
        "several sessions' ids start with `{id}`. Give more of one:\n  {}",
        Vec::from_iter(ids).join("\n  ")
    );
    Ok(sessions)
}
