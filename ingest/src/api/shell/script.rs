//! The commands that a shell script runs, as far as its text tells.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use tree_sitter::Node;

use super::syntax::{TIME_LIMIT, syntax_tree, text, unquoted, words};

/// Programs that run a script from `-c`, a file or their input.
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "su", "source", "."];
/// They run the command that follows them, with no more rights than it has by itself.
#[rustfmt::skip]
pub const RUNNERS: &[&str] = &[
    "time", "nice", "nohup", "npx", "bunx", "uvx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec",
    "yarn dlx", "bun x", "uv run", "uv tool run", "poetry run", "pipenv run", "pdm run", "hatch run",
    "conda run", "pipx run", "bundle exec", "xvfb-run", "cross-env",
];
/// The other programs and keywords that run their arguments as a command.
const WRAPPERS: &[&str] = &[
    "builtin",
    "busybox",
    "caffeinate",
    "command",
    "coproc",
    "doas",
    "env",
    "exec",
    "gtimeout",
    "ionice",
    "noglob",
    "parallel",
    "setsid",
    "stdbuf",
    "sudo",
    "timeout",
    "watch",
    "xargs",
];
/// They run a command that begins at some later word, and only their own options tell which.
const UNCLEAR_WRAPPERS: &[&str] = &["chroot", "dotenv", "fd", "flock", "hyperfine", "strace"];
const FIND_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
/// Where the parser takes one of these for a program, it has misread the script, as it does after
/// `time`.
const KEYWORDS: &[&str] = &["!", "}", "do", "done", "then", "else", "fi", "esac"];
/// How many wrappers and inner scripts are followed, which bounds the stack.
const MOST_UNWRAPPED: usize = 200;

pub struct Script {
    /// Each command in every spelling that a pattern may have: as written, unquoted, and without
    /// the program's folder.
    ///
    /// `A=1 /bin/rm "x"` gives that text, `/bin/rm x` and `rm x`.
    pub commands: Vec<String>,
    /// The script's lines, as written and as bare words, if it does not parse or only its run would
    /// tell what it runs. Otherwise empty.
    pub unclear_lines: Vec<String>,
    is_unclear: bool,
    unwrapped: usize,
    started: Instant,
}

/// The words of each command as it is written, without what that command runs in turn.
pub fn commands_in(source: &str) -> Vec<Vec<String>> {
    let Some(tree) = syntax_tree(source, Instant::now()) else { return Vec::new() };
    let mut commands = Vec::new();
    let mut unvisited = vec![tree.root_node()];
    while let Some(node) = unvisited.pop() {
        if node.kind() == "command" {
            commands.push(words(node, source));
        }
        unvisited.extend(node.named_children(&mut node.walk()));
    }
    commands
}

impl Script {
    pub fn parse(source: &str) -> Script {
        let mut script = Script::new();
        script.add_source(source);
        script.finish(source)
    }

    /// For a program and its arguments, which no shell reads.
    pub fn of_words(words: &[String]) -> Script {
        let mut script = Script::new();
        script.add_command(words);
        script.finish(&words.join(" "))
    }

    fn new() -> Script {
        Script {
            commands: Vec::new(),
            unclear_lines: Vec::new(),
            is_unclear: false,
            unwrapped: 0,
            started: Instant::now(),
        }
    }

    fn finish(mut self, source: &str) -> Script {
        if self.is_unclear {
            self.unclear_lines = bare_lines(source);
            self.unclear_lines.extend(bare_lines(&without_redirects(source)));
            self.unclear_lines.extend(source.lines().map(|line| line.trim().to_owned()));
        }
        self
    }

    fn add_source(&mut self, source: &str) {
        let Some(tree) = syntax_tree(source, self.started) else {
            self.is_unclear = true;
            return;
        };
        self.is_unclear |= tree.root_node().has_error() || has_broken_word(source);
        let mut unvisited = vec![tree.root_node()];
        while let Some(node) = unvisited.pop() {
            if self.started.elapsed() > TIME_LIMIT {
                self.is_unclear = true;
                return;
            }
            self.add_node(node, source);
            unvisited.extend(node.named_children(&mut node.walk()));
        }
    }

