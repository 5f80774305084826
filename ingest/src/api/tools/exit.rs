//! What a command's exit code means.

/// These exit with 1 when nothing matches, and with 2 after an error.
const SEARCHES: [&str; 7] = ["grep", "egrep", "fgrep", "rg", "ag", "ack", "pgrep"];

/// Whether a command that did not exit with 0 was a search with no match, which is no failure.
/// `output` is all that it printed, without the agent's own header.
pub fn found_nothing(command: &str, exit_code: i64, output: &str) -> bool {
    // `grep -c` prints its count.
    exit_code == 1 && matches!(output.trim(), "" | "0") && ends_in_search(command)
}

/// Only a `cd` may come before an `&&`, since any other command could be the one that failed.
fn ends_in_search(command: &str) -> bool {
    let Some(words) = shlex::split(command) else { return false };
    if let [_shell, option, script] = &words[..]
        && matches!(option.as_str(), "-c" | "-lc")
        && script.contains(' ')
        && program(&words).ends_with("sh")
    {
        return ends_in_search(script);
    }
    let last_list = words.split_inclusive(|word| word.ends_with(';')).next_back();
    let mut steps = last_list.unwrap_or_default().split(|word| word == "&&");
    let last_step = steps.next_back().unwrap_or_default();
    let last = last_step.split(|word| word == "|" || word == "||").next_back().unwrap_or_default();
    let is_git_grep = program(last) == "git" && last.get(1).is_some_and(|word| word == "grep");
    (is_git_grep || SEARCHES.contains(&program(last))) && steps.all(|step| program(step) == "cd")
}

fn program(words: &[String]) -> &str {
    words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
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
        assert!(!found_nothing("rg x", 2, ""));
        assert!(!found_nothing("cd gone && rg x", 1, "cd: gone: No such file or directory"));
    }
}
