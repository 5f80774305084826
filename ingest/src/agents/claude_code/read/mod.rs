//! Claude Code and the Agent SDK. Their channels overlap, and share these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | turn | the prompt id, the prompt line's uuid, the interaction span |
//! | request | the message id, the request id, the `api-request` line's id, the span |
//! | call, wait, execution | the `tool_use_id`, each in its own role, and the span |
//! | subagent | the agent id, and the id of the call that started it |

mod logs;
mod message;
mod metrics;
mod sidecars;
mod spans;
mod stream;
mod switches;
mod telemetry;
mod transcript;

use std::path::Path;

use spanwatch_model::{Dialect, Fact, Key, Kind, Note, Outcome, Purpose, Role};

pub use sidecars::{open_status, open_subagent_meta};
pub use stream::STREAM;
pub use telemetry::telemetry;
pub use transcript::TRANSCRIPT;

use crate::api::{Home, Places};

pub const AGENT: &str = "claude-code";

pub fn homes(places: &Places) -> Vec<Home> {
    let Some(root) = places.folder("CLAUDE_CONFIG_DIR", ".claude") else { return Vec::new() };
    let projects = root.join("projects");
    let local = places.cwd.as_ref().map(|cwd| projects.join(project_name(&cwd.to_string_lossy())));
    fn is(path: &Path, extension: &str) -> bool {
        path.extension().is_some_and(|own| own == extension)
    }
    vec![
        Home {
            folder: root.join("sessions"),
            local: None,
            holds: |path| is(path, "json"),
            whole: true,
        },
        Home { folder: projects, local, holds: |path| is(path, "jsonl"), whole: false },
    ]
}

/// The folder that holds a working directory's transcripts.
fn project_name(cwd: &str) -> String {
    cwd.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}

fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

/// A call's wait or execution, which shares its id.
fn part_of(call: Key, kind: Kind, dialect: &'static Dialect) -> Fact {
    let role = if kind == Kind::Wait { Role::Wait } else { Role::Execution };
    Fact::new(kind, dialect, call.as_role(role)).under(call)
}

/// Enters a permission decision. `config` means that a rule or mode settled it; a hook stands in
/// for a person.
fn decided(wait: Fact, decision: &str, source: &str) -> Fact {
    let outcome = match decision {
        "accept" => Some(Outcome::Completed),
        "reject" => Some(Outcome::Rejected),
        _ => None,
    };
    let by = match source {
        "config" => Some("a rule or mode"),
        "hook" => Some("a hook"),
        "user_permanent" => Some("you, for good"),
        _ => source.starts_with("user_").then_some("you"),
    };
    let wait = wait.ended(outcome).note("decided by", by);
    if source == "hook" || source.starts_with("user_") { wait.asked() } else { wait }
}

fn purpose(query_source: &str) -> Purpose {
    let is_conversation = matches!(query_source, "" | "sdk")
        || query_source.starts_with("repl_main_thread")
        || query_source.starts_with("agent");
    if is_conversation {
        Purpose::Conversation
    } else if query_source == "compact" {
        Purpose::Compaction
    } else {
        Purpose::Side
    }
}

fn for_purpose(request: Fact, query_source: &str) -> Fact {
    let purpose = purpose(query_source);
    if purpose == Purpose::Conversation {
        return request;
    }
    let name = if query_source == "generate_session_title" {
        "title".into()
    } else {
        query_source.replace('_', " ")
    };
    request.made_for(purpose).note(Note::Purpose, Some(name))
}

fn compaction(dialect: &'static Dialect, key: Key, tokens: Option<(u64, u64)>) -> Fact {
    let tokens = tokens.map(|(before, after)| format!("{before} → {after} tokens"));
    Fact::new(Kind::Other, dialect, key)
        .named("compaction")
        .made_for(Purpose::Compaction)
        .ended(Outcome::Completed)
        .note(Note::Context, tokens)
}

fn task_outcome(status: &str) -> Outcome {
    match status {
        "completed" => Outcome::Completed,
        "failed" => Outcome::Failed,
        _ => Outcome::Unfinished,
    }
}
