//! The tmux pane that a process runs in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pane {
    /// The socket of its tmux server.
    pub server: String,
    pub id: String,
}

impl Pane {
    pub fn of_this_process() -> Option<Pane> {
        // `TMUX` is `SOCKET,PID,SESSION`, and the socket's path can have commas too.
        let server = std::env::var("TMUX").ok()?.rsplitn(3, ',').last()?.to_owned();
        Some(Pane { server, id: std::env::var("TMUX_PANE").ok()? })
    }
}
