//! Claude Code's allow rules, as 2.1 matches them.

use std::path::Path;

use spanwatch_model::ToolClass;
use spanwatch_model::permissions::{NoRule, Reach, Rule, Target, TargetKind};

use crate::api::permissions::{Action, Permissions, commands, path_words, resolved};
use crate::api::shell::{Sequence, Syntax};

/// It asks about any other syntax, whatever the rules say.
const MATCHABLE: [Syntax; 4] =
    [Syntax::QuietRedirect, Syntax::Pattern, Syntax::QuotedText, Syntax::Comment];

/// It runs these without asking, within the project.
#[rustfmt::skip]
const READ_ONLY: [&str; 18] = [
    "cd", "pwd", "ls", "cat", "head", "tail", "wc", "grep", "rg", "find", "sort", "uniq", "cut", "tr",
    "jq", "echo", "true", "sleep",
];
const READ_ONLY_GIT: [&str; 4] = ["status", "diff", "log", "show"];

/// It checks the paths of these and of the read-only ones, and asks about any outside the project.
const WRITING: [&str; 6] = ["touch", "mkdir", "cp", "mv", "sed", "tee"];

/// Outside the project, a folder with fewer parts holds too much to allow as a whole.
const SHALLOWEST_FOLDER: usize = 4;

pub struct ClaudeCodePermissions;

impl Permissions for ClaudeCodePermissions {
    fn place(&self) -> &'static str {
        "Add with /permissions in Claude Code, or to permissions.allow in .claude/settings.local.json."
    }

    fn rules(&self, action: &Action, project: Option<&Path>) -> Result<Vec<Rule>, NoRule> {
        match action {
            Action::Run { sequence, .. } => command_rules(sequence, project),
            Action::Edit(paths) => {
                paths.iter().map(|path| path_rule(TargetKind::Edit, path, project)).collect()
            }
            Action::Read(path) => Ok(vec![path_rule(TargetKind::Read, path, project)?]),
            Action::Fetch { host } => {
                named_rule(TargetKind::Fetch, host, format!("WebFetch(domain:{host})"))
            }
            Action::Use { tool, class: Some(ToolClass::Mcp | ToolClass::WebSearch) } => {
                if commands::names_deletion(tool) {
                    return Err(NoRule::Deletes);
                }
                named_rule(TargetKind::Tool, tool, tool.clone())
            }
            Action::Use { .. } => Err(NoRule::NoSuchRule),
        }
    }
}

/// Each command of a script is matched by itself.
fn command_rules(sequence: &Sequence, project: Option<&Path>) -> Result<Vec<Rule>, NoRule> {
    commands::check(sequence, &MATCHABLE)?;
    let mut rules = Vec::new();
    let mut has_moved = false;
    for command in &sequence.commands {
        let command = without_timers(command);
        let Some((program, arguments)) = command.split_first() else { continue };
        if READ_ONLY.contains(&program.as_str()) || WRITING.contains(&program.as_str()) {
            check_paths(arguments, project)?;
        }
        // It cannot tell where a second `cd` leads, or whose hooks `git` would run after the first.
        let is_lost = has_moved && (program == "cd" || program == "git");
        if is_lost || has_unclear_paths(program, arguments) {
            return Err(NoRule::ShellSyntax);
        }
        if program == "cd" {
            let folder = arguments.first().ok_or(NoRule::OutsideProject)?;
            has_moved = Some(&*resolved(folder, project)) != project;
        }
        if !is_read_only(program, arguments) {
            let scope = commands::scope(command)?;
            let rest = if scope.reach == Reach::Prefix { " *" } else { "" };
            rules.push(scope.rule(format!("Bash({}{rest})", scope.words.join(" "))));
        }
    }
    Ok(rules)
}

