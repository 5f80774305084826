//! What the screen needs from the program around it.

use std::net::SocketAddr;
use std::ops::ControlFlow;

use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{Archived, BodyStore, Key, ToolClass};

pub trait Host: Send + Sync {
    fn bodies(&self) -> &dyn BodyStore;
    /// Reads the arguments of a call.
    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput;
    /// The variables that make agents, and any OpenTelemetry SDK, export to an address.
    fn variables(&self, address: SocketAddr) -> Vec<(String, String)>;
    /// Runs work off the drawing thread.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>);
    /// Says which session is on screen. Others may be shrunk to their totals, and this one is
    /// brought back if it was.
    fn showing(&self, _session: Key) {}
    /// Asks for a new frame, from any thread.
    fn wake(&self);
    /// Calls `found` for each session in the agents' folders, newest first, until it breaks.
    fn archived(&self, found: &mut dyn FnMut(Archived) -> ControlFlow<()>);
}
