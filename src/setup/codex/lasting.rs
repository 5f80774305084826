//! What `setup codex` changes: `config.toml`, `.env`, and `hooks.json` if the user's hooks are
//! there.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::Value;

use super::{EXPORTERS, dotenv, exporters, hooks};
use crate::hooks::wiring;
use crate::setup::Agent;
use crate::setup::change::{Change, Plan, without_hand_wired};
use crate::setup::edit::Addition;
use crate::setup::file::SettingsFile;
use crate::setup::receipt::Receipt;
use crate::setup::settings::Settings;

const LOGS_HOLD_CALLS: &str = "Codex's log events always hold each call's arguments and output. Prompts and replies stay off.";
const NEXT_STEP: &str = "Restart Codex, and its daemon if that runs. It then asks you to review any new hooks, and \
                         until you have, `codex exec` skips them.";
/// Version 0.1.0 wrote no `.env`, and wrote a hook's keys in this order.
const HOOK_OF_FIRST_RELEASE: &str = r#"spanwatch hook", type = "command" }"#;

/// With no address, only hooks are added.
pub fn wire(
    config: SettingsFile,
    mut receipt: Receipt,
    settings: &Settings,
    address: Option<SocketAddr>,
) -> Result<Plan> {
    let mut changes = Vec::new();
    let mut notes = Vec::new();
    let mut wanted = Vec::new();
    // The exemption goes first, so that no exporter is ever written without it.
    match (address, dotenv::read()) {
        (Some(address), Ok(file)) => {
            changes.push(dotenv::exempt(file, address.ip()));
            wanted = exporters(settings, address);
            receipt.address = Some(address);
        }
        (Some(_), Err(why)) => {
            notes.push(format!("OTLP is not wired, since a proxy could get it: {why:#}."))
        }
        (None, Ok(file)) => {
            // An earlier run's exporters stay, and so they need it too.
            if let Some(earlier) = receipt.address {
                changes.push(dotenv::exempt(file, earlier.ip()));
            }
        }
        (None, Err(_)) => {}
    }
    if wanted.iter().any(|exporter| exporter.current(&config.value).is_none()) {
        notes.push(LOGS_HOLD_CALLS.to_owned());
    }

    let hooks = hooks::additions(&wiring::command()?);
    let hooks_path = hooks::file(&config)?;
    if hooks_path == config.path {
        wanted.extend(without_hand_wired(hooks, &config, &receipt, settings));
    } else {
        let file = SettingsFile::read(&hooks_path)?;
        let receipt = Receipt::of(Agent::Codex, &file);
        let hooks = without_hand_wired(hooks, &file, &receipt, settings);
        changes.push(Change::wire(file, receipt, &hooks)?);
    }
    changes.push(Change::wire(config, receipt, &wanted)?);
    Ok(Plan { changes, notes, next_step: Some(NEXT_STEP) })
}

pub fn undo(config: SettingsFile) -> Result<Vec<Change>> {
    let hooks_file = SettingsFile::read(&config.path.with_file_name(hooks::FILE));
    let config = Change::undo(Agent::Codex, config)?;
    let left = config.file.format.parse(&config.text)?;
    let mut changes = vec![config];
    if let Ok(file) = hooks_file {
        changes.push(Change::undo(Agent::Codex, file)?);
    }
    // An exporter that the user has changed stays, and still needs its exemption.
    let still_exports = EXPORTERS.iter().any(|(_, key)| address_of(&left, key).is_some());
    if let Ok(file) = dotenv::read()
        && !still_exports
    {
        changes.push(dotenv::undo(file));
    }
    Ok(changes)
}

/// The exporters that `setup` writes, and their address, if this file shows that it wrote them.
/// Their form alone does not, since a user's own collector on this machine is named in the same
/// way.
pub fn recognise(config: &SettingsFile) -> Option<(SocketAddr, Vec<Addition>)> {
    let has_exemption = dotenv::read().is_ok_and(|file| dotenv::has_exemption(&file));
    if !has_exemption && !config.text().contains(HOOK_OF_FIRST_RELEASE) {
        return None;
    }
    let address = address_of(&config.value, EXPORTERS[0].1)?;
    let written = exporters(&Settings::default(), address);
    written.iter().all(|exporter| exporter.is_in(&config.value)).then_some((address, written))
}

/// Where the exporter under `otel.<key>` sends, if it names an IP address and a port.
fn address_of(document: &Value, key: &str) -> Option<SocketAddr> {
    let options = document["otel"][key].as_object()?.values().next()?;
    options["endpoint"].as_str()?.strip_prefix("http://")?.split('/').next()?.parse().ok()
}
