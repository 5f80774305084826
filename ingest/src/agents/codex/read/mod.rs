//! The Codex CLI and SDK. Their channels overlap, and share these keys:
//!
//! | node | keys |
//! | --- | --- |
//! | session | the thread id; a subagent's thread and the title thread join the one that started them |
//! | turn | the turn id, which logs lack, so theirs are paired by time or by their calls |
//! | request | none: paired by token counts |
//! | call, wait, execution | the call id, each in its own role |
//! | subagent | its thread id |

mod exec;
mod home;
pub(super) mod output;
mod rollout;
mod switches;
mod telemetry;

use std::borrow::Cow;

use serde::Deserialize;
use spanwatch_model::{Dialect, Fact, Key, Kind, Lifetime, Role, Tokens, ToolClass, WaitReason};

pub use exec::EXEC;
pub use home::{TITLES, homes};
pub use rollout::ROLLOUT;
pub use telemetry::telemetry;

use crate::api::tools;
use crate::api::tools::Tools;
use crate::wire::json::Raw;

pub const AGENT: &str = "codex";
/// In code mode the model calls this tool with JavaScript, which calls the real tools.
const SCRIPT: &str = "exec";

/// Token counts as rollouts and `exec --json` write them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts<'a> {
    #[serde(borrow)]
    input_tokens: Raw<'a>,
    cached_input_tokens: Raw<'a>,
    cache_write_input_tokens: Raw<'a>,
    output_tokens: Raw<'a>,
    reasoning_output_tokens: Raw<'a>,
}

impl Counts<'_> {
    fn tokens(&self) -> Tokens {
        let (read, write) = (self.cached_input_tokens.u64(), self.cache_write_input_tokens.u64());
        Tokens::from_inclusive(self.input_tokens.u64(), self.output_tokens.u64(), read, write)
    }
}

pub(super) fn session_key(thread: &str) -> Key {
    Key::new(Role::Session, thread)
}

pub(super) fn call(
    tools: Tools,
    dialect: &'static Dialect,
    id: &str,
    name: &str,
    namespace: &str,
) -> Fact {
    let mut call = tools.call(dialect, id, name);
    if namespace.starts_with("mcp") {
        call = call.classed(ToolClass::Mcp);
    } else if name == SCRIPT {
        // Other agents call their shell `exec`.
        call = call.classed(None);
    }
    call
}

/// What names a call on screen. A script says most from its first call on.
fn headline<'a>(tool: &str, arguments: &'a str) -> Option<Cow<'a, str>> {
    if tool == SCRIPT {
        Some(arguments.split_once("tools.")?.1.into())
    } else {
        tools::headline(arguments)
    }
}

/// Whether a script made this call, and not the model.
fn is_nested(call_id: &str) -> bool {
    call_id.starts_with("exec-")
}

/// A person's part in a call.
fn wait(dialect: &'static Dialect, call: Key) -> Fact {
    Fact::new(Kind::Wait, dialect, call.as_role(Role::Wait)).under(call).asked()
}

/// The wait of a call that is a question. It lasts as long as the call.
fn question(call: &Fact) -> Option<Fact> {
    let asked = || {
        wait(call.dialect(), call.key()).starting(call.start()).waiting_for(WaitReason::Question)
    };
    (call.class() == Some(ToolClass::Question)).then(asked)
}

/// The call that starts a subagent returns at once.
fn subagent(dialect: &'static Dialect, thread: &str) -> Fact {
    Fact::new(Kind::Subagent, dialect, Key::new(Role::Agent, thread))
        .with_id(thread)
        .lasting(Lifetime::Background)
}
