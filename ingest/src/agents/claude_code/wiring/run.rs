//! What `run` adds for Claude Code.

use std::net::SocketAddr;

use super::program::Version;
use super::settings_flag::SettingsFlag;
use super::variables::INTERVALS;
use super::{hooks, settings, telemetry};
use crate::api::wiring::proxy::{self, FOR_GRPC, LOWER, UPPER};
use crate::api::wiring::{
    Addition, Hooks, Host, Inherited, Launch, SHELL, Settings, WiringError, otel,
};

/// Through `--settings`, since variables would lose to the user's settings file.
pub fn wire(launch: &mut Launch, host: &mut dyn Host) -> Result<(), WiringError> {
    let flag = SettingsFlag::take_from(&mut launch.args)?;
    let settings = settings::read(flag.document());
    let mut additions = match &launch.hooks {
        Hooks::Required(additions) => additions.clone(),
        Hooks::Optional => missing_hooks(launch, &settings)?,
    };
    if let Some(address) = host.otlp_address(&settings) {
        let mut variables = telemetry::variables(&settings, address);
        variables.extend(settings.proxy.exempting(address.ip()));
        additions.extend(telemetry::as_additions(variables));
    }
    let merged = flag.merged_with(&additions, host)?;
    launch.args.splice(..0, ["--settings".into(), merged]);
    Ok(())
}

/// For a program that starts Claude Code, as the Agent SDK does.
pub fn inherited(address: SocketAddr) -> Inherited {
    let settings = settings::read(None);
    let mut inherited = Inherited::default();
    // If the shell has no list of exemptions, a new `no_proxy` must not hide the one in the
    // settings.
    if otel::shell_settings().proxy.first_list(&[LOWER, UPPER]).is_empty() {
        inherited.exemptions = settings.proxy.exempting(address.ip());
    }
    if !overrides_exemption(&settings, address) {
        inherited.switches = telemetry::switches();
        inherited.switches.extend(otel::every_second(&INTERVALS));
    }
    inherited
}

/// A hook for each event that this Claude Code accepts, and on which it does not run spanwatch
/// already.
fn missing_hooks(launch: &Launch, settings: &Settings) -> Result<Vec<Addition>, WiringError> {
    let mut missing = hooks::additions(Version::of(&launch.program).unwrap_or(hooks::BASELINE))?;
    // With this flag, the file that holds a hook of ours may not be read.
    let may_skip_files =
        launch.args.iter().any(|word| word.as_encoded_bytes().starts_with(b"--setting-sources"));
    if !may_skip_files {
        missing.retain(|hook| !settings.has_hook(&hook.key));
    }
    Ok(missing)
}

/// Whether a settings file would undo an exemption that Claude Code inherits from the program that
/// starts it.
fn overrides_exemption(settings: &Settings, address: SocketAddr) -> bool {
    let mut lists = [LOWER, FOR_GRPC].into_iter().filter_map(|name| settings.proxy.get(name));
    settings.proxy.is_used()
        && lists.any(|list| list.source != SHELL && !proxy::has_host(&list.value, address.ip()))
}
