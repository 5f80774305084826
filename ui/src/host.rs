//! What the screen needs from the program around it.

use std::net::SocketAddr;

use spanwatch_model::insight::{Archived, Shell};
use spanwatch_model::permissions::{Extent, Log};
use spanwatch_model::request::RequestReader;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{BodyStore, Key, Session, Snapshot, Time, ToolClass};

pub trait Host: Send + Sync {
    fn bodies(&self) -> &dyn BodyStore;
    fn requests(&self) -> &dyn RequestReader;
    /// Reads the arguments of a call.
    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput;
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
    /// Every conversation that could be opened, oldest first. The first call can take seconds, and
    /// tells `progress` the percentage done.
    fn archived(&self, progress: &(dyn Fn(usize) + Sync)) -> Vec<Archived>;
    /// A log for each open session, and for each other one in the history. It can take seconds.
    fn permission_logs(&self, open: &Snapshot, extent: Extent, now: Time) -> Vec<Log>;
}
