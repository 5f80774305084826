//! What a command's exit code means.

use crate::api::shell;

/// These exit with 1 when nothing matches, and with 2 after an error.
const SEARCHES: [&str; 7] = ["grep", "egrep", "fgrep", "rg", "ag", "ack", "pgrep"];

/// Whether a command that did not exit with 0 was a search with no match, which is no failure.
/// `output` is all that it printed, without the agent's own header.
pub fn found_nothing(command: &str, exit_code: i64, output: &str) -> bool {
    // `grep -c` prints its count.
    exit_code == 1 && matches!(output.trim(), "" | "0") && ends_in_search(command)
}

fn ends_in_search(command: &str) -> bool {
    let Some(last) = shell::last_command(command) else { return false };
    let program = last.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    SEARCHES.contains(&program) || (program == "git" && last.get(1).is_some_and(|it| it == "grep"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_search_that_exits_with_1_found_nothing() {
        for command in [
            "rg TODO src",
            "cd shop && /usr/bin/grep -rn 'a && b' .",
            "git log | grep fix",
            "git grep total",
            "ls; rg x",
            "cd src\ngrep -rn TODO . 2>/dev/null",
            "git log|grep fix",
            "/bin/zsh -lc 'rg -n total'",
        ] {
            assert!(found_nothing(command, 1, "\n"), "{command}");
        }
    }

    #[test]
    fn anything_else_failed() {
        for command in ["pytest", "make && rg x", "rg x | python -", "rg x && false", "rg 'x"] {
            assert!(!found_nothing(command, 1, ""), "{command}");
        }
        for command in ["grep -q v1 a.txt\ntest -f app.js", "grep -q a f&&false"] {
            assert!(!found_nothing(command, 1, ""), "{command}");
        }
        assert!(!found_nothing("rg x", 2, ""));
        assert!(!found_nothing("cd gone && rg x", 1, "cd: gone: No such file or directory"));
    }
}
