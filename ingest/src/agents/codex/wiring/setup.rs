//! What `setup codex` changes: `config.toml`, `.env`, and `hooks.json` if the user's hooks are
//! there.

use std::net::SocketAddr;

use super::telemetry::{self, EXPORTERS, Exporter};
use super::{dotenv, hooks};
use crate::api::wiring::hooks::{command_of, entries_in, written_in};
use crate::api::wiring::{
    Addition, Edit, Plan, Recognised, Settings, SettingsFile, Setup, Telemetry, Wanted, WiringError,
};

const LOGS_HOLD_CALLS: &str = "Codex's log events always hold each call's arguments and output. \
                               Prompts and replies stay off.";
const NEXT_STEP: &str = "Restart Codex, and its daemon if that runs. It then asks you to review \
                         any new hooks, and until you have, `codex exec` skips them.";
/// Version 0.1.0 wrote no `.env`, and wrote a hook's keys in this order.
const HOOK_OF_FIRST_RELEASE: &str = r#"spanwatch hook", type = "command" }"#;

pub fn plan(setup: Setup<'_>) -> Result<Plan, WiringError> {
    let mut plan = Plan { next_step: Some(NEXT_STEP), ..Plan::default() };
    // The exemption goes first, so that no exporter is ever written without it.
    let address = exempt_viewer(&setup, &mut plan);

    let mut config = Wanted::nothing_in(setup.file);
    if let Some(address) = address {
        let additions = telemetry::additions(setup.settings, address);
        if additions.iter().any(|exporter| exporter.current(&config.file.value).is_none()) {
            plan.notes.push(LOGS_HOLD_CALLS.to_owned());
        }
        config.telemetry = Some(Telemetry { address, additions });
    }

    let hooks = hooks::additions()?;
    match separate_hooks_file(&config.file) {
        Some(file) => plan.edits.push(Edit::Add(Wanted { hooks, ..Wanted::nothing_in(file) })),
        None => config.hooks = hooks,
    }
    plan.edits.push(Edit::Add(config));
    Ok(plan)
}

pub fn undo(config: SettingsFile, written: &[Addition]) -> Vec<Edit> {
    // An exporter that the user has changed stays, and still needs its exemption.
    let still_exports = EXPORTERS.into_iter().any(|exporter| stays(exporter, &config, written));
    let hooks_file = read_hooks_file(&config);

    let take_out = |file| Edit::TakeOut { file, placeholder: Some(hooks::placeholder()) };
    let mut edits = vec![take_out(config)];
    if let Some(file) = hooks_file {
        edits.push(take_out(file));
    }
    if !still_exports && let Ok(file) = dotenv::read() {
        edits.push(Edit::Rewrite(dotenv::undo(file)));
    }
    edits
}

pub fn recognise(file: &SettingsFile) -> Recognised {
    Recognised {
        telemetry: recognise_telemetry(file),
        hooks: written_in(&file.value, hooks::entry),
    }
}

/// Plans the line in `.env` that keeps exports from any proxy. Returns the address for which
/// exporters may then be written.
fn exempt_viewer(setup: &Setup<'_>, plan: &mut Plan) -> Option<SocketAddr> {
    // With no new address, an earlier run's exporters stay, and so they need it too.
    let exempted = setup.address.or(setup.earlier_address)?;
    match dotenv::read() {
        Ok(file) => {
            plan.edits.push(Edit::Rewrite(dotenv::exempt(file, exempted.ip())));
            setup.address
        }
        Err(why) => {
            if setup.address.is_some() {
                plan.notes.push(format!("OTLP is not wired, since a proxy could get it: {why}."));
            }
            None
        }
    }
}

/// `hooks.json`, if our hooks belong there. They go beside those that exist, since Codex warns when
/// both of its files have some.
fn separate_hooks_file(config: &SettingsFile) -> Option<SettingsFile> {
    let file = read_hooks_file(config)?;
    let entries = entries_in(&file.value);
    let has_ours = entries.iter().any(|entry| command_of(entry).is_some());
    let has_all = !entries.is_empty() && entries_in(&config.value).is_empty();
    if has_ours || has_all { Some(file) } else { None }
}

/// None if it cannot be read, and is best left alone.
fn read_hooks_file(config: &SettingsFile) -> Option<SettingsFile> {
    SettingsFile::read(&config.path.with_file_name(hooks::FILE))
        .inspect_err(|error| log::warn!("{error}"))
        .ok()
}

/// Whether it will still send to an IP address once what `setup` wrote is taken out.
fn stays(exporter: Exporter, config: &SettingsFile, written: &[Addition]) -> bool {
    let is_ours = written.iter().any(|addition| {
        addition.section == "otel" && addition.key == exporter.key && addition.is_in(&config.value)
    });
    !is_ours && exporter.address_in(&config.value).is_some()
}

/// A user's own collector on this machine is named in the same way, so exporters count as ours only
/// beside another trace of `setup`.
fn recognise_telemetry(config: &SettingsFile) -> Option<Telemetry> {
    let has_exemption = dotenv::read().is_ok_and(|file| dotenv::has_exemption(&file));
    if !has_exemption && !config.text().contains(HOOK_OF_FIRST_RELEASE) {
        return None;
    }
    let address = telemetry::LOGS.address_in(&config.value)?;
    let additions = telemetry::additions(&Settings::default(), address);
    if !additions.iter().all(|exporter| exporter.is_in(&config.value)) {
        return None;
    }
    Some(Telemetry { address, additions })
}
