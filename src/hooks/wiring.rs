//! The entries that make an agent run `spanwatch hook`.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};

/// How long Claude Code lets a hook run, and so how long a prompt can be answered here.
pub const AGENT_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

pub const CLAUDE_CODE_EVENTS: &[&str] = &[
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "Interrupt",
];

pub const CODEX_EVENTS: &[&str] =
    &["UserPromptSubmit", "PreModelRequest", "PreToolUse", "PermissionRequest", "PostToolUse", "Stop", "Interrupt"];

/// The shell command for a hook: this program by its absolute path. Codex asks for a review whenever it changes.
pub fn command() -> io::Result<String> {
    let program = std::env::current_exe()?;
    let program = program.to_str().ok_or_else(|| io::Error::other("the path of spanwatch is not UTF-8"))?;
    Ok(format!("{} hook", quoted(program)))
}

/// Whether a hook's command is ours, wherever the program was installed at the time.
pub fn is_ours(command: &str) -> bool {
    command.strip_suffix(" hook").is_some_and(|program| program.trim_end_matches('\'').ends_with("/spanwatch"))
}

/// One element of the list under `hooks.<Event>` in Claude Code's settings.
pub fn claude_code_entry(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command, "timeout": AGENT_TIMEOUT.as_secs()}]})
}

/// The same for Codex's `config.toml` or `-c`, as an inline TOML table.
pub fn codex_entry(command: &str) -> String {
    // A JSON string is also a TOML string.
    format!(r#"{{ hooks = [{{ type = "command", command = {} }}] }}"#, Value::from(command))
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-+".contains(letter));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_shell_syntax_stays_one_word() {
        let command = format!("{} hook", quoted("/my apps/it's $HOME/spanwatch"));
        assert_eq!(command, r"'/my apps/it'\''s $HOME/spanwatch' hook");
        assert!(is_ours(&command) && !is_ours("/usr/bin/other hook"));
        let entry: toml::Table = toml::from_str(&format!("entry = {}", codex_entry(&command))).unwrap();
        assert_eq!(entry["entry"]["hooks"][0]["command"].as_str(), Some(&*command));
    }
}
