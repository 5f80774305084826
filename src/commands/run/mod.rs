//! `spanwatch run`: starts a program wired to the viewer, and changes no file of the user's.

mod hooks;
mod instrument;
mod launch;
mod private_file;
mod status;
mod tmux;
mod watch;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use self::launch::WiredCommand;
use crate::cli::RunArgs;
use crate::hooks::breakpoints::Breakpoints;
use crate::hooks::socket::{Endpoint, running_viewer};
use crate::output::warn;
use crate::setup::listener::{Listener, Target};

pub fn run(args: RunArgs) -> Result<ExitCode> {
    // This comes first, so that a refusal leaves no viewer and no breakpoint behind.
    let hooks = hooks::for_run(&args)?;
    if args.watch {
        return watch::run(args, hooks);
    }
    let network = &args.view.network;
    // A mistake in these options would only flash by in a new pane.
    crate::network::Network::new(network)?;

    let had_viewer = running_viewer().is_some();
    // The recorder would take this run's data, and the new viewer would only follow it.
    ensure!(
        had_viewer || !needs_the_data(&args) || !Endpoint::Keeper.is_live(),
        "--forward and --record need what `spanwatch record` is taking.\n  Stop it first."
    );
    if !had_viewer
        && tmux::is_inside()
        && let Err(error) = tmux::open_viewer(&args)
    {
        warn(&format!("spanwatch: cannot open a viewer: {error:#}."));
    }
    // Going on would lose what was meant to be kept, or run a call that was meant to be stopped.
    ensure!(
        !needs_the_data(&args) || (!had_viewer && running_viewer().is_some()),
        "--forward and --record are for a viewer that `run` opens, and it opened none.\n  \
         Give them to `spanwatch` itself."
    );
    if !args.view.breakpoints.is_empty() {
        ensure!(
            running_viewer().is_some(),
            "--break needs a viewer.\n  Start `spanwatch` in another terminal first."
        );
        add_breakpoints(&args.view.breakpoints).context("cannot set the breakpoints")?;
    }
    let target = Target::find(network.listen.as_ref());
    if !had_viewer && !matches!(target.listener, Listener::Spanwatch(_)) {
        let start = match network.listen {
            Some(_) => format!("spanwatch --listen {}", target.addresses[0]),
            None => "spanwatch".to_owned(),
        };
        warn(&format!(
            "spanwatch: no viewer is running. Start `{start}` in another terminal to see this run."
        ));
    }

    let token = crate::network::token(network)?;
    let WiredCommand { mut command, notes } =
        WiredCommand::new(&args.command, hooks, &target, token)?;
    for note in notes {
        warn(&format!("spanwatch: {note}"));
    }
    // The program takes this process's place, so the terminal, signals and exit status are simply
    // its own.
    let error = command.exec();
    Ok(status::cannot_start(&args.command[0], &error))
}

/// They last as those that a viewer sets do, until the last viewer quits.
fn add_breakpoints(patterns: &[String]) -> io::Result<()> {
    let editing = Breakpoints::lock()?;
    let mut set = Breakpoints::published().unwrap_or_default();
    set.add(patterns);
    set.publish()?;
    drop(editing);
    Endpoint::tell_of_breakpoints(None);
    Ok(())
}

fn needs_the_data(args: &RunArgs) -> bool {
    args.view.network.forward.is_some() || args.view.record.is_some()
}
