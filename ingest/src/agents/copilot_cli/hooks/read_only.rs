//! The commands that Copilot CLI may run without asking, as seen in 1.0.102.
//!
//! It asks about some of these all the same, such as `git branch -D` or `cat` of a file outside the
//! project. Such a prompt is left to its own dialog, which costs nothing.

const PROGRAMS: &str = "basename cal cat cd cut date df diff dirname du echo expr false file find \
                        free grep groups head hostname id ls nl printenv ps pwd readlink realpath \
                        rg set sort stat tail top tr true type uname uniq uptime wc whereis which \
                        whoami";
const GIT_COMMANDS: &str = "blame branch describe diff grep log ls-files ls-remote remote \
                            rev-parse shortlog show status tag";
/// For `gh pr view`, `git stash list` and their like.
const READING_VERBS: &str = "--get --list checks diff list search show status view";

pub fn may_be(words: &[String]) -> bool {
    let Some((path, arguments)) = words.split_first() else { return true };
    let program = path.rsplit('/').next().unwrap_or(path);
    let has_reading_verb = arguments.iter().take(2).any(|word| is_in(READING_VERBS, word));
    match program {
        "git" => {
            has_reading_verb || git_command(arguments).is_none_or(|it| is_in(GIT_COMMANDS, it))
        }
        "gh" => has_reading_verb,
        "sed" => !arguments.iter().any(|word| word.starts_with("-i") || word == "--in-place"),
        _ => is_in(PROGRAMS, program),
    }
}

/// The first word that is neither one of git's own options nor the value of one.
fn git_command(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if word == "-C" || word == "-c" {
            words.next();
        } else if !word.starts_with('-') {
            return Some(word);
        }
    }
    None
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
