//! `spanwatch run`: starts a program wired to the viewer, and changes no file of the user's.

mod hooks;
mod launch;
mod settings_flag;
mod watch;

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::hooks::Hooks;
use self::launch::Launch;
use crate::cli::RunArgs;
use crate::hooks::socket::running_viewer;
use crate::output::warn;
use crate::setup::listener::{Listener, Target};

const VIEWER_START: Duration = Duration::from_secs(10);
/// A new pane gets the tmux server's environment, and these decide where a viewer looks.
const PLACES: [&str; 4] = ["HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"];

pub fn run(args: RunArgs) -> Result<ExitCode> {
    // This comes first, so that a refusal leaves no viewer and no breakpoint behind.
    let hooks = Hooks::for_run(&args)?;
    if args.watch {
        return watch::run(args, hooks);
    }
    let network = &args.view.network;
    // A mistake in these options would only flash by in a new pane.
    crate::network::Network::new(network)?;
    let has_viewer = running_viewer().is_some();
    let needs_new_viewer = network.forward.is_some()
        || args.view.record.is_some()
        || !args.view.breakpoints.is_empty();
    let is_in_tmux = std::env::var_os("TMUX").is_some() && io::stderr().is_terminal();
    if !has_viewer && is_in_tmux {
        open_in_split(&args)
            .unwrap_or_else(|error| warn(&format!("spanwatch: cannot open a viewer: {error:#}.")));
    }
    // Going on would run a call that was meant to be stopped, or lose what was meant to be kept.
    ensure!(
        !needs_new_viewer || (!has_viewer && running_viewer().is_some()),
        "--break, --forward and --record are for a viewer that `run` opens, and it opened none.\n  \
         Give them to `spanwatch` itself."
    );
    let target = Target::find(network.listen.as_ref());
    if !has_viewer && !matches!(target.listener, Listener::Spanwatch(_)) {
        let listen = network
            .listen
            .as_ref()
            .map(|_| format!(" --listen {}", target.addresses[0]))
            .unwrap_or_default();
        warn(&format!(
            "spanwatch: no viewer is running. Start `spanwatch{listen}` in another terminal to see this run."
        ));
    }
    let Launch { mut command, notes } =
        Launch::new(&args.command, hooks, &target, crate::network::token(network)?)?;
    notes.iter().for_each(|note| warn(&format!("spanwatch: {note}")));
    // The program takes this process's place, so the terminal, signals and exit status are simply
    // its own.
    Ok(cannot_start(&args.command[0], &command.exec()))
}

/// The statuses are a shell's.
fn cannot_start(program: &OsStr, error: &io::Error) -> ExitCode {
    warn(&format!("error: cannot start {}: {error}", program.display()));
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// Returns once the viewer is up, so that it misses nothing.
fn open_in_split(args: &RunArgs) -> Result<()> {
    let mut tmux = Command::new("tmux");
    tmux.args(["split-window", "-d", "-h"]);
    if let Some(pane) = std::env::var_os("TMUX_PANE") {
        tmux.arg("-t").arg(pane);
    }
    tmux.arg("env").args(PLACES.map(|name| format!("-u{name}")));
    let assignment =
        |name: &str| Some([name.into(), std::env::var_os(name)?].join(OsStr::new("=")));
    tmux.args(PLACES.into_iter().filter_map(assignment));
    // What stands between `run` and the command are the viewer's own options.
    let words: Vec<OsString> = std::env::args_os().collect();
    let options = words[2..words.len() - args.command.len()].iter().filter(|word| *word != "--");
    let done = tmux.arg(std::env::current_exe()?).args(options).stdin(Stdio::null()).output()?;
    ensure!(done.status.success(), "tmux: {}", String::from_utf8_lossy(&done.stderr).trim());
    let started = Instant::now();
    while running_viewer().is_none() {
        ensure!(started.elapsed() < VIEWER_START, "it did not come up. Run `spanwatch` to see why");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