    fn add_node(&mut self, node: Node<'_>, source: &str) {
        let written = text(node, source);
        match node.kind() {
            "command" => {
                self.commands.push(written.to_owned());
                self.add_command(&words(node, source));
            }
            "redirected_statement" => {
                self.commands.push(written.to_owned());
                if let Some(words) = words_around_redirects(node, source) {
                    self.add_command(&words);
                }
            }
            "pipeline"
            | "declaration_command"
            | "unset_command"
            | "test_command"
            | "variable_assignment" => {
                self.commands.push(written.to_owned());
            }
            // The parser leaves some substitutions in these as text, and joins a line that starts
            // with `\` to the last.
            "word" | "regex" => {
                self.is_unclear |= has_substitution(written) || written.contains('\n')
            }
            "heredoc_redirect" => self.is_unclear |= has_expanding_body(node, source),
            _ => {}
        }
    }

    fn add_command(&mut self, words: &[String]) {
        let Some((path, arguments)) = words.split_first() else { return };
        let program = path.rsplit('/').next().unwrap_or(path);
        self.commands.push(words.join(" "));
        if program != path {
            self.commands.push([&[program.to_owned()], arguments].concat().join(" "));
        }

        if KEYWORDS.contains(&program) || program.contains(['$', '`', '{', '*', '?', ')']) {
            self.is_unclear = true;
        } else if program == "command" && arguments.first().is_some_and(|flag| flag == "-v") {
            // It only looks the program up.
        } else if UNCLEAR_WRAPPERS.contains(&program) {
            self.is_unclear = true;
        } else if let Some(wrapped) = run_by_runner(program, arguments) {
            self.add_wrapped(wrapped);
        } else if SHELLS.contains(&program) {
            self.add_shell(arguments);
        } else if program == "eval" {
            self.add_inner_source(&arguments.join(" "));
        } else if program == "trap" {
            if let Some(action) = arguments.iter().find(|word| !word.starts_with('-')) {
                self.add_inner_source(action);
            }
        } else if program == "find" {
            for action in arguments.split(|word| FIND_ACTIONS.contains(&word.as_str())).skip(1) {
                let end = action
                    .iter()
                    .position(|word| word == ";" || word == "+")
                    .unwrap_or(action.len());
                self.add_inner_command(&action[..end]);
            }
        } else if WRAPPERS.contains(&program) {
            self.add_wrapped(arguments);
            if program == "xargs" || program == "parallel" {
                // It adds arguments from its input, so `xargs rm` is an `rm *`.
                self.add_wrapped(&[arguments, &["…".to_owned()]].concat());
            }
        }
    }

    fn add_shell(&mut self, arguments: &[String]) {
        let is_command_option =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        if let Some(option) = arguments.iter().position(is_command_option) {
            // The script is the first word after `-c` that is neither an option nor an option's
            // value.
            for (before, word) in arguments[option..].iter().zip(&arguments[option + 1..]) {
                if !word.starts_with('-') && !before.ends_with('o') {
                    return self.add_inner_source(word);
                }
            }
        }
        // Unless it is given a file, it runs its input, which may be anywhere in the script.
        let runs_file = arguments
            .first()
            .is_some_and(|word| !word.starts_with(['-', '<']) && !word.starts_with("/dev/"));
        self.is_unclear |= !runs_file;
    }

    /// Each wrapper has options of its own. A word after one may be its value or the command, so
    /// both are tried.
    fn add_wrapped(&mut self, arguments: &[String]) {
        let mut may_be_value = false;
        for (index, word) in arguments.iter().enumerate() {
            if let Some(option) = word.strip_prefix('-') {
                let is_long = option.len() > 1 && option.starts_with('-');
                may_be_value = if is_long {
                    !option.contains('=')
                } else {
                    option.ends_with(char::is_alphabetic)
                };
                continue;
            }
            // `env` takes assignments, `timeout` a duration, and `xargs -I` a placeholder.
            let is_setting = word.contains('=')
                || word.starts_with(|first: char| first.is_ascii_digit())
                || word == "{}";
            if !is_setting {
                if word.contains(' ') {
                    // `watch` and `env -S` take a whole command as one word.
                    self.add_inner_source(word);
                }
                self.add_inner_command(&arguments[index..]);
                if !may_be_value {
                    return;
                }
            }
            may_be_value = false;
        }
    }

