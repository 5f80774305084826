//! The command by which an agent runs `spanwatch hook`.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

/// How long Claude Code lets a hook run, and so how long a prompt can be answered here.
pub const AGENT_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

const PROGRAM: &str = "spanwatch";

/// The shell command for a hook: this program by its absolute path. Codex asks for a review
/// whenever it changes.
pub fn command() -> io::Result<String> {
    let program = lasting_path()?;
    let program =
        program.to_str().ok_or_else(|| io::Error::other("the path of spanwatch is not UTF-8"))?;
    Ok(format!("{} hook", quoted(program)))
}

/// Whether a hook's command is ours, wherever the program was installed at the time.
pub fn is_ours(command: &str) -> bool {
    command
        .strip_suffix(" hook")
        .is_some_and(|program| program.trim_end_matches('\'').ends_with("/spanwatch"))
}

/// The command of an entry under `hooks.<Event>`, if that entry runs spanwatch and nothing else.
pub fn command_of(entry: &Value) -> Option<&str> {
    let [hook] = entry["hooks"].as_array()?.as_slice() else { return None };
    hook["command"].as_str().filter(|command| is_ours(command))
}

/// A package manager keeps each version in a folder that its next upgrade removes, and a link to it
/// that stays. So a link to this program is preferred: the one that it was started by, or else one
/// in `PATH`.
fn lasting_path() -> io::Result<PathBuf> {
    let real = std::env::current_exe()?.canonicalize()?;
    let started_by = std::env::args_os().next().and_then(|name| which::which(name).ok());
    let in_path = which::which_all(PROGRAM).into_iter().flatten();
    for path in started_by.into_iter().chain(in_path) {
        let path = std::path::absolute(path)?;
        let is_link_to_us = path != real && path.canonicalize().is_ok_and(|target| target == real);
        if is_link_to_us && path.ends_with(PROGRAM) {
            return Ok(path);
        }
    }
    Ok(real)
}

fn quoted(word: &str) -> String {
    let is_plain =
        word.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-+".contains(letter));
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
    }
}
