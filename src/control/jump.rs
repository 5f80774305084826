//! Goes to the tmux pane in which an agent runs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::hooks::pane::Pane;

/// A pane that runs one of these runs no agent.
const SHELLS: [&str; 7] = ["sh", "bash", "zsh", "fish", "dash", "nu", "spanwatch"];

/// Goes to the pane that a hook ran in, or else to the one that the agent's status names, or else to
/// the one pane in which a program runs in the session's folder.
pub fn to(known: Option<Pane>, named: Option<&str>, cwd: Option<&str>) -> Result<()> {
    let own = Pane::of_this_process().context("this viewer is not inside tmux")?;
    let id = match known {
        Some(pane) if pane.server != own.server => bail!("the agent is in another tmux server"),
        Some(pane) => pane.id,
        None => match find_named(named)? {
            Some(id) => id,
            None => find(&own, cwd.context("the agent has not said where it runs")?)?,
        },
    };
    let is_id = id.strip_prefix('%').is_some_and(|number| number.parse::<u32>().is_ok());
    ensure!(is_id, "the agent named no tmux pane");
    tmux(&["select-window", "-t", &id, ";", "select-pane", "-t", &id])?;
    // This matters only for a pane in another tmux session, and fails when no client is attached.
    tmux(&["switch-client", "-t", &id]).ok();
    Ok(())
}

/// A status does not say which server it means, so all of its name has to fit a pane of ours.
fn find_named(named: Option<&str>) -> Result<Option<String>> {
    let Some(named) = named else { return Ok(None) };
    let panes = tmux(&["list-panes", "-a", "-F", "#{session_name}:#{window_id}.#{pane_id}"])?;
    let found = panes.lines().find(|pane| *pane == named);
    Ok(found.and_then(|pane| pane.rsplit('.').next()).map(str::to_owned))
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