/// It matches rules against the command inside these.
fn without_timers(mut command: &[String]) -> &[String] {
    loop {
        command = match command {
            [program, _limit, inner @ ..] if program == "timeout" => inner,
            [program, inner @ ..] if ["time", "nice", "nohup"].contains(&program.as_str()) => inner,
            _ => return command,
        };
    }
}

fn is_read_only(program: &str, arguments: &[String]) -> bool {
    let first = arguments.first().map_or("", String::as_str);
    match program {
        // It takes `$` for a variable, even in single quotes.
        _ if arguments.iter().any(|word| word.contains('$')) => false,
        "git" => READ_ONLY_GIT.contains(&first),
        "sed" => first == "-n",
        "sort" => !arguments.iter().any(|word| word.starts_with("-o")),
        _ => READ_ONLY.contains(&program),
    }
}

/// Whether it cannot tell which files a command writes.
fn has_unclear_paths(program: &str, arguments: &[String]) -> bool {
    let has_option = arguments.iter().any(|word| word.starts_with('-'));
    let has_glob = arguments.iter().any(|word| word.contains(['*', '?', '[']));
    match program {
        "cp" | "mv" => has_option || has_glob,
        "touch" | "mkdir" | "tee" => has_glob,
        _ => false,
    }
}

fn check_paths(arguments: &[String], project: Option<&Path>) -> Result<(), NoRule> {
    for word in arguments {
        let may_leave = word.starts_with('/') || word.split('/').any(|part| part == "..");
        let stays =
            project.is_some_and(|project| resolved(word, Some(project)).starts_with(project));
        if word.starts_with('~') || (may_leave && !stays) {
            return Err(NoRule::OutsideProject);
        }
        if word.split('/').any(|part| part == ".git" || part == ".claude") {
            return Err(NoRule::Protected);
        }
    }
    Ok(())
}

/// For the folder at the top of the project that a file is in, so that a denial elsewhere in the
/// project does not rule it out. `//` starts an absolute path.
fn path_rule(kind: TargetKind, path: &Path, project: Option<&Path>) -> Result<Rule, NoRule> {
    let mut words = path_words(path);
    if !path.is_absolute() || words.is_empty() {
        return Err(NoRule::NotRecorded);
    }
    // A project may lie in a hidden folder, as worktrees often do, unless it is itself one.
    let is_plain =
        |project: &&Path| path_words(project).last().is_some_and(|it| !it.starts_with('.'));
    let own_part =
        project.filter(is_plain).and_then(|it| path.strip_prefix(it).ok()).unwrap_or(path);
    let is_in_settings = words.iter().any(|word| word == ".git" || word == ".claude");
    if is_in_settings || path_words(own_part).iter().any(|word| word.starts_with('.')) {
        return Err(NoRule::Protected);
    }
    let folder_length = match project.filter(|project| path.starts_with(project)) {
        Some(project) => path_words(project).len() + 1,
        None => (words.len() - 1).max(SHALLOWEST_FOLDER),
    };
    let reach = if folder_length < words.len() { Reach::Prefix } else { Reach::Exact };
    words.truncate(folder_length);
    if !words.iter().all(|word| is_literal(word)) {
        return Err(NoRule::TooParticular);
    }
    let tool = if kind == TargetKind::Edit { "Edit" } else { "Read" };
    let rest = if reach == Reach::Prefix { "/**" } else { "" };
    let text = format!("{tool}(//{}{rest})", words.join("/"));
    Ok(Rule { text, target: Target { kind, words }, reach })
}

fn named_rule(kind: TargetKind, name: &str, text: String) -> Result<Vec<Rule>, NoRule> {
    if !is_literal(name) {
        return Err(NoRule::TooParticular);
    }
    let target = Target { kind, words: vec![name.to_owned()] };
    Ok(vec![Rule { text, target, reach: Reach::Exact }])
}

/// Whether it stands for itself in a rule, where `*` and brackets do not.
fn is_literal(word: &str) -> bool {
    word.chars().all(|c| c.is_alphanumeric() || " -_.@+".contains(c))
}
