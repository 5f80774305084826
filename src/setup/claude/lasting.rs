//! What `setup claude` changes.

use std::net::SocketAddr;

use anyhow::Result;

use super::hooks::{BASELINE, Version};
use super::{hooks, telemetry};
use crate::hooks::wiring;
use crate::setup::Agent;
use crate::setup::change::{Change, Plan, without_hand_wired};
use crate::setup::file::SettingsFile;
use crate::setup::receipt::Receipt;
use crate::setup::settings::Settings;

/// With no address, only hooks are added.
pub fn wire(
    file: SettingsFile,
    mut receipt: Receipt,
    settings: Settings,
    address: Option<SocketAddr>,
) -> Result<Plan> {
    let installed = Version::of(Agent::Claude.program().as_ref());
    let oldest_reader = installed.map_or(BASELINE, |version| version.min(BASELINE));
    let hooks = without_hand_wired(
        hooks::additions(&wiring::command()?, oldest_reader),
        &file,
        &receipt,
        &settings,
    );

    let mut wanted = Vec::new();
    let mut notes = Vec::new();
    if let Some(address) = address {
        match telemetry::lasting(settings, &receipt, address, installed) {
            Ok(variables) => {
                wanted = variables;
                receipt.address = Some(address);
            }
            Err(why) => notes.push(why.to_string()),
        }
    }
    wanted.extend(hooks);

    let mut change = Change::wire(file, receipt, &wanted)?;
    change.remove_events(&hooks::events_after(oldest_reader))?;
    Ok(Plan { changes: vec![change], notes, next_step: None })
}
