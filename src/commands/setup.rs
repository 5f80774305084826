//! `spanwatch setup`: wiring that lasts, in the agent's own settings files.

use std::io::Write;
use std::net::SocketAddr;

use anyhow::Result;
use spanwatch_ingest::api::wiring::{Edit, Settings, SettingsFile, Setup};
use spanwatch_report::text;

use crate::cli::SetupArgs;
use crate::output::{self, warn};
use crate::setup::change::Change;
use crate::setup::listener::Target;
use crate::setup::receipt::Receipt;

pub fn run(args: &SetupArgs) -> Result<()> {
    let wiring = args.agent.wiring;
    let file = wiring.user_file()?;
    let settings = wiring.settings();
    let receipt = Receipt::of(wiring, &file);
    if args.undo {
        undo(args, file, &settings, &receipt)
    } else {
        wire(args, file, &settings, &receipt)
    }
}

fn wire(
    args: &SetupArgs,
    file: SettingsFile,
    settings: &Settings,
    receipt: &Receipt,
) -> Result<()> {
    let plan = args.agent.wiring.setup(Setup {
        file,
        settings,
        address: address(args, settings, receipt),
        earlier_address: receipt.address,
        written: &receipt.additions,
    })?;
    let changes = work_out(args, plan.edits, settings)?;
    for note in &plan.notes {
        warn(note);
    }
    show(&changes)?;
    if changes.iter().all(Change::is_empty) {
        warn(&format!("Nothing to add to {}.", names(&changes)));
    } else if is_confirmed(args)? {
        make(&changes)?;
        let program = args.agent.program();
        warn(&format!("Done. `spanwatch setup {program} --undo` takes it out again."));
        if let Some(next_step) = plan.next_step {
            warn(next_step);
        }
    }
    Ok(())
}

/// Where to send OTLP. If there is no such place, the user is told why.
fn address(args: &SetupArgs, settings: &Settings, receipt: &Receipt) -> Option<SocketAddr> {
    if !args.agent.wiring.setup_wires_otlp() {
        return None;
    }
    let target = Target::find(args.listen.as_ref());
    let exports = args.agent.wiring.exports(settings);
    let address = match target.claim(args.agent.title(), &exports, receipt.address) {
        Ok(address) => address,
        Err(why) => {
            warn(&why.to_string());
            return None;
        }
    };
    if target.needs_token() {
        let variables = args.agent.wiring.header_variables(settings).join(" and ");
        warn(&format!(
            "The viewer needs a token, which is never written to a file. Export it in {variables}."
        ));
    }
    Some(address)
}

fn undo(
    args: &SetupArgs,
    file: SettingsFile,
    settings: &Settings,
    receipt: &Receipt,
) -> Result<()> {
    let edits = args.agent.wiring.undo(file, &receipt.additions);
    let changes = work_out(args, edits, settings)?;
    show(&changes)?;
    if changes.iter().all(Change::is_empty) {
        warn(&format!("Nothing that `spanwatch setup` added is in {}.", names(&changes)));
    } else if is_confirmed(args)? {
        make(&changes)?;
        warn("Done.");
    }
    Ok(())
}

fn work_out(args: &SetupArgs, edits: Vec<Edit>, settings: &Settings) -> Result<Vec<Change>> {
    edits.into_iter().map(|edit| Change::of(edit, args.agent.wiring, settings)).collect()
}

/// The files that were looked at, for a sentence.
fn names(changes: &[Change]) -> String {
    let names: Vec<String> = changes.iter().map(|change| change.rewrite.file.name()).collect();
    names.join(" or ")
}

fn show(changes: &[Change]) -> Result<()> {
    for sentence in changes.iter().flat_map(|change| &change.kept) {
        warn(sentence);
    }
    let mut out = output::stdout();
    for change in changes.iter().filter(|change| !change.is_empty()) {
        let rewrite = &change.rewrite;
        writeln!(out, "{}", text::line(&format!("In {}:", rewrite.file.name())))?;
        for line in &rewrite.removed {
            writeln!(out, "- {}", text::line(line))?;
        }
        for line in &rewrite.added {
            writeln!(out, "+ {}", text::line(line))?;
        }
    }
    out.flush()?;
    Ok(())
}

fn make(changes: &[Change]) -> Result<()> {
    let changes: Vec<&Change> = changes.iter().filter(|change| !change.is_empty()).collect();
    for change in &changes {
        change.make()?;
    }
    for change in changes {
        change.tidy_up();
    }
    Ok(())
}

fn is_confirmed(args: &SetupArgs) -> Result<bool> {
    if args.print || args.yes {
        return Ok(args.yes);
    }
    output::confirm("Make this change?")
}
