//! `spanwatch hook`: hands one payload to the keeper and, if the agent awaits an answer, prints
//! that of a viewer.
//!
//! It always exits with 0, and prints nothing when there is neither a viewer nor a breakpoint. It
//! does not trust the viewer to stay alive: whenever it gives up, it prints what hands the prompt
//! or the stopped call to the agent's own dialog.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use spanwatch_ingest::api::process::Identity;
use spanwatch_ingest::api::shell;
use spanwatch_ingest::api::{Places, now};
use spanwatch_ingest::formats::hooks::{Envelope, HookRecord};
use spanwatch_model::control::Answer;

use super::asking::{Asking, SILENCE};
use super::breakpoints::{self, Breakpoints};
use super::messages::{Answered, Arrival, Request};
use super::pane::Pane;
use super::socket::{self, Endpoint};
use crate::registry::registry;

/// How long the next keeper is waited for, when one has just ended.
const TAKEOVER: Duration = Duration::from_millis(100);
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
    let published = Breakpoints::published();
    if published.is_none() && !Endpoint::Keeper.is_live() && viewer() == Viewer::Gone {
        log::debug!("there is no viewer and no breakpoint");
        return Ok(String::new());
    }
    let started = now();
    let id = format!("{}-{}", started.millis(), std::process::id());
    let mut envelope = Envelope { at: started, id, agent, breakpoint: None };
    let mut line = envelope.wrap(payload);
    if let Some(set) = published {
        let record = HookRecord::parse(&line, registry())?;
        if let Some(refusal) = record.refusal() {
            return Ok(refusal);
        }
        envelope.breakpoint = stopping_breakpoint(set, &record, viewer());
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
        parent: Some(Identity::of_parent()),
        is_scripted: record.protocol.is_scripted(&Places::of_this_process()),
    });
    if !record.awaits_answer() {
        tell_keeper(&request).context("cannot reach the keeper")?;
        return Ok(String::new());
    }
    Ok(ask(request, &record))
}

fn viewer() -> Viewer {
    if Endpoint::live_slots().is_empty() { Viewer::Gone } else { Viewer::Alive }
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

/// Returns what to print.
fn ask(request: Request, record: &HookRecord<'_>) -> String {
    let deadline = if record.is_stopped() { Some(Instant::now() + LONGEST_STOP) } else { None };
    let request = Arc::new(request);
    // The viewers are asked first, so that waiting for a suspended keeper adds nothing to that.
    let mut asking = Asking::start(request.clone());
    let kept = connect_to_keeper().and_then(|stream| {
        stream.set_write_timeout(Some(SILENCE))?;
        socket::send(&stream, &*request)
    });
    if let Err(error) = kept {
        log::debug!("the keeper did not take the prompt: {}", error.kind());
    }

    let Answered { output, settlement } = asking.first_answer(deadline).unwrap_or_else(|| {
        log::debug!("no viewer gave an answer, so the hook hands back");
        Answered::new(record, &Answer::HandBack)
    });
    if let Err(error) = tell_keeper(&Request::Settlement(settlement)) {
        log::debug!("the keeper did not take the outcome: {}", error.kind());
    }
    asking.close();
    output
}

pub fn tell_keeper(request: &Request) -> io::Result<()> {
    socket::send(&connect_to_keeper()?, request)
}

/// Between two keepers there is a moment in which nobody listens.
fn connect_to_keeper() -> io::Result<UnixStream> {
    let started = Instant::now();
    loop {
        let error = match Endpoint::Keeper.connect() {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        let is_vacant = matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound);
        let has_successor = || Endpoint::Keeper.is_live() || viewer() == Viewer::Alive;
        if !is_vacant || started.elapsed() >= TAKEOVER || !has_successor() {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
