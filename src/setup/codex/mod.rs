//! Codex's settings: where they are, which one wins, and what wires it to the viewer. It ignores
//! `OTEL_*` endpoints.

pub mod arguments;
pub mod breakpoints;
mod dotenv;
pub mod hooks;
pub mod lasting;

use std::net::SocketAddr;

use serde_json::{Value, json};
use spanwatch_model::Signal;

use super::edit::Addition;
use super::endpoint::{Endpoint, Export};
use super::settings::{Setting, Settings};
use super::{Agent, proxy, system_folder};

/// Under `[otel]`. Its metrics are left alone: they say nothing about a session.
pub const EXPORTERS: [(Signal, &str); 2] =
    [(Signal::Logs, "exporter"), (Signal::Traces, "trace_exporter")];
pub const SPAN_INTERVAL: &str = "OTEL_BSP_SCHEDULE_DELAY";

/// From weakest to strongest: the system's file, the user's, a profile's, each `-c`, and managed
/// settings.
pub fn settings(profile: Option<&str>, overrides: &[&str]) -> Settings {
    let mut settings = Settings::of_shell(|name| {
        name == SPAN_INTERVAL || (name.starts_with("OTEL_") && name.ends_with("_HEADERS"))
    });
    let system = system_folder("etc/codex");
    settings.read(&system.join("config.toml"), add);
    if let Ok(user) = Agent::Codex.user_file() {
        settings.read(&user, add);
        settings.read(&user.with_file_name(hooks::FILE), add);
        if let Some(name) = profile {
            settings.read(&user.with_file_name(format!("{name}.config.toml")), add);
        }
    }
    for (key, value) in overrides.iter().filter_map(|pair| pair.split_once('=')) {
        // Codex takes a value that is not TOML for a string.
        let parse = |value: &str| toml::from_str::<Value>(&format!("{key} = {value}"));
        let document = parse(value).or_else(|_| parse(&Value::from(value).to_string()));
        add(&mut settings, &document.unwrap_or_default(), "-c");
    }
    for name in ["managed_config.toml", "requirements.toml"] {
        settings.read(&system.join(name), add_managed);
    }
    dotenv::add_to(&mut settings);
    settings
}

/// The last of the settings under `otel.<key>` that says where it sends: an endpoint, or a word
/// such as `none`.
pub fn exporter<'a>(settings: &'a Settings, key: &str) -> Option<&'a Setting> {
    let names =
        ["", ".otlp-http.endpoint", ".otlp-grpc.endpoint"].map(|rest| format!("otel.{key}{rest}"));
    settings.entries.iter().rfind(|setting| names.contains(&setting.name))
}

pub fn exports(settings: &Settings) -> Vec<Export> {
    let export = |(signal, key): (Signal, &str)| {
        let setting = exporter(settings, key).filter(|setting| setting.value != "none")?;
        let endpoint = setting.name.ends_with(".endpoint").then(|| Endpoint::new(&setting.value));
        let is_grpc = setting.name.contains("otlp-grpc");
        Some(Export { signal, endpoint, is_whole_url: true, is_grpc, cause: setting.described() })
    };
    EXPORTERS.into_iter().filter_map(export).collect()
}

pub fn exporters(settings: &Settings, address: SocketAddr) -> Vec<Addition> {
    let addition = |(signal, key): (Signal, &str)| {
        // Codex merges tables, and refuses one that ends up with two kinds of exporter.
        let value = if exporter(settings, key)
            .is_some_and(|setting| setting.name.contains("otlp-grpc"))
        {
            json!({"otlp-grpc": {"endpoint": format!("http://{address}")}})
        } else {
            json!({"otlp-http": {"endpoint": format!("http://{address}/v1/{}", signal.name()), "protocol": "binary"}})
        };
        Addition::key(["otel", key], value)
    };
    EXPORTERS.map(addition).into()
}

/// Whether an export for this address would go to a proxy. Codex's gRPC exporter uses none.
pub fn is_proxied(settings: &Settings, address: SocketAddr) -> bool {
    let is_exempt =
        proxy::has_host(settings.proxy.first_list(&[proxy::UPPER, proxy::LOWER]), address.ip());
    settings.proxy.is_used() && !is_exempt && exports(settings).iter().any(|export| !export.is_grpc)
}

fn add(settings: &mut Settings, document: &Value, source: &str) {
    if let Some(otel) = document.get("otel") {
        add_leaves(settings, "otel", otel, source);
    }
    for name in hooks::FEATURES {
        if let Some(value) = document["features"].get(name.trim_start_matches("features.")) {
            settings.set(name, value, source);
        }
    }
    settings.add_hooks(document);
}

fn add_managed(settings: &mut Settings, document: &Value, source: &str) {
    let hooks_before = settings.hooks.len();
    add(settings, document, source);
    settings.has_managed_hook |= settings.hooks.len() > hooks_before;
    if let Some(value) = document.get(hooks::MANAGED_ONLY) {
        settings.set(hooks::MANAGED_ONLY, value, source);
    }
}

fn add_leaves(settings: &mut Settings, name: &str, value: &Value, source: &str) {
    match value.as_object() {
        Some(table) => table
            .iter()
            .for_each(|(key, value)| add_leaves(settings, &format!("{name}.{key}"), value, source)),
        None => settings.set(name, value, source),
    }
}
