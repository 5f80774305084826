//! Opens a viewer beside the command, when `run` is started inside tmux.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cli::RunArgs;
use crate::hooks::socket::running_viewer;
use crate::network::{FORWARD_HEADERS, TOKEN};
use crate::registry::registry;
use crate::setup::agents::WiredAgent;

const VIEWER_START: Duration = Duration::from_secs(10);

pub fn is_inside() -> bool {
    std::env::var_os("TMUX").is_some() && io::stderr().is_terminal()
}

/// Returns once the viewer is up, so that it misses nothing.
pub fn open_viewer(args: &RunArgs) -> Result<()> {
    // A secret could reach the pane only on a command line, where other users can read it.
    let network = &args.view.network;
    for (name, is_needed) in
        [(TOKEN, network.token_file.is_none()), (FORWARD_HEADERS, network.forward.is_some())]
    {
        ensure!(
            !is_needed || std::env::var_os(name).is_none(),
            "a new pane would not get {name}, so start `spanwatch` yourself"
        );
    }
    let mut tmux = Command::new("tmux");
    tmux.args(["split-window", "-d", "-h"]);
    if let Some(pane) = std::env::var_os("TMUX_PANE") {
        tmux.arg("-t").arg(pane);
    }
    tmux.arg("env").args(env_arguments());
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

/// A new pane gets the tmux server's environment. With these arguments, `env` makes the variables
/// that decide where a viewer looks the same as they are here.
fn env_arguments() -> Vec<OsString> {
    let mut names = vec!["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];
    names.extend(WiredAgent::all().map(|agent| agent.wiring.installation().folder_variable));
    names.extend(registry().agents.iter().flat_map(|agent| agent.home_variables()));

    let mut arguments: Vec<OsString> =
        names.iter().map(|name| format!("-u{name}").into()).collect();
    for name in names {
        if let Some(value) = std::env::var_os(name) {
            let mut assignment = OsString::from(format!("{name}="));
            assignment.push(value);
            arguments.push(assignment);
        }
    }
    arguments
}
