//! A shell command without the parts that only set it up.

use std::sync::LazyLock;

use regex::Regex;

/// Nothing that could run a command of its own is ever dropped, so a folder has no `$` or backtick.
static CHANGE_OF_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^cd[ \t]+(?:"[^"$`]*"|'[^']*'|[^\s"'$`;&|<>()]+)[ \t]*(?:&&|;|\n)\s*"#)
        .expect("the pattern is valid")
});
static VARIABLES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:env +)?(?:[A-Z_][A-Z_0-9]*=[^\s"'$`;&|<>()]* +)+([\w./])"#)
        .expect("the pattern is valid")
});
static SHELL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[\w/.]*/)?(?:ba|z|da|fi)?sh +-l?c +").expect("the pattern is valid")
});

/// `zsh -lc 'cd shop && make'` gives `make`. The command may have been cut short.
pub fn essence(command: &str) -> &str {
    let mut rest = command.trim();
    if let Some(shell) = SHELL.find(rest) {
        rest = unquoted(&rest[shell.end()..]);
    }
    while let Some(change) = CHANGE_OF_FOLDER.find(rest)
        && change.end() < rest.len()
    {
        rest = &rest[change.end()..];
    }
    let program = VARIABLES.captures(rest).and_then(|found| found.get(1));
    program.map_or(rest, |program| &rest[program.start()..])
}

fn unquoted(script: &str) -> &str {
    for quote in ['\'', '"'] {
        if let Some(inside) = script.strip_prefix(quote) {
            return inside.strip_suffix(quote).unwrap_or(inside);
        }
    }
    script
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_a_change_of_folder_and_variables_are_dropped() {
        for command in [
            "cd /a/b && make all",
            "cd \"My Shop\"; cd web\nmake all",
            "/bin/zsh -lc 'cd shop && make all'",
            "bash -c make all",
            "cd shop && env CI=1 CACHE=/tmp/c make all",
            "sh -c 'make all",
        ] {
            assert_eq!(essence(command), "make all", "{command}");
        }
    }

    #[test]
    fn anything_that_does_more_is_kept() {
        for command in [
            "cd shop",
            "cd $(rm x) && ls",
            "cd a || exit",
            "ssh -c aes host",
            "cd a &&",
            "A=1 && ls",
        ] {
            assert_eq!(essence(command), command);
        }
    }
}
