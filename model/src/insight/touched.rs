//! What a session touched: files, commands, hosts and servers, by agent.

use std::collections::BTreeMap;

use super::Place;
use crate::fact::{Kind, ToolClass};
use crate::session::Session;
use crate::tree::{NodeRef, Status};

/// Everything that one agent did of one kind to one thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    pub contact: Contact,
    /// Empty when the input is withheld.
    pub target: String,
    /// None for the main agent.
    pub subagent: Option<Place>,
    pub calls: Vec<Place>,
    pub failed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contact {
    Changed,
    Read,
    Command,
    Host,
    Mcp,
    Tool,
}

impl Session {
    /// In order of kind, then of first use. A refused call touched nothing, and neither did a
    /// failed edit.
    ///
    /// `targets` gives the paths, commands or addresses in a call's input, which lies on disk in
    /// its producer's form.
    pub fn touched(&self, mut targets: impl FnMut(NodeRef<'_>) -> Vec<String>) -> Vec<Touch> {
        let mut touches: BTreeMap<_, (Vec<Place>, usize)> = BTreeMap::new();
        for (number, turn) in self.turns.iter().enumerate() {
            for (agent, call) in turn.nodes_by_agent().filter(|(_, node)| node.is_innermost_call())
            {
                let subagent = (agent.kind() == Kind::Subagent).then(|| Place::of(number, agent));
                let Some(contact) = contact(call) else { continue };
                let mut names = match contact {
                    Contact::Host => {
                        targets(call).iter().map(|address| host(address).to_lowercase()).collect()
                    }
                    Contact::Mcp => {
                        vec![call.name().trim_start_matches("mcp__").replace("__", " ")]
                    }
                    Contact::Tool => vec![call.name().to_owned()],
                    _ => targets(call),
                };
                names.extend(names.is_empty().then(String::new));
                names.dedup();
                for name in names {
                    let (calls, failed) = touches.entry((contact, subagent, name)).or_default();
                    calls.push(Place::of(number, call));
                    *failed += usize::from(call.status() == Status::Failed);
                }
            }
        }
        let touch = |((contact, subagent, target), (calls, failed))| Touch {
            contact,
            target,
            subagent,
            calls,
            failed,
        };
        let mut touches: Vec<Touch> = touches.into_iter().map(touch).collect();
        touches.sort_by_key(|touch| (touch.contact, touch.calls[0]));
        touches
    }
}

fn contact(call: NodeRef<'_>) -> Option<Contact> {
    if matches!(call.status(), Status::Rejected | Status::Waiting) || call.is_copy() {
        return None;
    }
    match call.entity().class() {
        Some(ToolClass::FileEdit | ToolClass::FileWrite) => {
            (call.status() != Status::Failed).then_some(Contact::Changed)
        }
        Some(ToolClass::FileRead) => Some(Contact::Read),
        Some(ToolClass::Shell) => Some(Contact::Command),
        Some(ToolClass::WebFetch) => Some(Contact::Host),
        Some(ToolClass::Mcp) => Some(Contact::Mcp),
        Some(ToolClass::Subagent | ToolClass::Question | ToolClass::Todo) => None,
        Some(ToolClass::Search | ToolClass::WebSearch) | None => Some(Contact::Tool),
    }
}

fn host(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or(rest);
    authority.rsplit('@').next().unwrap_or(authority)
}

impl Contact {
    pub fn name(self) -> &'static str {
        match self {
            Contact::Changed => "files changed",
            Contact::Read => "files read",
            Contact::Command => "commands",
            Contact::Host => "hosts",
            Contact::Mcp => "MCP servers and tools",
            Contact::Tool => "other tools",
        }
    }
}
