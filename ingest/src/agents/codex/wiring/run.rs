//! What `run` adds for Codex.

use super::arguments::Arguments;
use super::telemetry;
use crate::api::wiring::{Hooks, Host, Launch, otel};

/// Only `codex exec` gets OTLP: `-c otel…` would take an interactive Codex off the daemon through
/// which it is watched.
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
            // Codex applies its own `.env` over these, so they start from the shell's alone.
            launch.variables.extend(otel::settings().proxy.exempting(address.ip()));
        }
    }
    arguments.insert(&mut launch.args, &additions);
}
