//! Claude Code's settings: where they are, and which one wins.

pub mod breakpoints;
pub mod hooks;
pub mod lasting;
pub mod telemetry;

use std::path::PathBuf;

use serde_json::Value;

use super::settings::{Setting, Settings};
use super::{Agent, proxy, system_folder};

pub const TELEMETRY: &str = "CLAUDE_CODE_ENABLE_TELEMETRY";
pub const TRACES_BETA: &str = "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA";
pub const INTERVALS: [&str; 3] =
    ["OTEL_TRACES_EXPORT_INTERVAL", "OTEL_LOGS_EXPORT_INTERVAL", "OTEL_METRIC_EXPORT_INTERVAL"];

const PROJECT_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const MANAGED: &str = if cfg!(target_os = "macos") {
    "Library/Application Support/ClaudeCode"
} else {
    "etc/claude-code"
};

/// From weakest to strongest: the shell, the user's file, the project's two, `--settings`, and
/// managed settings.
pub fn settings(flag: Option<&Value>) -> Settings {
    let mut settings = Settings::of_shell(is_relevant);
    let user = Agent::Claude.user_file().ok();
    if let Some(user) = &user {
        settings.read(user, add);
    }
    let project = std::env::current_dir().unwrap_or_default();
    for path in PROJECT_FILES.map(|name| project.join(name)) {
        if user.as_ref().is_none_or(|user| {
            user.canonicalize().ok() != path.canonicalize().ok() || !path.exists()
        }) {
            settings.read(&path, add_from_project);
        }
    }
    if let Some(document) = flag {
        add(&mut settings, document, "--settings");
    }
    let from_server = user.map(|user| user.with_file_name("remote-settings.json"));
    for path in managed_files().iter().chain(&from_server) {
        settings.read(path, add_managed);
    }
    settings
}

fn add(settings: &mut Settings, document: &Value, source: &str) {
    for (name, value) in document["env"].as_object().into_iter().flatten() {
        if proxy::is_variable(name) {
            settings.proxy.set(Setting::new(name, value, source));
        } else if is_relevant(name) {
            settings.set(name, value, source);
        }
    }
    for name in [hooks::DISABLED, "otelHeadersHelper"] {
        if let Some(value) = document.get(name) {
            settings.set(name, value, source);
        }
    }
    settings.add_hooks(document);
}

/// A project can switch telemetry off. It cannot switch it on or send it elsewhere (seen in
/// 2.1.358).
fn add_from_project(settings: &mut Settings, document: &Value, source: &str) {
    let first = settings.entries.len();
    add(settings, document, source);
    let is_ignored = |setting: &mut Setting| {
        let name = &setting.name;
        let is_switch =
            name == TELEMETRY || name.ends_with("_EXPORTER") || name.starts_with("OTEL_LOG_");
        name.ends_with("_ENDPOINT") || (is_switch && !setting.is_off())
    };
    settings.ignored.extend(settings.entries.extract_if(first.., is_ignored));
}

fn add_managed(settings: &mut Settings, document: &Value, source: &str) {
    let hooks_before = settings.hooks.len();
    add(settings, document, source);
    settings.has_managed_hook |= settings.hooks.len() > hooks_before;
    if let Some(value) = document.get(hooks::MANAGED_ONLY) {
        settings.set(hooks::MANAGED_ONLY, value, source);
    }
    // It is either true, or a list of the things that only plugins may bring.
    let plugins_only = &document[hooks::PLUGINS_ONLY];
    if *plugins_only == true
        || plugins_only.as_array().is_some_and(|list| list.contains(&"hooks".into()))
    {
        settings.set(hooks::PLUGINS_ONLY, &true.into(), source);
    }
    // Claude Code prefers the lower case, so ours is beaten only in that spelling.
    for name in [proxy::LOWER, proxy::FOR_GRPC] {
        if let Some(list) = document["env"].get(name) {
            settings.proxy.add_fixed_list(Setting::new(name, list, source));
        }
    }
}

fn is_relevant(name: &str) -> bool {
    let own = [TELEMETRY, TRACES_BETA, "BETA_TRACING_ENDPOINT", "ENABLE_BETA_TRACING_DETAILED"];
    name.starts_with("OTEL_") || own.contains(&name) || hooks::OFF_VARIABLES.contains(&name)
}

fn managed_files() -> Vec<PathBuf> {
    let folder = system_folder(MANAGED);
    let parts = folder
        .join("managed-settings.d")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut parts: Vec<PathBuf> =
        parts.filter(|path| path.extension().is_some_and(|own| own == "json")).collect();
    parts.sort();
    [vec![folder.join("managed-settings.json")], parts].concat()
}
