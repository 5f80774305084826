//! Where Gemini CLI's telemetry goes, and the variables that send it to the viewer.

use std::net::SocketAddr;

use spanwatch_model::Signal;

use crate::api::wiring::{Endpoint, Export, SHELL, Settings, Variables, otel};

pub const ENABLED: &str = "GEMINI_TELEMETRY_ENABLED";
pub const TARGET: &str = "GEMINI_TELEMETRY_TARGET";
pub const ENDPOINT: &str = "GEMINI_TELEMETRY_OTLP_ENDPOINT";
pub const PROTOCOL: &str = "GEMINI_TELEMETRY_OTLP_PROTOCOL";
pub const LOG_PROMPTS: &str = "GEMINI_TELEMETRY_LOG_PROMPTS";
pub const OUTFILE: &str = "GEMINI_TELEMETRY_OUTFILE";

const DEFAULT_URL: &str = "http://localhost:4317";

/// Every signal goes to the one place. A file counts while telemetry is off too, since turning it
/// on would write there.
pub fn export(settings: &Settings) -> Option<Export> {
    let to = |url: Option<&str>, cause: String| Export {
        signal: Signal::Logs,
        endpoint: url.map(Endpoint::new),
        is_whole_url: false,
        is_grpc: settings.value(PROTOCOL) != Some("http"),
        cause,
    };
    if let Some(file) = settings.get(OUTFILE) {
        return Some(to(None, file.described()));
    }
    let switch = settings.get(ENABLED).filter(|switch| switch.is_on())?;
    if let Some(target) = settings.get(TARGET).filter(|target| target.value == "gcp") {
        return Some(to(None, target.described()));
    }
    // The standard variable ranks between its own variable and its settings.
    let own = settings.get(ENDPOINT);
    let own_variable = own.filter(|own| own.source == SHELL || own.source.ends_with(".env"));
    Some(match own_variable.or(settings.get(otel::ENDPOINT)).or(own) {
        Some(endpoint) => to(Some(&endpoint.value), endpoint.described()),
        None => to(Some(DEFAULT_URL), switch.described()),
    })
}

pub fn variables(settings: &Settings, address: SocketAddr) -> Variables {
    let mut variables = vec![
        (ENABLED.into(), "true".into()),
        (TARGET.into(), "local".into()),
        (ENDPOINT.into(), format!("http://{address}")),
        (PROTOCOL.into(), "http".into()),
    ];
    // It logs content unless it is told not to, and the chat file brings that anyway.
    if settings.get(LOG_PROMPTS).is_none() {
        variables.push((LOG_PROMPTS.into(), "false".into()));
    }
    variables.extend(otel::every_second(&[otel::SPAN_INTERVAL, otel::LOG_INTERVAL]));
    variables
}
