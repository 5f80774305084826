//! What a transport has to know about a stream's lines to resume it, to stop, and to follow its
//! subagents.

use serde_json::json;

use crate::wire::json::{Object, Raw};

/// The member that marks a [`Greeting`].
pub(super) const GREETING: &str = "$spanwatch.eve";

/// What the request and its response's headers say about a stream. It goes before the stream's own
/// lines, so that a recording has it too.
pub struct Greeting<'a> {
    pub session: &'a str,
    pub version: Option<&'a str>,
    /// The session and the call that started this one.
    pub parent: Option<(&'a str, &'a str)>,
}

/// A subagent's session, which has a stream of its own.
#[derive(Debug, PartialEq, Eq)]
pub struct Child {
    pub session: String,
    pub call: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// Whether the server keeps it, and so counts it in `startIndex`.
    pub stored: bool,
    /// Nothing will follow it.
    pub last: bool,
    pub children: Vec<Child>,
}

impl Greeting<'_> {
    pub fn line(&self) -> String {
        let parent =
            self.parent.map(|(session, call)| json!({"sessionId": session, "callId": call}));
        let greeting =
            json!({"sessionId": self.session, "version": self.version, "parent": parent});
        format!("{}\n", json!({GREETING: greeting}))
    }
}

impl Line {
    pub fn of(text: &str) -> Line {
        let record = Raw::of(text).object();
        if text.trim().is_empty() || record.has("$eve") {
            return Line { last: record.get("$eve").is("stream.ended"), ..Line::default() };
        }
        let last = matches!(&*record.get("type").text(), "session.completed" | "session.failed");
        let facts = record.get("facts").items().into_iter().map(Raw::object);
        Line {
            stored: true,
            last,
            children: facts.chain([record]).filter_map(|event| child(&event)).collect(),
        }
    }
}

fn child(event: &Object<'_>) -> Option<Child> {
    let id_member = match &*event.get("type").text() {
        "child.opened" | "agent.started" => "sessionId",
        "subagent.called" => "childSessionId",
        _ => return None,
    };
    let data = event.get("data").object();
    let call = data.get("callId").or(data.get("owner").get("callId"));
    Some(Child { session: data.get(id_member).str()?.into(), call: call.text().into() })
}
