//! The variables that send Claude Code's OTLP to the viewer, and where it goes without them.

use std::net::SocketAddr;

use spanwatch_model::Signal;

use super::variables::{DETAILED_TRACING_ENDPOINT, INTERVALS, TELEMETRY, TRACES_BETA};
use crate::api::wiring::proxy::{self, FOR_GRPC, LOWER, UPPER};
use crate::api::wiring::{Addition, Export, Settings, Variables, otel};

/// Turns on spans, logs and metrics, and no content.
pub fn variables(settings: &Settings, address: SocketAddr) -> Variables {
    let mut variables = switches();
    variables.extend(otel::variables(settings, address, &INTERVALS));
    variables
}

pub fn switches() -> Variables {
    vec![(TELEMETRY.into(), "1".into()), (TRACES_BETA.into(), "1".into())]
}

/// The same variables as entries of a settings file.
pub fn as_additions(variables: Variables) -> Vec<Addition> {
    variables.into_iter().map(|(name, value)| Addition::key("env", &name, value)).collect()
}

/// Those of the standard variables, and that of detailed tracing, which has an endpoint of its own.
pub fn exports(settings: &Settings) -> Vec<Export> {
    let mut exports = otel::exports(settings);
    if let Some(endpoint) = settings.get(DETAILED_TRACING_ENDPOINT) {
        let after_traces = exports.partition_point(|export| export.signal == Signal::Traces);
        let export = otel::export(settings, Signal::Traces, Some(&endpoint.value), endpoint);
        exports.insert(after_traces, export);
    }
    exports
}

/// Whether a version that heeds the proxy variables would send an export for this address to a
/// proxy.
pub fn is_proxied(settings: &Settings, address: SocketAddr) -> bool {
    let is_grpc = settings.value(otel::PROTOCOL) == Some("grpc");
    let lists = if is_grpc { [FOR_GRPC, LOWER] } else { [LOWER, UPPER] };
    let list = settings.proxy.first_list(&lists);
    settings.proxy.is_used() && list != "*" && !proxy::has_host(list, address.ip())
}
