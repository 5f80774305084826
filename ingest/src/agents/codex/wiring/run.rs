//! What `run` adds for Codex.

use super::arguments::Arguments;
use super::telemetry;
use crate::api::wiring::{Hooks, Host, Launch, otel};

/// Adds hooks if a breakpoint needs them, and OTLP for `codex exec` only. An interactive Codex is
/// watched through its daemon, and `-c otel…` would stop it from using the daemon.
pub fn wire(launch: &mut Launch, host: &mut dyn Host) {
    let arguments = Arguments::new(&launch.args);
    let mut additions = match &launch.hooks {
        Hooks::Required(additions) => additions.clone(),
        Hooks::Optional => Vec::new(),
    };
    if arguments.is_exec() {
        let settings = arguments.settings();
        if let Some(address) = host.otlp_address(&settings) {
            additions.extend(telemetry::additions(&settings, address));
            launch.variables.extend(otel::every_second(&[otel::SPAN_INTERVAL]));
            // Only the shell's proxy exemptions are extended, since Codex applies its own `.env`
            // over them afterwards.
            launch.variables.extend(otel::shell_settings().proxy.exempting(address.ip()));
        }
    }
    arguments.insert_overrides(&mut launch.args, &additions);
}
