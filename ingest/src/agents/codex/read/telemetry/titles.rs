//! Finds the hidden thread that asks for a session's title. Nothing in the logs marks it, so it is
//! known by how and when it begins.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwatch_model::{Key, Time};

use super::threads::{ThreadKind, Threads};
use crate::api::{Latest, Sink};
use crate::wire::otlp::{Attributes, KeyValue, Scope};

/// The title thread starts, and is prompted, within this time of the prompt that it names.
const AT_ONCE: Duration = Duration::from_secs(1);
/// The title thread's prompt is Codex's instructions and then the user's words.
const SHORTEST_TITLE_PROMPT: u64 = 300;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Titles {
    /// When each thread started that asks for no approvals, as the title thread does not.
    unattended: Latest<Time>,
    /// For each kind of process, its latest main thread.
    latest: Latest<MainThread>,
}

#[derive(Serialize, Deserialize)]
struct MainThread {
    session: Key,
    prompted: Option<Time>,
}

impl Titles {
    pub fn started(&mut self, session: Key, scope: &Scope, attributes: &[KeyValue], at: Time) {
        if attributes.is("approval_policy", "never") {
            self.unattended.insert(session, at);
            let needs_title =
                |main: &MainThread| main.prompted.is_none_or(|prompt| at.since(prompt) < AT_ONCE);
            if self.latest.get(scope.process).is_some_and(needs_title) {
                return;
            }
        } else {
            self.unattended.remove(session);
        }
        self.latest.insert(scope.process, MainThread { session, prompted: None });
    }

    pub fn prompted(
        &mut self,
        session: Key,
        scope: &Scope,
        attributes: &[KeyValue],
        at: Time,
        threads: &mut Threads,
        out: &mut Sink<'_>,
    ) {
        if threads.kind(session) != ThreadKind::Main && !threads.ownerless_titles.contains(&session)
        {
            return;
        }
        let looks_like_one =
            self.unattended.get(session).is_some_and(|&start| at.since(start) < AT_ONCE)
                && attributes.u64("prompt_length") >= Some(SHORTEST_TITLE_PROMPT)
                && !scope.resource.is("service.name", "codex_exec");
        if looks_like_one
            && let Some(main) = self.latest.get(scope.process)
            && main.session != session
        {
            threads.adopt(session, ThreadKind::Title, main.session, out);
        } else {
            self.latest.insert(scope.process, MainThread { session, prompted: Some(at) });
        }
    }
}
