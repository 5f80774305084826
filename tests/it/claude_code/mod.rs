//! What Claude Code's files really say.

mod outcomes;
mod prompts;
mod spending;
mod timing;

use std::sync::Arc;

use serde_json::{Value, json};
use spanwatch_model::{Kind, NodeRef, Session};

use crate::fixtures::{much_later, observe_paths};
use crate::sandbox::Sandbox;
use crate::screens::snapshot_of;
use crate::script::{SESSION, Script};

/// Lines beyond those that every test needs.
pub trait Lines {
    fn tool(&mut self, id: &str, name: &str, input: Value) -> &mut Script;
    fn error(&mut self, id: &str, text: &str) -> &mut Script;
    fn api_error(&mut self) -> &mut Script;
    /// Makes the last line a subagent's.
    fn by(&mut self, agent: &str) -> &mut Script;
}

impl Lines for Script {
    fn tool(&mut self, id: &str, name: &str, input: Value) -> &mut Script {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        self.block(&format!("msg-{id}"), block, 5)
    }

    fn error(&mut self, id: &str, text: &str) -> &mut Script {
        self.result(id, text).amend("/message/content/0/is_error", json!(true))
    }

    fn api_error(&mut self) -> &mut Script {
        self.reply("API Error: 529")
            .amend("/message/model", json!("<synthetic>"))
            .amend("/isApiErrorMessage", json!(true))
    }

    fn by(&mut self, agent: &str) -> &mut Script {
        self.amend("/isSidechain", json!(true)).amend("/agentId", json!(agent))
    }
}

pub fn session_of(script: &mut Script) -> Arc<Session> {
    session_with_files(script, &[])
}

/// `subagents` has the id and the lines of each file beside the session's own.
pub fn session_with_files(script: &mut Script, subagents: &[(&str, String)]) -> Arc<Session> {
    let sandbox = Sandbox::new();
    let path = sandbox.write(&format!("{SESSION}.jsonl"), &script.take());
    for (id, lines) in subagents {
        sandbox.write(&format!("{SESSION}/subagents/agent-{id}.jsonl"), lines);
    }
    snapshot_of(observe_paths(&[path]).0, much_later()).sessions[0].clone()
}

pub fn of_kind(session: &Session, kind: Kind) -> Vec<NodeRef<'_>> {
    session.nodes().filter(|node| node.kind() == kind).collect()
}

/// The duration of each node of a kind, as the screen shows it.
pub fn durations(session: &Session, kind: Kind) -> Vec<String> {
    let took = |node: NodeRef<'_>| spanwatch_report::figures::took(node.duration(much_later()));
    of_kind(session, kind).into_iter().map(took).collect()
}
