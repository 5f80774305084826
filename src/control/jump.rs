//! Goes to the tmux pane in which an agent runs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::hooks::pane::Pane;

/// A pane that runs one of these runs no agent.
const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "fish", "dash", "nu", "spanwatch"];

/// Goes to `known`, or else to the one pane in which a program runs in the session's folder.
pub fn to(known: Option<Pane>, cwd: Option<&str>) -> Result<()> {
    let own = Pane::of_this_process().context("this viewer is not inside tmux")?;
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
    let mut fitting = Vec::new();
    for line in panes.lines() {
        let fields: Vec<&str> = line.splitn(3, ':').collect();
        if let [id, command, path] = fields[..]
            && id != own.id
            && path == cwd
            && !SHELLS.contains(&command)
        {
            fitting.push(id.to_owned());
        }
    }
    match &fitting[..] {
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
