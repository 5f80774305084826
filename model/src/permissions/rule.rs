//! What calls act on, and the rules that allow that.

/// What a call acts on, the same for every agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub kind: TargetKind,
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetKind {
    /// The words are its program and arguments.
    Command,
    /// The words are the parts of an absolute path, as for `Read`.
    Edit,
    Read,
    /// The one word is the host.
    Fetch,
    /// The one word is its name.
    Tool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// In its agent's own syntax.
    pub text: String,
    pub target: Target,
    pub reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Exact,
    /// Whatever starts with the target's words.
    Prefix,
}

/// Why no rule is proposed. Of several reasons, the first here is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoRule {
    Denied,
    Deletes,
    /// As `sudo` does.
    RaisesRights,
    /// An interpreter, a shell, or a program that runs what it is given.
    RunsAnything,
    /// A rule would have to spell out one whole command, and this one is too intricate.
    TooParticular,
    /// Settings, keys and other hidden files.
    Protected,
    /// The agent asks about these whatever the rules say.
    ShellSyntax,
    Variables,
    Redirect,
    OutsideProject,
    /// The agent has no rule for such a call.
    NoSuchRule,
    /// The call's input is missing.
    NotRecorded,
    /// Its rule syntax is not known.
    UnknownAgent,
}

impl Rule {
    pub fn covers(&self, target: &Target) -> bool {
        match self.reach {
            Reach::Exact => *target == self.target,
            Reach::Prefix => {
                target.kind == self.target.kind && target.words.starts_with(&self.target.words)
            }
        }
    }
}

impl NoRule {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            NoRule::Denied => "denied",
            NoRule::Deletes => "deletes",
            NoRule::RaisesRights => "raises_rights",
            NoRule::RunsAnything => "runs_anything",
            NoRule::TooParticular => "too_particular",
            NoRule::Protected => "protected",
            NoRule::ShellSyntax => "shell_syntax",
            NoRule::Variables => "variables",
            NoRule::Redirect => "redirect",
            NoRule::OutsideProject => "outside_project",
            NoRule::NoSuchRule => "no_such_rule",
            NoRule::NotRecorded => "not_recorded",
            NoRule::UnknownAgent => "unknown_agent",
        }
    }
}