    fn add_inner_source(&mut self, source: &str) {
        if self.may_unwrap() {
            self.add_source(source);
        }
    }

    fn add_inner_command(&mut self, words: &[String]) {
        if self.may_unwrap() {
            self.add_command(words);
        }
    }

    fn may_unwrap(&mut self) -> bool {
        self.unwrapped += 1;
        self.is_unclear |= self.unwrapped > MOST_UNWRAPPED;
        self.unwrapped <= MOST_UNWRAPPED
    }
}

/// The words after one of the [`RUNNERS`], or after `python -m`.
fn run_by_runner<'a>(program: &str, arguments: &'a [String]) -> Option<&'a [String]> {
    if program.starts_with("python") && arguments.first().is_some_and(|flag| flag == "-m") {
        return Some(&arguments[1..]);
    }
    for runner in RUNNERS {
        let words: Vec<&str> = runner.split(' ').collect();
        if words[0] == program
            && let Some((subcommands, wrapped)) = arguments.split_at_checked(words.len() - 1)
            && *subcommands == words[1..]
        {
            return Some(wrapped);
        }
    }
    None
}

/// The parser files the `x` of `rm 2>log x` under the redirect, and the redirect under the whole
/// list or pipeline.
fn words_around_redirects(statement: Node<'_>, source: &str) -> Option<Vec<String>> {
    let mut later = Vec::new();
    for redirect in statement.children_by_field_name("redirect", &mut statement.walk()) {
        later.extend(redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1));
        later.extend(redirect.children_by_field_name("argument", &mut redirect.walk()));
    }
    if later.is_empty() {
        return None;
    }
    let mut command = statement.child_by_field_name("body")?;
    while command.kind() != "command" {
        command = command.named_children(&mut command.walk()).last()?;
    }
    let mut words = words(command, source);
    words.extend(later.into_iter().map(|word| unquoted(word, source)));
    Some(words)
}

fn has_substitution(text: &str) -> bool {
    text.contains('`') || text.contains("$(")
}

/// Whether a here-document has substitutions that the shell runs, which it does unless the
/// delimiter is quoted.
fn has_expanding_body(redirect: Node<'_>, source: &str) -> bool {
    let part = |kind| {
        let found =
            redirect.named_children(&mut redirect.walk()).find(|child| child.kind() == kind);
        found.map_or("", |child| text(child, source))
    };
    !part("heredoc_start").contains(['\'', '"', '\\']) && has_substitution(part("heredoc_body"))
}

/// Whether a line is continued in the middle of a word, where the parser sees two words.
fn has_broken_word(source: &str) -> bool {
    source.match_indices("\\\n").any(|(at, found)| {
        source[..at].ends_with(char::is_alphanumeric)
            && source[at + found.len()..].starts_with(char::is_alphanumeric)
    })
}

/// One can stand between any two words of a command.
fn without_redirects(source: &str) -> Cow<'_, str> {
    static REDIRECT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u:\b[0-9]+|&)?[<>]+[&|]? *[^ \t\n;&|()<>]+").expect("it is a valid pattern")
    });
    REDIRECT.replace_all(source, " ")
}

/// The text between the shell's separators, with no quotes or brackets, and one space between
/// words.
fn bare_lines(source: &str) -> Vec<String> {
    let unescaped = source.replace("\\\n", "").replace("\\n", "\n");
    let bare = unescaped
        .replace(['\'', '"', '\\', '$'], "")
        .replace(['(', ')', '`', '{', '}', '<', '>'], " ");
    bare.split(['\n', ';', '&', '|'])
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}
