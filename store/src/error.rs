//! Why an argument cannot be opened.

use spanwatch_ingest::api::route::RouteError;
use spanwatch_ingest::transport::files::OpenError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file, a folder or a pipe.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// A session on a server.
    #[error(transparent)]
    Remote(RouteError),
    /// Each agent that takes URLs gives its reason for not taking this one.
    #[error("{}", reasons.join("\n  "))]
    RefusedUrl { reasons: Vec<String> },
    #[error("no agent is reached by a URL")]
    NoAgentForUrl,
    #[error("cannot read {0}: there is no such file, and no session's id starts with it")]
    NoSuchSession(String),
    #[error("{count} sessions' ids start with {id}. Give more of one:\n  {}", some.join("\n  "))]
    SeveralSessions { id: String, count: usize, some: Vec<String> },
}
