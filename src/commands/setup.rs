//! `spanwatch setup`: wiring that lasts, in the agent's own settings files.

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;

use anyhow::{Result, bail};
use spanwatch_report::text;

use crate::cli::SetupArgs;
use crate::output;
use crate::output::warn;
use crate::setup::change::Change;
use crate::setup::file::SettingsFile;
use crate::setup::listener::Target;
use crate::setup::receipt::Receipt;
use crate::setup::settings::Settings;
use crate::setup::{Agent, claude, codex, shown};

pub fn run(args: &SetupArgs) -> Result<()> {
    let file = SettingsFile::read(&args.agent.user_file()?)?;
    if args.undo { undo(args, file) } else { wire(args, file) }
}

/// Never a content switch: whoever listens on the port in future would get the content.
fn wire(args: &SetupArgs, file: SettingsFile) -> Result<()> {
    let agent = args.agent;
    let name = shown(&file.path);
    let settings = agent.settings();
    let receipt = Receipt::of(agent, &file);
    let address = address(args, &settings, &receipt);
    let plan = match agent {
        Agent::Claude => claude::lasting::wire(file, receipt, settings, address)?,
        Agent::Codex => codex::lasting::wire(file, receipt, &settings, address)?,
    };
    for note in &plan.notes {
        warn(note);
    }
    if show(&plan.changes)? == 0 {
        warn(&format!("Nothing to add to {name}."));
    } else if is_confirmed(args)? {
        make(&plan.changes)?;
        warn(&format!("Done. `spanwatch setup {} --undo` takes it out again.", agent.program()));
        if let Some(next_step) = plan.next_step {
            warn(next_step);
        }
    }
    Ok(())
}

/// Where to send OTLP. If there is no such place, the user is told why.
fn address(args: &SetupArgs, settings: &Settings, receipt: &Receipt) -> Option<SocketAddr> {
    let target = Target::find(args.listen.as_ref());
    let address =
        match target.claim(args.agent.name(), &args.agent.exports(settings), receipt.address) {
            Ok(address) => address,
            Err(why) => {
                warn(&why);
                return None;
            }
        };
    if target.needs_token() {
        let variables = args.agent.header_variables(settings).join(" and ");
        warn(&format!(
            "The viewer needs a token, which is never written to a file. Export it in {variables}."
        ));
    }
    Some(address)
}

fn undo(args: &SetupArgs, file: SettingsFile) -> Result<()> {
    let name = shown(&file.path);
    let changes = match args.agent {
        Agent::Claude => vec![Change::undo(Agent::Claude, file)?],
        Agent::Codex => codex::lasting::undo(file)?,
    };
    if show(&changes)? == 0 {
        warn(&format!("Nothing that `spanwatch setup` added is in {name}."));
    } else if is_confirmed(args)? {
        make(&changes)?;
        warn("Done.");
    }
    Ok(())
}

/// Returns the number of files that would change.
fn show(changes: &[Change]) -> Result<usize> {
    for sentence in changes.iter().flat_map(|change| &change.kept) {
        warn(sentence);
    }
    let mut out = output::stdout();
    let mut files = 0;
    for change in changes.iter().filter(|change| !change.is_empty()) {
        files += 1;
        writeln!(out, "{}", text::line(&format!("In {}:", shown(&change.file.path))))?;
        for line in &change.removed {
            writeln!(out, "- {}", text::line(line))?;
        }
        for line in &change.added {
            writeln!(out, "+ {}", text::line(line))?;
        }
    }
    out.flush()?;
    Ok(files)
}

fn make(changes: &[Change]) -> Result<()> {
    for change in changes.iter().filter(|change| !change.is_empty()) {
        change.make()?;
    }
    Ok(())
}

fn is_confirmed(args: &SetupArgs) -> Result<bool> {
    if args.print || args.yes {
        return Ok(args.yes);
    }
    if !std::io::stdin().is_terminal() {
        bail!("nothing was changed, since there is no terminal to ask on. Give --yes to go ahead.");
    }
    eprint!("Make this change? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if !is_yes {
        warn("Nothing was changed.");
    }
    Ok(is_yes)
}
