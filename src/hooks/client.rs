//! `spanwatch hook`: hands one payload to the viewer, and prints the answer if the agent awaits
//! one.
//!
//! It always exits with 0, and prints nothing when there is neither a viewer nor a breakpoint. It
//! does not trust the viewer to stay alive: whenever it gives up, it prints what hands the prompt
//! or the stopped call to the agent's own dialog.

use std::io::{self, BufReader, Read, Write};
use std::time::Duration;

use serde_json::json;
use spanwatch_ingest::api::now;
use spanwatch_ingest::formats::hooks::Hook;
use spanwatch_model::Time;
use spanwatch_model::control::Answer;

use super::breakpoints::Breakpoints;
use super::socket::{Arrival, Reply, Request};
use super::{breakpoints, socket};
use crate::control::jump::Pane;
use crate::registry::registry;

/// A viewer that holds a hook says so several times a second.
const SILENCE: Duration = Duration::from_secs(2);
/// After 600 s, unless told otherwise, an agent kills its hook and runs the call.
pub const LONGEST_STOP: Duration = Duration::from_secs(570);

pub fn run() {
    let mut payload = Vec::new();
    if io::stdin().read_to_end(&mut payload).is_ok() {
        let output = exchange(&String::from_utf8_lossy(&payload)).unwrap_or_default();
        io::stdout().write_all(output.as_bytes()).and_then(|()| io::stdout().flush()).ok();
    }
}

fn exchange(payload: &str) -> Option<String> {
    let has_viewer = socket::is_claimed();
    let published = Breakpoints::published();
    if !has_viewer && published.is_none() {
        return None;
    }
    let started = now();
    let id = format!("{}-{}", started.millis(), std::process::id());
    let mut record = Hook::record(payload, started, json!({"id": id}));

    if let Some(mut set) = published {
        let hook = Hook::parse(&record, registry().tools())?;
        if !has_viewer && !breakpoints::is_covered(&hook.session_id()) {
            set.patterns.clear();
        }
        if has_viewer && !set.patterns.is_empty() {
            // A viewer that is suspended now may die without ever hearing of this session.
            breakpoints::cover(&hook.session_id()).ok();
        }
        if let Some(breakpoint) = hook.next_call().and_then(|call| set.stopping(&call)) {
            record = Hook::record(payload, started, json!({"id": id, "stopped": breakpoint}));
        }
    }

    let hook = Hook::parse(&record, registry().tools())?;
    let is_scripted =
        std::env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry.starts_with("sdk"));
    let request = Request::Hook(Arrival { record: record.clone(), pane: Pane::own(), is_scripted });
    if hook.awaits_answer() {
        return Some(
            ask(&request, &hook, started).unwrap_or_else(|_| hook.reply(&Answer::HandBack)),
        );
    }
    socket::send(&socket::connect().ok()?, &request).ok();
    None
}

/// Returns what the viewer wants printed.
fn ask(request: &Request, hook: &Hook<'_>, started: Time) -> io::Result<String> {
    let stream = socket::connect()?;
    stream.set_write_timeout(Some(SILENCE))?;
    stream.set_read_timeout(Some(SILENCE))?;
    socket::send(&stream, request)?;
    let mut reader = BufReader::new(stream);
    loop {
        if let Reply::Print(output) = socket::receive(&mut reader)? {
            return Ok(output);
        }
        if hook.is_stopped() && now().since(started) >= LONGEST_STOP {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}
