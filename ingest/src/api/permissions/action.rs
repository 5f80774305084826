//! What a call does, as far as permission rules care.

use std::path::{Component, Path, PathBuf};

use spanwatch_model::ToolClass;
use spanwatch_model::paths::without_dots;
use spanwatch_model::permissions::{Target, TargetKind};
use spanwatch_model::tool_input::{ArgumentValue, Operation, ToolInput};

use super::commands::{self, MOST_WORDS};
use crate::api::shell::{Script, Sequence, takes_script};
use crate::api::tools;

/// A longer word is cut, since no rule has one.
const LONGEST_WORD: usize = 200;

pub enum Action {
    Run {
        script: String,
        sequence: Sequence,
    },
    /// Paths are absolute if the session's folder is known.
    Edit(Vec<PathBuf>),
    Read(PathBuf),
    Fetch {
        host: String,
    },
    Use {
        tool: String,
        class: Option<ToolClass>,
    },
}

impl Action {
    /// `arguments` is called only for the classes whose rules depend on them. None if they are
    /// needed and missing.
    pub fn new(
        tool: &str,
        class: Option<ToolClass>,
        project: Option<&Path>,
        arguments: impl FnOnce() -> Option<String>,
    ) -> Option<Action> {
        let input = || Some(tools::parse(class, &arguments()?));
        let action = match class {
            Some(ToolClass::Shell) => script(input()?).map(Action::run),
            Some(ToolClass::FileEdit | ToolClass::FileWrite) => edit(&input()?, project),
            Some(ToolClass::FileRead) => {
                input()?.path.map(|path| Action::Read(resolved(&path, project)))
            }
            Some(ToolClass::WebFetch) => host(&input()?).map(|host| Action::Fetch { host }),
            _ => None,
        };
        Some(action.unwrap_or_else(|| Action::Use { tool: tool.to_owned(), class }))
    }

    fn run(script: String) -> Action {
        Action::Run { sequence: Sequence::parse(&script), script }
    }

    /// What a rule would be matched against.
    pub fn targets(&self) -> Vec<Target> {
        match self {
            Action::Run { sequence, .. } => {
                sequence.commands.iter().map(|words| command_target(words)).collect()
            }
            Action::Edit(paths) => {
                let target =
                    |path: &PathBuf| Target { kind: TargetKind::Edit, words: path_words(path) };
                paths.iter().map(target).collect()
            }
            Action::Read(path) => vec![Target { kind: TargetKind::Read, words: path_words(path) }],
            Action::Fetch { host } => {
                vec![Target { kind: TargetKind::Fetch, words: vec![host.clone()] }]
            }
            Action::Use { tool, .. } => {
                vec![Target { kind: TargetKind::Tool, words: vec![tool.clone()] }]
            }
        }
    }

    /// The same, and the commands inside wrappers and inner scripts: to refuse `sudo git push` is to
    /// refuse `git push`.
    pub fn all_targets(&self) -> Vec<Target> {
        let mut targets = self.targets();
        if let Action::Run { script, .. } = self {
            let script = Script::parse(script);
            for spelling in script.commands.iter().chain(&script.unclear_lines) {
                let words: Vec<String> = spelling.split_whitespace().map(str::to_owned).collect();
                targets.push(command_target(&words));
            }
        }
        targets
    }

    /// The whole command, or the tool and what it is used on.
    pub fn text(&self, tool: &str) -> String {
        match self {
            Action::Run { script, .. } => script.clone(),
            Action::Edit(paths) => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                format!("{tool} {}", paths.join(" "))
            }
            Action::Read(path) => format!("{tool} {}", path.display()),
            Action::Fetch { host } => format!("{tool} {host}"),
            Action::Use { .. } => tool.to_owned(),
        }
    }

    /// A few words that calls like it have in common.
    pub fn topic(&self, tool: &str) -> String {
        match self {
            Action::Run { sequence, .. } => commands::topic(&sequence.commands),
            Action::Fetch { host } => Some(format!("{tool} {host}")),
            _ => None,
        }
        .unwrap_or_else(|| tool.to_owned())
    }
}

pub fn resolved(path: &str, from: Option<&Path>) -> PathBuf {
    without_dots(&from.unwrap_or(Path::new("")).join(path))
}

pub fn path_words(path: &Path) -> Vec<String> {
    let mut words = Vec::new();
    for component in path.components() {
        if let Component::Normal(name) = component {
            words.push(name.to_string_lossy().into_owned());
        }
    }
    words
}

/// One word more than any rule has, so that a longer command never equals a rule.
fn command_target(words: &[String]) -> Target {
    let cut = |word: &String| word[..word.floor_char_boundary(LONGEST_WORD)].to_owned();
    Target {
        kind: TargetKind::Command,
        words: words.iter().take(MOST_WORDS + 1).map(cut).collect(),
    }
}

/// A command can also be a list of words, alone or as an argument.
fn script(input: ToolInput) -> Option<String> {
    let list = match input.operation {
        Operation::Shell { command, argument: None } if command.starts_with("[\"") => command,
        Operation::Shell { command, .. } => return Some(command),
        _ => match input.arguments.into_iter().find(|argument| argument.name == "command")?.value {
            ArgumentValue::Json { compact, .. } => compact,
            ArgumentValue::Text(_) => return None,
        },
    };
    let words: Vec<String> = serde_json::from_str(&list).ok()?;
    match &words[..] {
        [shell, flag, script] if takes_script(shell, flag) => Some(script.clone()),
        _ => shlex::try_join(words.iter().map(String::as_str)).ok(),
    }
}

fn edit(input: &ToolInput, project: Option<&Path>) -> Option<Action> {
    let paths: Vec<PathBuf> =
        input.changed_files.iter().map(|file| resolved(&file.path, project)).collect();
    if paths.is_empty() { None } else { Some(Action::Edit(paths)) }
}

fn host(input: &ToolInput) -> Option<String> {
    let argument = input.arguments.iter().find(|argument| argument.name == "url")?;
    let ArgumentValue::Text(url) = &argument.value else { return None };
    Some(url.parse::<hyper::Uri>().ok()?.host()?.to_lowercase())
}
