//! A viewer's own socket, where it holds the hooks that await an answer.

mod held;

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use spanwatch_ingest::formats::hooks::HookRecord;

use self::held::HeldHook;
use super::connections::{self, Incoming};
use super::hook_state::{HookState, Slot};
use super::routes::Routes;
use crate::hooks::folder::try_lock;
use crate::hooks::messages::{Arrival, Request};
use crate::hooks::socket::Endpoint;
use crate::network::Listening;
use crate::registry::registry;

/// Takes the lowest free slot, and adds `patterns` to the breakpoints.
pub fn open(
    patterns: &[String],
    listening: Listening,
    hooks: Arc<HookState>,
    routes: Routes,
) -> io::Result<()> {
    let (endpoint, lock) = lowest_free()?;
    let listener = endpoint.listen()?;
    if let Some(notice) = hooks.join(Slot { endpoint, lock }, patterns)? {
        routes.inlet.notify(notice);
    }
    std::thread::spawn(move || {
        connections::serve(&listener, |incoming| {
            // Only the keeper tells of a broken request, since it got the same.
            let Incoming::Request(request, stream) = incoming else { return };
            match request {
                Request::Status => connections::reply(&stream, &listening.status()),
                Request::Hook(arrival) => hold(arrival, stream, &hooks, &routes),
                Request::BreakpointsChanged => hooks.read_breakpoints(),
                Request::Settlement(_) | Request::Pane(_) => {}
            }
        })
    });
    Ok(())
}

fn lowest_free() -> io::Result<(Endpoint, File)> {
    let mut number = 1;
    loop {
        let lock = Endpoint::Slot(number).open_lock()?;
        if try_lock(&lock)? {
            return Ok((Endpoint::Slot(number), lock));
        }
        number += 1;
    }
}

fn hold(arrival: Arrival, stream: UnixStream, hooks: &HookState, routes: &Routes) {
    let record = match HookRecord::parse(&arrival.record, registry()) {
        Ok(record) => record,
        Err(error) => return log::warn!("{error}"),
    };
    hooks.note_prompt(&record, arrival.pane.as_ref());
    // Holding the hook would hide the dialog that the other route shares with the user.
    let has_better_route = !record.is_stopped() && routes.desk.has_route_to(record.session());
    if record.awaits_answer() && !has_better_route {
        let held = HeldHook { arrival, stream, hidden_hold: routes.hidden_hold };
        routes.serve_once("a held hook", Box::new(held));
    }
}
