//! What a session touched: files, commands, hosts and servers, by agent.

use std::collections::BTreeMap;

use super::place::Place;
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

/// What the calls in one [`Touch`] have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    contact: Contact,
    subagent: Option<Place>,
    target: String,
}

#[derive(Default)]
struct Calls {
    places: Vec<Place>,
    failed: usize,
}

impl Session {
    /// In order of kind, then of first use. A refused call touched nothing, and neither did a
    /// failed edit.
    ///
    /// `targets` gives the paths, commands or addresses in a call's input, which lies on disk in
    /// its producer's form.
    pub fn touched(&self, mut targets: impl FnMut(NodeRef<'_>) -> Vec<String>) -> Vec<Touch> {
        let mut by_subject: BTreeMap<Subject, Calls> = BTreeMap::new();
        for (number, turn) in self.turns.iter().enumerate() {
            let mut wholes: BTreeMap<usize, Place> = BTreeMap::new();
            for (agent, call) in turn.on_loan().nodes_by_agent() {
                let Some(contact) = contact(call) else { continue };
                let subagent = (agent.kind() == Kind::Subagent).then(|| {
                    *wholes
                        .entry(agent.index)
                        .or_insert_with(|| Place::of_whole(number, agent, self))
                });
                for target in names_of_targets(call, contact, &mut targets) {
                    let calls = by_subject.entry(Subject { contact, subagent, target });
                    let calls = calls.or_default();
                    calls.places.push(Place::of(number, call));
                    calls.failed += usize::from(call.status() == Status::Failed);
                }
            }
        }

        let mut touches = Vec::new();
        for (Subject { contact, subagent, target }, Calls { places, failed }) in by_subject {
            touches.push(Touch { contact, target, subagent, calls: places, failed });
        }
        touches.sort_by_key(|touch| (touch.contact, touch.calls[0]));
        touches
    }
}

/// One empty name if the input is withheld.
fn names_of_targets(
    call: NodeRef<'_>,
    contact: Contact,
    targets: &mut impl FnMut(NodeRef<'_>) -> Vec<String>,
) -> Vec<String> {
    let mut names = match contact {
        Contact::Changed | Contact::Read | Contact::Command => targets(call),
        Contact::Host => targets(call).iter().map(|address| host(address).to_lowercase()).collect(),
        Contact::Mcp => vec![server_and_tool(call.name())],
        Contact::Tool => vec![call.name().to_owned()],
    };
    if names.is_empty() {
        names.push(String::new());
    }
    names.dedup();
    names
}

/// `mcp__tracker__read` becomes `tracker read`, and a name with no `__` stays as it is.
///
/// This spelling belongs to no one agent. A model sees one flat list of tools, and MCP clients such
/// as Claude Code and Codex put the server into the name this way. It decides nothing here either:
/// the reader has already said that the call is to MCP.
fn server_and_tool(name: &str) -> String {
    name.trim_start_matches("mcp__").replace("__", " ")
}

fn contact(call: NodeRef<'_>) -> Option<Contact> {
    let was_held_back = matches!(call.status(), Status::Rejected | Status::Waiting);
    if !call.is_innermost_call() || was_held_back || call.is_copy() {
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
