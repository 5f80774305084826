//! The standard `OTEL_*` variables, which Claude Code and every OpenTelemetry SDK read.

use std::net::SocketAddr;

use spanwatch_model::Signal;

use super::endpoint::{Endpoint, Export};
use super::settings::{Setting, Settings};

pub const SIGNALS: [Signal; 3] = [Signal::Traces, Signal::Logs, Signal::Metrics];
pub const PROTOCOLS: [&str; 3] = ["http/protobuf", "http/json", "grpc"];
pub const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
/// Between two exports, in milliseconds.
pub const INTERVAL: u64 = 1000;
pub const SDK_INTERVALS: [&str; 3] =
    ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY", "OTEL_METRIC_EXPORT_INTERVAL"];

pub type Variables = Vec<(String, String)>;

pub fn settings() -> Settings {
    Settings::of_shell(|name| name.starts_with("OTEL_"))
}

pub fn exporter_name(signal: Signal) -> String {
    format!("OTEL_{}_EXPORTER", signal.name().to_uppercase())
}

pub fn exporters(settings: &Settings, signal: Signal) -> Vec<&str> {
    settings
        .value(&exporter_name(signal))
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .collect()
}

/// A signal's own `OTEL_EXPORTER_OTLP_<SIGNAL>_<option>`, or else the one for all signals.
pub fn option<'a>(settings: &'a Settings, signal: Signal, option: &str) -> Option<&'a Setting> {
    settings
        .get(&own_name(signal, option))
        .or_else(|| settings.get(&format!("OTEL_EXPORTER_OTLP_{option}")))
}

/// Everywhere that these settings send to. An endpoint counts with no exporter named, since code
/// can name one.
pub fn exports(settings: &Settings) -> Vec<Export> {
    let mut exports = Vec::new();
    for signal in SIGNALS {
        let is_grpc = option(settings, signal, "PROTOCOL")
            .is_some_and(|protocol| protocol.value.trim() == "grpc");
        let mut add = |endpoint: Option<&str>, cause: &Setting| {
            let is_whole_url = cause.name == own_name(signal, "ENDPOINT");
            let endpoint = endpoint.map(Endpoint::new);
            exports.push(Export {
                signal,
                endpoint,
                is_whole_url,
                is_grpc,
                cause: cause.described(),
            });
        };
        let (chosen, names) = (settings.get(&exporter_name(signal)), exporters(settings, signal));
        match (option(settings, signal, "ENDPOINT"), chosen) {
            (Some(endpoint), _) => add(Some(&endpoint.value), endpoint),
            (None, Some(chosen)) if names.iter().any(|name| name.starts_with("otlp")) => {
                add(
                    Some(if is_grpc { "http://localhost:4317" } else { "http://localhost:4318" }),
                    chosen,
                );
            }
            (None, _) => {}
        }
        let has_other_kind = names.iter().any(|name| !name.starts_with("otlp") && *name != "none");
        chosen.filter(|_| has_other_kind).into_iter().for_each(|chosen| add(None, chosen));
        // Claude Code's detailed tracing has an endpoint of its own.
        if let Some(endpoint) =
            settings.get("BETA_TRACING_ENDPOINT").filter(|_| signal == Signal::Traces)
        {
            add(Some(&endpoint.value), endpoint);
        }
    }
    exports
}

/// The variables that send every signal to `address` once a second, over whatever `settings` hold.
pub fn wiring(settings: &Settings, address: SocketAddr, intervals: &[&str]) -> Variables {
    let mut variables: Variables =
        SIGNALS.map(|signal| (exporter_name(signal), "otlp".into())).into();
    variables.push(("OTEL_EXPORTER_OTLP_ENDPOINT".into(), format!("http://{address}")));
    // One port takes all three protocols, so the user's choice can stay.
    let protocol = settings
        .value("OTEL_EXPORTER_OTLP_PROTOCOL")
        .filter(|protocol| PROTOCOLS.contains(protocol));
    variables.push(("OTEL_EXPORTER_OTLP_PROTOCOL".into(), protocol.unwrap_or(PROTOCOLS[0]).into()));
    for signal in
        SIGNALS.into_iter().filter(|&signal| settings.get(&own_name(signal, "ENDPOINT")).is_some())
    {
        let is_grpc = option(settings, signal, "PROTOCOL")
            .is_some_and(|protocol| protocol.value.trim() == "grpc");
        let path = if is_grpc { String::new() } else { format!("/v1/{}", signal.name()) };
        variables.push((own_name(signal, "ENDPOINT"), format!("http://{address}{path}")));
    }
    variables.extend(every_second(intervals));
    variables
}

/// The variables that a header has to be in to go with every signal.
pub fn header_variables(settings: &Settings) -> Vec<String> {
    let own = SIGNALS
        .map(|signal| own_name(signal, "HEADERS"))
        .into_iter()
        .filter(|name| settings.get(name).is_some());
    [HEADERS.to_owned()].into_iter().chain(own).collect()
}

pub fn every_second(intervals: &[&str]) -> Variables {
    intervals.iter().map(|name| ((*name).to_owned(), INTERVAL.to_string())).collect()
}

pub fn own_name(signal: Signal, option: &str) -> String {
    format!("OTEL_EXPORTER_OTLP_{}_{option}", signal.name().to_uppercase())
}
