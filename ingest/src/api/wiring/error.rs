//! Why an agent cannot be wired. Each message includes its cause, since most end up in a sentence.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum WiringError {
    #[error("there is no home folder")]
    NoHome,
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    #[error("cannot parse {name}: {cause}")]
    Unparsable { name: String, cause: SyntaxError },
    #[error("cannot write {name}: {cause}")]
    Unwritable { name: String, cause: io::Error },
    #[error("{name} has a shape that spanwatch does not expect")]
    UnexpectedShape { name: String },
    #[error("{program} was not found: {cause}")]
    NotFound { program: String, cause: which::Error },
    #[error("{program} is a script, and what it passes on to {agent} cannot be known")]
    Wrapper { program: String, agent: &'static str },
    #[error("cannot start {program}: {cause}")]
    CannotStart { program: String, cause: io::Error },
    #[error("{program} cannot be given hooks")]
    NoHooks { program: String },
    /// A flag, setting or policy of the agent's stands in the way, as the sentence says.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// It gives the line and never quotes it, since the line may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{message} at line {line}")]
    Toml { message: String, line: usize },
    #[error("a syntax error at line {line}")]
    Jsonc { line: usize },
    #[error("expected an object at line 1")]
    NotAnObject,
}

impl WiringError {
    pub fn refused(why: impl Into<String>) -> WiringError {
        WiringError::Refused(why.into())
    }
}
