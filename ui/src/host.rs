//! What the screen needs from the program around it.

use std::net::SocketAddr;

use spanwatch_model::insight::{Archived, Shell};
use spanwatch_model::permissions::{Extent, Log};
use spanwatch_model::request::RequestReader;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{BodyStore, Key, Session, Snapshot, Time, ToolClass};
use spanwatch_report::search::{Hit, Query};

use crate::tabs::Numbers;

pub trait Host: Send + Sync {
    fn bodies(&self) -> &dyn BodyStore;
    fn requests(&self) -> &dyn RequestReader;
    /// Reads the arguments of a call.
    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput {
        self.input_parser()(class, arguments)
    }
    fn input_parser(&self) -> fn(Option<ToolClass>, &str) -> ToolInput;
    /// The end of what a command has printed so far, if its agent keeps that. It reads a file.
    fn running_output(&self, _session: &Session, _shell: &Shell) -> Option<String> {
        None
    }
    /// The variables that make agents, and any OpenTelemetry SDK, export to an address.
    fn variables(&self, address: SocketAddr) -> Vec<(String, String)>;
    /// Runs work off the drawing thread.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>);
    /// Says which session is on screen. Others may be evicted, and this one is made whole.
    fn showing(&self, _session: Key) {}
    /// Asks for a new frame, from any thread.
    fn wake(&self);
    /// The history as it is now. The first call can take seconds, and tells `progress` the
    /// percentage done.
    fn archive(&self, progress: &(dyn Fn(usize) + Sync)) -> Box<dyn Archive>;
    /// What to type in a shell to go on with a session in its agent.
    fn resume_command(&self, agent: &str, id: &str, cwd: Option<&str>) -> Option<String>;
    /// What [`Host::keep_numbers`] was last given, in an earlier run.
    fn kept_numbers(&self) -> Numbers {
        Numbers::default()
    }
    fn keep_numbers(&self, _numbers: Numbers) {}
    /// A log for each open session, and for each other one in the history. It can take seconds.
    fn permission_logs(&self, open: &Snapshot, extent: Extent, now: Time) -> Vec<Log>;
}

/// Every conversation that could be opened. Its methods read files, and so are for jobs.
pub trait Archive: Send + Sync {
    /// Oldest first.
    fn sessions(&self) -> &[Archived];
    /// The repository that a working folder belongs to, or else the folder itself.
    fn project_of(&self, cwd: &str) -> String;
    /// The hits of those sessions that may have any, by one of each session's keys.
    fn search(&self, sessions: Vec<&Archived>, query: &Query) -> Vec<(Key, Vec<Hit>)>;
    /// Gives `work` a session's tree.
    fn visit(&self, session: &Archived, work: &(dyn Fn(&Session, &dyn BodyStore) + Sync));
}
