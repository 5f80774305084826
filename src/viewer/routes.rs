//! Opens the routes by which this viewer can answer agents.

use std::sync::Arc;

use anyhow::{Result, bail};
use spanwatch_ingest::api::Places;

use super::sources::Sources;
use crate::control::{HookState, Routes, hook_server};
use crate::hooks::socket::Status;
use crate::registry::registry;

pub fn open(sources: &mut Sources, hooks: &Arc<HookState>, routes: &Routes) -> Result<()> {
    listen_for_hooks(sources, hooks, routes)?;
    if sources.follows_homes {
        let places = Places::of_this_process();
        for agent in registry().agents {
            if let Some(connector) = agent.route()
                && let Some(route) = connector.local(&places, &routes.inlet)
            {
                routes.serve_repeatedly(agent.title(), route);
            }
        }
    }
    for route in sources.attached.drain(..) {
        routes.serve_once("an attached session", route);
    }
    Ok(())
}

fn listen_for_hooks(sources: &Sources, hooks: &Arc<HookState>, routes: &Routes) -> Result<()> {
    let has_breakpoints = !hooks.patterns().is_empty();
    // A viewer of saved runs takes no hooks, so that they stay with the one that watches.
    if sources.receiver.is_none() && !has_breakpoints {
        return Ok(());
    }
    let status = Status { pid: std::process::id(), otlp: sources.listening().to_vec() };
    let Err(cause) = hook_server::start(status, hooks.clone(), routes.clone()) else {
        return Ok(());
    };
    if has_breakpoints {
        bail!("breakpoints need the agents' hooks, but {cause}.");
    }
    if sources.listening().is_empty() {
        // A port that is taken has the same cause, and its notice says what to do.
        log::debug!("this viewer gets no hooks: {cause}");
    } else {
        routes.inlet.notify(format!("This viewer gets no hooks: {cause}."));
    }
    Ok(())
}
