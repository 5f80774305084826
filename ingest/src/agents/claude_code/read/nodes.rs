//! The keys and facts that more than one of Claude Code's channels makes.

use spanwatch_model::{
    Dialect, Fact, Hint, Key, Kind, Lifetime, Note, Outcome, Purpose, Role, ToolClass, Usage,
    WaitReason,
};

use crate::formats::session_file;
use crate::wire::json::Raw;

pub const AGENT: &str = "claude-code";

pub fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

pub fn key_of(role: Role, id: Raw<'_>) -> Option<Key> {
    id.str().map(|id| Key::new(role, id.as_bytes()))
}

/// A call's wait or execution, which shares its id.
pub fn part_of(call: Key, kind: Kind, dialect: &'static Dialect) -> Fact {
    let role = if kind == Kind::Wait { Role::Wait } else { Role::Execution };
    Fact::new(kind, dialect, call.as_role(role)).under(call)
}

/// Enters a permission decision. `config` means that a rule or mode settled it; a hook stands in
/// for a person.
pub fn decided(wait: Fact, decision: &str, source: &str) -> Fact {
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

pub fn for_purpose(request: Fact, query_source: &str) -> Fact {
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

/// What a channel says about a compaction. `trigger` is `auto` or `manual`.
pub struct Compaction<'a> {
    pub trigger: &'a str,
    pub tokens_before: Option<u64>,
    pub tokens_after: Option<u64>,
}

impl Compaction<'_> {
    pub fn fact(&self, dialect: &'static Dialect, key: Key) -> Fact {
        let change = self.tokens_before.map(|before| match self.tokens_after {
            Some(after) => format!("{before} → {after} tokens"),
            None => format!("from {before} tokens"),
        });
        let context_tokens = self.tokens_before.and_then(|before| before.try_into().ok());
        session_file::compaction(dialect, key, None)
            .ended(Outcome::Completed)
            .hint((self.trigger == "auto").then_some(Hint::Automatic))
            .used(Usage { context_tokens, ..Usage::default() })
            .note(Note::Context, change)
    }
}

pub fn task_outcome(status: &str) -> Outcome {
    match status {
        "completed" => Outcome::Completed,
        "failed" => Outcome::Failed,
        _ => Outcome::Unfinished,
    }
}

/// Whether a background task's id is a subagent's or a workflow's. A command's starts with `b`.
pub fn is_subagents_id(task: &str) -> bool {
    task.starts_with(['a', 'w'])
}

pub fn subagent_lifetime(in_background: bool) -> Lifetime {
    if in_background { Lifetime::Background } else { Lifetime::WithParent }
}

pub fn wait_reason(call: Option<ToolClass>) -> WaitReason {
    if call == Some(ToolClass::Question) { WaitReason::Question } else { WaitReason::Permission }
}
