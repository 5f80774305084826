//! `spanwatch hook`: hands one payload to the viewer, and prints the answer if the agent awaits
//! one.
//!
//! It always exits with 0, and prints nothing when there is neither a viewer nor a breakpoint. It
//! does not trust the viewer to stay alive: whenever it gives up, it prints what hands the prompt
//! or the stopped call to the agent's own dialog.

use std::io::{self, BufReader, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use spanwatch_ingest::api::shell;
use spanwatch_ingest::api::{Places, now};
use spanwatch_ingest::formats::hooks::{Envelope, HookRecord};
use spanwatch_model::Time;
use spanwatch_model::control::Answer;

use super::breakpoints::{self, Breakpoints};
use super::pane::Pane;
use super::socket::{self, Arrival, Reply, Request};
use crate::registry::registry;

/// A viewer that holds a hook says so several times a second.
const SILENCE: Duration = Duration::from_secs(2);
/// After 600 s, unless told otherwise, an agent kills its hook and runs the call.
pub const LONGEST_STOP: Duration = Duration::from_secs(570);

#[derive(Clone, Copy, PartialEq)]
enum Viewer {
    /// It may be suspended.
    Alive,
    Gone,
}

/// An agent that is not named is recognised by its payload. An error is only logged, since the
/// agent would show anything on stderr.
pub fn run(agent: Option<&str>) {
    if let Err(error) = relay(agent) {
        log::warn!("{error:#}");
    }
}

fn relay(agent: Option<&str>) -> Result<()> {
    let mut payload = Vec::new();
    io::stdin().read_to_end(&mut payload).context("cannot read the payload")?;
    let output = exchange(&String::from_utf8_lossy(&payload), agent)?;
    let mut stdout = io::stdout();
    stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush()).context("cannot reply")
}

/// Returns what to print.
fn exchange(payload: &str, agent: Option<&str>) -> Result<String> {
    let viewer = if socket::is_claimed() { Viewer::Alive } else { Viewer::Gone };
    let published = Breakpoints::published();
    if viewer == Viewer::Gone && published.is_none() {
        log::debug!("there is no viewer and no breakpoint");
        return Ok(String::new());
    }
    let started = now();
    let id = format!("{}-{}", started.millis(), std::process::id());
    let mut envelope = Envelope { at: started, id, agent, breakpoint: None };
    let mut line = envelope.wrap(payload);
    if let Some(set) = published {
        envelope.breakpoint =
            stopping_breakpoint(set, &HookRecord::parse(&line, registry())?, viewer);
        if envelope.breakpoint.is_some() {
            line = envelope.wrap(payload);
        }
    }

    let record = HookRecord::parse(&line, registry())?;
    if !record.would_ask(shell::commands_in) {
        return Ok(String::new());
    }
    let request = Request::Hook(Arrival {
        record: line.clone(),
        pane: Pane::of_this_process(),
        is_scripted: record.protocol.is_scripted(&Places::of_this_process()),
    });
    if !record.awaits_answer() {
        let stream = socket::connect().context("cannot reach the viewer")?;
        socket::send(&stream, &request).context("cannot send to the viewer")?;
        return Ok(String::new());
    }
    Ok(ask(&request, &record, started).unwrap_or_else(|error| {
        log::debug!("the viewer gave no answer, so the hook hands back: {}", error.kind());
        record.reply(&Answer::HandBack)
    }))
}

/// Also notes that the breakpoints cover this session, while there is a viewer.
fn stopping_breakpoint(
    mut set: Breakpoints,
    record: &HookRecord<'_>,
    viewer: Viewer,
) -> Option<String> {
    let session = &record.hook.session;
    if viewer == Viewer::Gone && !breakpoints::is_covered(session) {
        set.patterns.clear();
    }
    // A viewer that is suspended now may die without ever hearing of this session.
    if viewer == Viewer::Alive
        && !set.patterns.is_empty()
        && let Err(error) = breakpoints::cover(session)
    {
        log::warn!("cannot note that breakpoints cover a session: {error}");
    }
    set.stopping(&record.next_call()?).map(str::to_owned)
}

/// Returns what the viewer wants printed.
fn ask(request: &Request, record: &HookRecord<'_>, started: Time) -> io::Result<String> {
    let stream = socket::connect()?;
    stream.set_write_timeout(Some(SILENCE))?;
    stream.set_read_timeout(Some(SILENCE))?;
    socket::send(&stream, request)?;
    let mut reader = BufReader::new(stream);
    loop {
        if let Reply::Print(output) = socket::receive(&mut reader)? {
            return Ok(output);
        }
        if record.is_stopped() && now().since(started) >= LONGEST_STOP {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}
