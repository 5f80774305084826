//! Codex's settings: where they are, and which one wins.

use serde_json::Value;

use super::{dotenv, hooks};
use crate::agents::codex::installation::INSTALLATION;
use crate::api::wiring::{Settings, otel, system_folder};

/// From weakest to strongest: the system's file, the user's, a profile's, each `-c`, and managed
/// settings.
pub fn read(profile: Option<&str>, overrides: &[&str]) -> Settings {
    let mut settings = Settings::of_shell(is_relevant);
    let system = system_folder("etc/codex");
    settings.read(&system.join("config.toml"), add);
    if let Ok(user_file) = INSTALLATION.user_file() {
        settings.read(&user_file, add);
        settings.read(&user_file.with_file_name(hooks::FILE), add);
        if let Some(name) = profile {
            settings.read(&user_file.with_file_name(format!("{name}.config.toml")), add);
        }
    }
    for document in overrides.iter().filter_map(|pair| parse_override(pair)) {
        add(&mut settings, &document, "-c");
    }
    for name in ["managed_config.toml", "requirements.toml"] {
        settings.read(&system.join(name), add_managed);
    }
    dotenv::add_to(&mut settings);
    settings
}

/// The few standard variables that Codex heeds.
fn is_relevant(name: &str) -> bool {
    name == otel::SPAN_INTERVAL || (name.starts_with("OTEL_") && name.ends_with("_HEADERS"))
}

/// The document that one `-c key=value` stands for. Codex takes a value that is not TOML for a
/// string.
fn parse_override(pair: &str) -> Option<Value> {
    let (key, value) = pair.split_once('=')?;
    if let Ok(document) = toml::from_str(&format!("{key} = {value}")) {
        return Some(document);
    }
    let quoted = Value::from(value);
    toml::from_str(&format!("{key} = {quoted}")).ok()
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

/// Adds each value in a table under its dotted name, such as `otel.exporter.otlp-http.endpoint`.
fn add_leaves(settings: &mut Settings, name: &str, value: &Value, source: &str) {
    let Some(table) = value.as_object() else {
        settings.set(name, value, source);
        return;
    };
    for (key, value) in table {
        add_leaves(settings, &format!("{name}.{key}"), value, source);
    }
}
