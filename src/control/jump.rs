//! Goes to the tmux pane in which an agent runs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "fish", "dash", "nu", "spanwatch"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pane {
    /// The socket of its tmux server.
    server: String,
    id: String,
}

impl Pane {
    /// The pane that this process runs in.
    pub fn own() -> Option<Pane> {
        let server = std::env::var("TMUX").ok()?.rsplitn(3, ',').last()?.to_owned();
        Some(Pane { server, id: std::env::var("TMUX_PANE").ok()? })
    }
}

/// Goes to `known`, or else to the one pane in which a program runs in the session's folder.
pub fn to(known: Option<Pane>, cwd: Option<&str>) -> Result<()> {
    let own = Pane::own().context("this viewer is not inside tmux")?;
    let id = match known {
        Some(pane) if pane.server != own.server => bail!("the agent is in another tmux server"),
        Some(pane) => pane.id,
        None => find(&own, cwd.context("the agent has not said where it runs")?)?,
    };
    let is_id = id.strip_prefix('%').is_some_and(|number| number.parse::<u32>().is_ok());
    ensure!(is_id, "the agent named no tmux pane");
    tmux(&["select-window", "-t", &id, ";", "select-pane", "-t", &id])?;
    // This matters only for a pane in another tmux session, and fails when no client is attached.
    tmux(&["switch-client", "-t", &id]).ok();
    Ok(())
}

fn find(own: &Pane, cwd: &str) -> Result<String> {
    let panes = tmux(&[
        "list-panes",
        "-a",
        "-F",
        "#{pane_id}:#{pane_current_command}:#{pane_current_path}",
    ])?;
    let fitting = |line: &str| {
        let (id, rest) = line.split_once(':')?;
        let (command, path) = rest.split_once(':')?;
        (id != own.id && path == cwd && !SHELLS.contains(&command)).then(|| id.to_owned())
    };
    match &panes.lines().filter_map(fitting).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => bail!("no tmux pane runs a program in its folder"),
        several => bail!("{} tmux panes run a program in its folder", several.len()),
    }
}

fn tmux(arguments: &[&str]) -> Result<String> {
    let output = Command::new("tmux")
        .args(arguments)
        .stdin(Stdio::null())
        .output()
        .context("cannot run tmux")?;
    ensure!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
