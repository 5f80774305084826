//! The keys, facts and counts that more than one of Codex's channels makes.

use std::borrow::Cow;

use serde::Deserialize;
use spanwatch_model::{Dialect, Fact, Key, Kind, Lifetime, Role, Tokens, ToolClass, WaitReason};

use super::output::command_line;
use crate::api::tools::{self, Tools};
use crate::wire::json::{Raw, record};

pub const AGENT: &str = "codex";
/// In code mode the model calls this tool with JavaScript, which calls the real tools.
pub const SCRIPT: &str = "exec";
/// How many things wait for a later record, at most. Whatever waited longest is then forgotten.
const MOST_WAITING: usize = 256;

record! {
    /// Token counts as rollouts and `exec --json` write them.
    pub struct Counts<'a> {
        input_tokens: Raw<'a> = "input_tokens",
        cached_input_tokens: Raw<'a> = "cached_input_tokens",
        cache_write_input_tokens: Raw<'a> = "cache_write_input_tokens",
        output_tokens: Raw<'a> = "output_tokens",
        pub reasoning_output_tokens: Raw<'a> = "reasoning_output_tokens",
    }
}

impl Counts<'_> {
    pub fn tokens(&self) -> Tokens {
        let (read, write) = (self.cached_input_tokens.u64(), self.cache_write_input_tokens.u64());
        Tokens::from_inclusive(self.input_tokens.u64(), self.output_tokens.u64(), read, write)
    }
}

pub fn session_key(thread: &str) -> Key {
    Key::new(Role::Session, thread)
}

pub fn call(
    tools: Tools,
    dialect: &'static Dialect,
    id: &str,
    name: &str,
    namespace: &str,
) -> Fact {
    classed(tools.call(dialect, id, name), namespace)
}

/// Corrects the class that a call's name alone gave it.
pub fn classed(call: Fact, namespace: &str) -> Fact {
    if namespace.starts_with("mcp") {
        call.classed(ToolClass::Mcp)
    } else if call.name() == SCRIPT {
        // Other agents call their shell `exec`.
        call.classed(None)
    } else {
        call
    }
}

/// What names a call on screen.
pub fn headline<'a>(tool: &str, arguments: &'a str) -> Option<Cow<'a, str>> {
    match tool {
        SCRIPT => headline_of_script(arguments).map(Cow::Owned),
        "shell" | "local_shell" => Some(command_line(Raw::of(arguments).get("command"))),
        "wait_agent" => Some("for a subagent's report".into()),
        _ => tools::headline(arguments),
    }
}

/// A script says most from its first call on, and most of those run a command.
fn headline_of_script(script: &str) -> Option<String> {
    let (_, call) = script.split_once("tools.")?;
    if let Some(headline) = literal_command(call).or_else(|| literal_poll(call)) {
        return Some(headline);
    }
    if let Some((patch, _)) = tools::quoted_patch(script)
        && let Some(file) = tools::patched_files(&patch).first()
    {
        return Some(format!("patch {file}"));
    }
    // Arguments that are held in a variable say nothing, and an MCP call has a row of its own.
    if let Some((tool, arguments)) = call.split_once('(')
        && (arguments.starts_with(|first: char| first.is_ascii_alphabetic())
            || tool.starts_with("mcp__"))
    {
        let tool = tool.rsplit("__").next().unwrap_or(tool);
        return Some(format!("a script that calls {tool}"));
    }
    Some(call.split_whitespace().take(20).collect::<Vec<_>>().join(" "))
}

/// The command in `exec_command({cmd: "ls", …`.
fn literal_command(call: &str) -> Option<String> {
    let arguments = call.strip_prefix("exec_command({")?.trim_start().trim_start_matches('"');
    let value = arguments.strip_prefix("cmd")?.trim_start_matches('"').strip_prefix(':')?;
    String::deserialize(&mut serde_json::Deserializer::from_str(value)).ok()
}

/// The words for `write_stdin({session_id: 7, chars: "", …`.
fn literal_poll(call: &str) -> Option<String> {
    let (arguments, _) = call.strip_prefix("write_stdin({")?.split_once('}')?;
    let arguments = arguments.replace(['"', ' ', '\n'], "");
    let value = |name| arguments.split(',').find_map(|argument| argument.strip_prefix(name));
    let process: u64 = value("session_id:")?.parse().ok()?;
    value("chars:").is_none_or(str::is_empty).then(|| format!("poll process {process}"))
}

/// Notes an exit code other than 0.
pub fn exited(call: Fact, code: Option<i64>) -> Fact {
    call.note("exit code", code.filter(|&code| code != 0).map(|code| code.to_string()))
}

/// Whether a script made this call, and not the model.
pub fn is_nested(call_id: &str) -> bool {
    call_id.starts_with("exec-")
}

/// A person's part in a call.
pub fn wait(dialect: &'static Dialect, call: Key) -> Fact {
    Fact::new(Kind::Wait, dialect, call.as_role(Role::Wait)).under(call).asked()
}

/// The wait of a call that is a question. It lasts as long as the call.
pub fn question(call: &Fact) -> Option<Fact> {
    if call.class() != Some(ToolClass::Question) {
        return None;
    }
    Some(wait(call.dialect(), call.key()).starting(call.start()).waiting_for(WaitReason::Question))
}

pub fn subagent(dialect: &'static Dialect, thread: &str) -> Fact {
    subagent_with_key(dialect, Key::new(Role::Agent, thread)).with_id(thread)
}

/// The call that starts a subagent returns at once.
pub fn subagent_with_key(dialect: &'static Dialect, key: Key) -> Fact {
    Fact::new(Kind::Subagent, dialect, key).lasting(Lifetime::Background)
}

pub fn remember<T>(waiting: &mut Vec<T>, item: T) {
    waiting.drain(..waiting.len().saturating_sub(MOST_WAITING - 1));
    waiting.push(item);
}
