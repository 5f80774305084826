//! Opens the routes by which this viewer can answer agents.

use std::io;
use std::sync::Arc;

use anyhow::{Result, bail};
use spanwatch_ingest::api::Places;
use spanwatch_model::control::Hooks;
use spanwatch_store::Options;

use super::sources::Sources;
use crate::cli::ViewArgs;
use crate::control::{HookState, Keeper, Routes, slot};
use crate::registry::registry;

/// The routes to the agents' own servers.
pub fn open_to_servers(sources: &mut Sources, routes: &Routes) {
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
}

/// None for a viewer that takes no hooks.
pub fn open_to_hooks(
    args: &ViewArgs,
    options: &Options,
    sources: &mut Sources,
    hooks: &Arc<HookState>,
    routes: &Routes,
) -> Result<Option<Keeper>> {
    let has_breakpoints = !args.breakpoints.is_empty();
    // A viewer of saved runs would hold prompts that nobody expects there.
    if sources.ports.is_none() && !has_breakpoints {
        return Ok(None);
    }
    let keeper = match take_hooks(args, sources, hooks, routes) {
        Ok(keeper) => keeper,
        Err(cause) if has_breakpoints => bail!("breakpoints need the agents' hooks, but {cause}."),
        Err(cause) => {
            hooks.set_status(Hooks::Unavailable);
            routes.inlet.notify(format!("This viewer gets no hooks: {cause}."));
            return Ok(None);
        }
    };
    let writer = keeper.clone();
    sources.statuses.write_while(move || writer.is_ours());
    sources.follow_for_hooks(&keeper, options, &routes.inlet);

    let shares_ports = sources.ports.as_ref().is_some_and(|ports| !ports.shared.is_empty());
    if shares_ports || !keeper.is_ours() {
        warn_of_what_is_not_shared(args, options, routes);
    }
    Ok(Some(keeper))
}

fn take_hooks(
    args: &ViewArgs,
    sources: &Sources,
    hooks: &Arc<HookState>,
    routes: &Routes,
) -> io::Result<Keeper> {
    let light = hooks.clone();
    let on_hook = move || light.set_status(Hooks::Heard);
    let keeper = Keeper::start(routes.inlet.clone(), sources.listening(), on_hook)?;
    slot::open(&args.breakpoints, sources.listening(), hooks.clone(), routes.clone())?;
    Ok(keeper)
}

fn warn_of_what_is_not_shared(args: &ViewArgs, options: &Options, routes: &Routes) {
    let loss = if options.journal.is_none() {
        "with keep_days = 0 this viewer does not see them"
    } else if args.record.is_some() {
        "--record does not save them"
    } else {
        return;
    };
    routes
        .inlet
        .notify(format!("Until it ends, another spanwatch takes hooks or OTLP, and {loss}."));
}
