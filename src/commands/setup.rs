//! `spanwatch setup`: wiring that lasts, in the agent's own settings file.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use spanwatch_ui::text;

use crate::cli::SetupArgs;
use crate::hooks::wiring;
use crate::output::{self, warn};
use crate::setup::edit::{self, Addition};
use crate::setup::file::SettingsFile;
use crate::setup::listener::Target;
use crate::setup::receipt::Receipt;
use crate::setup::settings::Settings;
use crate::setup::{Agent, claude, codex, shown};

pub fn run(args: &SetupArgs) -> Result<()> {
    let file = SettingsFile::read(&args.agent.user_file()?)?;
    let receipt = Receipt::load(&file.path)?;
    if args.undo { undo(args, &file, &receipt) } else { wire(args, &file, receipt) }
}

fn wire(args: &SetupArgs, file: &SettingsFile, mut receipt: Receipt) -> Result<()> {
    let (agent, earlier) = (args.agent, receipt.clone());
    let settings = agent.settings();
    let mut wanted = telemetry(args, &settings, &mut receipt);
    wanted.extend(match agent {
        Agent::Claude => claude::hooks(&wiring::command()?),
        Agent::Codex => codex::hooks(&wiring::command()?)?,
    });

    let mut text = file.text.clone().unwrap_or_default();
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    for addition in wanted.iter().filter(|addition| !addition.is_in(&file.value)) {
        // An earlier run may have named another port, or a spanwatch that has moved since.
        let outdated = earlier.additions.iter().find(|old| old.name() == addition.name() && old.is_in(&file.value));
        match outdated {
            Some(old) if old.is_element => text = edit::remove(file.format, &text, old)?,
            Some(_) => {}
            None if addition.is_element && settings.has_hook(&addition.key) => continue,
            None if !addition.is_element && addition.current(&file.value).is_some() => {
                warn(&format!("Keeping your own {}. `spanwatch doctor` says if it is in the way.", addition.name()));
                continue;
            }
            None => {}
        }
        text = receipt.add(file.format, &text, addition)?;
        added.push(addition);
        removed.extend(outdated);
    }
    if added.is_empty() {
        warn(&format!("Nothing to add to {}.", shown(&file.path)));
        return Ok(());
    }
    show(file, &removed, &added)?;
    if agent == Agent::Codex && added.iter().any(|addition| !addition.is_element) {
        warn("Codex's log events always hold each call's arguments and output. Prompts and replies stay off.");
    }
    if !is_confirmed(args)? {
        return Ok(());
    }
    receipt.made_file |= file.text.is_none();
    // The receipt goes first, so that nothing is ever added that cannot be undone.
    receipt.save(&file.path)?;
    file.replace(Some(&text)).inspect_err(|_| drop(earlier.save(&file.path)))?;
    warn(&format!("Done. `spanwatch setup {} --undo` takes it out again.", agent.program()));
    if agent == Agent::Codex {
        warn("Codex asks you to review the hooks when it next starts. Until then, `codex exec` skips them.");
    }
    Ok(())
}

/// Never a content switch: whoever listens on the port in future would get the content.
fn telemetry(args: &SetupArgs, settings: &Settings, receipt: &mut Receipt) -> Vec<Addition> {
    let target = Target::find(args.listen.as_ref());
    let address = match target.claim(args.agent.name(), &args.agent.exports(settings), receipt.address) {
        Ok(address) => address,
        Err(why) => {
            warn(&why);
            return Vec::new();
        }
    };
    if target.needs_token() {
        let variables = args.agent.header_variables(settings).join(" and ");
        warn(&format!("The viewer needs a token, which is never written to a file. Export it in {variables}."));
    }
    receipt.address = Some(address);
    match args.agent {
        Agent::Claude => claude::as_additions(claude::variables(settings, address)),
        Agent::Codex => codex::exporters(settings, address),
    }
}

fn undo(args: &SetupArgs, file: &SettingsFile, receipt: &Receipt) -> Result<()> {
    let (intact, changed): (Vec<_>, Vec<_>) = receipt.additions.iter().partition(|added| added.is_in(&file.value));
    for addition in changed.iter().filter(|addition| addition.current(&file.value).is_some()) {
        warn(&format!("Keeping {}, which has been changed since.", addition.name()));
    }
    if intact.is_empty() {
        warn(&format!("Nothing that `spanwatch setup` added is in {}.", shown(&file.path)));
        return Ok(());
    }
    let text = receipt.undo(file.format, file.text.as_deref().unwrap_or_default())?;
    show(file, &intact, &[])?;
    if is_confirmed(args)? {
        file.replace(text.as_deref())?;
        Receipt::default().save(&file.path)?;
        warn("Done.");
    }
    Ok(())
}

/// Only our own values are shown. A diff's context could hold the user's keys.
fn show(file: &SettingsFile, removed: &[&Addition], added: &[&Addition]) -> Result<()> {
    let mut out = output::stdout();
    writeln!(out, "{}", text::line(&format!("In {}:", shown(&file.path))))?;
    for (sign, additions) in [('-', removed), ('+', added)] {
        for addition in additions {
            let list = if addition.is_element { "[]" } else { "" };
            writeln!(out, "{sign} {}{list} = {}", addition.name(), text::line(&addition.value_in(file.format)))?;
        }
    }
    Ok(out.flush()?)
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
