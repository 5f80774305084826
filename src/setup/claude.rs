//! Claude Code's settings: where they are, which one wins, and what wires it to the viewer.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::Value;

use super::edit::Addition;
use super::otel::{self, Variables};
use super::settings::{Setting, Settings};
use super::{Agent, system_folder};
use crate::hooks::wiring;

pub const TELEMETRY: &str = "CLAUDE_CODE_ENABLE_TELEMETRY";
pub const TRACES_BETA: &str = "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA";
pub const HOOKS_OFF: &str = "disableAllHooks";
pub const INTERVALS: [&str; 3] =
    ["OTEL_TRACES_EXPORT_INTERVAL", "OTEL_LOGS_EXPORT_INTERVAL", "OTEL_METRIC_EXPORT_INTERVAL"];
/// The first also brings replies.
pub const CONTENT_SWITCHES: [&str; 3] = ["OTEL_LOG_USER_PROMPTS", "OTEL_LOG_TOOL_DETAILS", "OTEL_LOG_TOOL_CONTENT"];

const MANAGED: &str =
    if cfg!(target_os = "macos") { "Library/Application Support/ClaudeCode" } else { "etc/claude-code" };

/// From weakest to strongest: the shell, the user's file, the project's two, `--settings`, and managed settings.
pub fn settings(flag: Option<&Value>) -> Settings {
    let mut settings = Settings::of_shell(is_relevant);
    let user = Agent::Claude.user_file().ok();
    user.iter().for_each(|path| settings.read(path, add));
    let project = std::env::current_dir().unwrap_or_default().join(".claude");
    for path in ["settings.json", "settings.local.json"].map(|name| project.join(name)) {
        if user.as_ref().is_none_or(|user| user.canonicalize().ok() != path.canonicalize().ok() || !path.exists()) {
            settings.read(&path, add_from_project);
        }
    }
    flag.into_iter().for_each(|document| add(&mut settings, document, "--settings"));
    let from_server = user.map(|user| user.with_file_name("remote-settings.json"));
    managed_files().iter().chain(&from_server).for_each(|path| settings.read(path, add));
    settings
}

/// Turns on spans, logs and metrics, and no content.
pub fn variables(settings: &Settings, address: SocketAddr) -> Variables {
    [switched_on(&[TELEMETRY, TRACES_BETA]), otel::wiring(settings, address, &INTERVALS)].concat()
}

pub fn switched_on(names: &[&str]) -> Variables {
    names.iter().map(|name| ((*name).to_owned(), "1".to_owned())).collect()
}

pub fn as_additions(variables: Variables) -> Vec<Addition> {
    variables.into_iter().map(|(name, value)| Addition::key(["env", &name], value.into())).collect()
}

pub fn hooks(command: &str) -> Vec<Addition> {
    let hook = |event: &&str| Addition::element(["hooks", event], wiring::claude_code_entry(command));
    wiring::CLAUDE_CODE_EVENTS.iter().map(hook).collect()
}

fn add(settings: &mut Settings, document: &Value, source: &str) {
    for (name, value) in document["env"].as_object().into_iter().flatten().filter(|(name, _)| is_relevant(name)) {
        settings.set(name, value, source);
    }
    for name in [HOOKS_OFF, "otelHeadersHelper"] {
        document.get(name).into_iter().for_each(|value| settings.set(name, value, source));
    }
    settings.add_hooks(document);
}

/// A project can switch telemetry off. It cannot switch it on or send it elsewhere (seen in 2.1.358).
fn add_from_project(settings: &mut Settings, document: &Value, source: &str) {
    let first = settings.entries.len();
    add(settings, document, source);
    let is_ignored = |setting: &mut Setting| {
        let name = &setting.name;
        let is_switch = name == TELEMETRY || name.ends_with("_EXPORTER") || name.starts_with("OTEL_LOG_");
        name.ends_with("_ENDPOINT") || (is_switch && !setting.is_off())
    };
    settings.ignored.extend(settings.entries.extract_if(first.., is_ignored));
}

fn is_relevant(name: &str) -> bool {
    let own = [TELEMETRY, TRACES_BETA, "BETA_TRACING_ENDPOINT", "ENABLE_BETA_TRACING_DETAILED"];
    name.starts_with("OTEL_") || own.contains(&name)
}

fn managed_files() -> Vec<PathBuf> {
    let folder = system_folder(MANAGED);
    let parts = folder.join("managed-settings.d").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut parts: Vec<PathBuf> = parts.filter(|path| path.extension().is_some_and(|own| own == "json")).collect();
    parts.sort();
    [vec![folder.join("managed-settings.json")], parts].concat()
}
