//! The command by which an agent runs `spanwatch hook`, and the usual place for it in settings:
//!
//! ```json
//! {"hooks": {"<Event>": [{"hooks": [{"type": "command", "command": "/bin/spanwatch hook"}]}]}}
//! ```
//!
//! An element of an event's list is called an entry here.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::addition::Addition;

const PROGRAM: &str = "spanwatch";

/// For an agent's limit on a hook. It runs a call whose hook times out, so this has to outlast the
/// longest stop. It is also how long a prompt can be answered in the viewer.
pub const TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// The shell command for a hook: this program by its absolute path. It is for the agents whose
/// payloads `spanwatch hook` tells apart by itself.
pub fn command() -> io::Result<String> {
    command_at(&lasting_path()?)
}

/// The same for any other agent, by the name that it has in the registry.
pub fn command_for(agent: &str) -> io::Result<String> {
    Ok(format!("{} --agent {agent}", command()?))
}

/// The same for an agent that denies a call when its hook fails. Once this program is uninstalled,
/// the command does nothing.
pub fn guarded_command_for(agent: &str) -> io::Result<String> {
    guarded_command_at(&lasting_path()?, agent)
}

/// The source of a plugin or an extension, with this program's absolute path in the place of the
/// first `"spanwatch"`.
pub fn script(source: &str) -> io::Result<String> {
    let program = lasting_path()?;
    let quoted = |text: &str| Value::from(text).to_string();
    Ok(source.replacen(&quoted(PROGRAM), &quoted(as_text(&program)?), 1))
}

/// Whether a hook's command is ours, wherever the program was installed at the time.
pub fn is_ours(command: &str) -> bool {
    program_in(command).is_some_and(|program| Path::new(&program).ends_with(PROGRAM))
}

/// Whether the program that a hook's command names is there.
pub fn is_installed(command: &str) -> bool {
    program_in(command)
        .is_some_and(|program| !program.starts_with('/') || Path::new(&program).exists())
}

/// An entry for this event.
pub fn on(event: &str, entry: Value) -> Addition {
    Addition::element("hooks", event, entry)
}

/// Every entry in a document, the user's own too. Each one's key is its event.
pub fn entries_in(document: &Value) -> Vec<Addition> {
    let mut found = Vec::new();
    for (event, entries) in document["hooks"].as_object().into_iter().flatten() {
        for entry in entries.as_array().into_iter().flatten() {
            found.push(on(event, entry.clone()));
        }
    }
    found
}

/// The entries that are exactly what `entry` makes of a command of ours.
pub fn written_in(document: &Value, entry: fn(&str) -> Value) -> Vec<Addition> {
    let mut found = entries_in(document);
    // `setup` writes a whole path, so an entry with none is the user's own.
    let is_written =
        |hook: &Addition, command: &str| command.contains('/') && hook.value == entry(command);
    found.retain(|hook| command_of(hook).is_some_and(|command| is_written(hook, command)));
    found
}

/// The command of an entry that runs spanwatch and nothing else.
pub fn command_of(entry: &Addition) -> Option<&str> {
    let [hook] = entry.value["hooks"].as_array()?.as_slice() else { return None };
    hook["command"].as_str().filter(|command| is_ours(command))
}

fn command_at(program: &Path) -> io::Result<String> {
    shlex::try_join([as_text(program)?, "hook"]).map_err(io::Error::other)
}

fn guarded_command_at(program: &Path, agent: &str) -> io::Result<String> {
    let test = shlex::try_join(["test", "-x", as_text(program)?]).map_err(io::Error::other)?;
    Ok(format!("{test} || exit 0; exec {} --agent {agent}", command_at(program)?))
}

/// The program of a command that ends in running its `hook`.
fn program_in(command: &str) -> Option<String> {
    let words = shlex::split(command)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        [.., program, "hook"] | [.., program, "hook", "--agent", _] => Some(program.to_owned()),
        _ => None,
    }
}

fn as_text(program: &Path) -> io::Result<&str> {
    program.to_str().ok_or_else(|| io::Error::other("the path of spanwatch is not UTF-8"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_shell_syntax_stays_one_word() {
        for path in ["/my apps/it's $HOME/spanwatch", "/it's/spanwatch"] {
            let command = command_at(Path::new(path)).unwrap();
            assert_eq!(shlex::split(&command).unwrap(), [path, "hook"]);
            assert!(is_ours(&command), "{command}");
        }
    }

    #[test]
    fn a_guarded_command_succeeds_in_silence_once_the_program_is_gone() {
        let command = guarded_command_at(Path::new("/no such/spanwatch"), "parrot").unwrap();
        assert!(is_ours(&command) && !is_installed(&command), "{command}");
        let output = std::process::Command::new("/bin/sh").args(["-c", &command]).output().unwrap();
        assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
    }

    #[test]
    fn our_command_is_known_in_every_form_that_was_written() {
        assert_eq!(
            command_at(Path::new("/my apps/spanwatch")).unwrap(),
            "'/my apps/spanwatch' hook"
        );
        assert!(is_ours(r"'/my apps/it'\''s $HOME/spanwatch' hook"));
        assert!(is_ours("/bin/spanwatch hook --agent parrot"));
        assert!(is_ours("spanwatch hook"));
        assert!(!is_ours("/usr/bin/other hook"));
        assert!(!is_ours("/bin/spanwatch hook && guard"));
    }
}
