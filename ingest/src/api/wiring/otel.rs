//! The standard `OTEL_*` variables, which every OpenTelemetry SDK reads.

use std::net::SocketAddr;

use spanwatch_model::Signal;

use super::endpoint::{DEFAULT_GRPC_URL, DEFAULT_HTTP_URL, Endpoint, Export};
use super::setting::{Setting, Variables};
use super::settings::Settings;

pub const SIGNALS: [Signal; 3] = [Signal::Traces, Signal::Logs, Signal::Metrics];
/// The first is the default.
pub const PROTOCOLS: [&str; 3] = ["http/protobuf", "http/json", "grpc"];

pub const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
pub const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
pub const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
pub const SPAN_INTERVAL: &str = "OTEL_BSP_SCHEDULE_DELAY";
pub const LOG_INTERVAL: &str = "OTEL_BLRP_SCHEDULE_DELAY";
pub const METRIC_INTERVAL: &str = "OTEL_METRIC_EXPORT_INTERVAL";
pub const SDK_INTERVALS: [&str; 3] = [SPAN_INTERVAL, LOG_INTERVAL, METRIC_INTERVAL];

/// What wiring sets the time between two exports to.
pub const INTERVAL_MILLIS: u64 = 1000;

/// Those of this shell.
pub fn shell_settings() -> Settings {
    Settings::of_shell(|name| name.starts_with("OTEL_"))
}

/// Everywhere that these settings send to, in the order of [`SIGNALS`]. An endpoint counts with no
/// exporter named, since code can name one.
pub fn exports(settings: &Settings) -> Vec<Export> {
    let mut exports = Vec::new();
    for signal in SIGNALS {
        let choice = settings.get(&exporter_name(signal));
        let names = exporters(settings, signal);
        if let Some(endpoint) = option(settings, signal, "ENDPOINT") {
            exports.push(export(settings, signal, Some(&endpoint.value), endpoint));
        } else if let Some(choice) = choice
            && names.iter().any(|name| name.starts_with("otlp"))
        {
            let url = if is_grpc(settings, signal) { DEFAULT_GRPC_URL } else { DEFAULT_HTTP_URL };
            exports.push(export(settings, signal, Some(url), choice));
        }
        if let Some(choice) = choice
            && names.iter().any(|name| !name.starts_with("otlp") && *name != "none")
        {
            exports.push(export(settings, signal, None, choice));
        }
    }
    exports
}

/// The export that the setting `cause` brings about. It has no URL if it is not OTLP.
pub fn export(settings: &Settings, signal: Signal, url: Option<&str>, cause: &Setting) -> Export {
    Export {
        signal,
        endpoint: url.map(Endpoint::new),
        is_whole_url: cause.name == option_name(signal, "ENDPOINT"),
        is_grpc: is_grpc(settings, signal),
        cause: cause.described(),
    }
}

/// The variables that send every signal to `address` once a second, over whatever `settings` hold.
pub fn variables(settings: &Settings, address: SocketAddr, intervals: &[&str]) -> Variables {
    let mut variables = Variables::new();
    for signal in SIGNALS {
        variables.push((exporter_name(signal), "otlp".into()));
    }
    variables.push((ENDPOINT.into(), format!("http://{address}")));
    // One port takes all three protocols, so the user's choice can stay.
    let protocol = settings.value(PROTOCOL).filter(|protocol| PROTOCOLS.contains(protocol));
    variables.push((PROTOCOL.into(), protocol.unwrap_or(PROTOCOLS[0]).into()));
    // A signal's own endpoint would win over the one for all.
    for signal in SIGNALS {
        let name = option_name(signal, "ENDPOINT");
        if settings.get(&name).is_none() {
            continue;
        }
        if is_grpc(settings, signal) {
            variables.push((name, format!("http://{address}")));
        } else {
            variables.push((name, format!("http://{address}/v1/{}", signal.name())));
        }
    }
    variables.extend(every_second(intervals));
    variables
}

pub fn every_second(intervals: &[&str]) -> Variables {
    intervals.iter().map(|name| ((*name).to_owned(), INTERVAL_MILLIS.to_string())).collect()
}

/// The variables that a header has to be in to go with every signal.
pub fn header_variables(settings: &Settings) -> Vec<String> {
    let mut names = vec![HEADERS.to_owned()];
    for signal in SIGNALS {
        let name = option_name(signal, "HEADERS");
        if settings.get(&name).is_some() {
            names.push(name);
        }
    }
    names
}

pub fn exporter_name(signal: Signal) -> String {
    format!("OTEL_{}_EXPORTER", signal.name().to_uppercase())
}

/// The kinds of exporter that are chosen for a signal, such as `otlp` and `console`.
pub fn exporters(settings: &Settings, signal: Signal) -> Vec<&str> {
    match settings.value(&exporter_name(signal)) {
        Some(list) => list.split(',').map(str::trim).collect(),
        None => Vec::new(),
    }
}

pub fn option_name(signal: Signal, option: &str) -> String {
    format!("OTEL_EXPORTER_OTLP_{}_{option}", signal.name().to_uppercase())
}

/// A signal's own `OTEL_EXPORTER_OTLP_<SIGNAL>_<option>`, or else the one for all signals.
pub fn option<'a>(settings: &'a Settings, signal: Signal, option: &str) -> Option<&'a Setting> {
    settings
        .get(&option_name(signal, option))
        .or_else(|| settings.get(&format!("OTEL_EXPORTER_OTLP_{option}")))
}

fn is_grpc(settings: &Settings, signal: Signal) -> bool {
    option(settings, signal, "PROTOCOL").is_some_and(|protocol| protocol.value.trim() == "grpc")
}
