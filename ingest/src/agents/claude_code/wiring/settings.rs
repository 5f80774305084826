//! Claude Code's settings: where they are, and which one wins.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::hooks;
use super::variables::{TELEMETRY, is_relevant};
use crate::agents::claude_code::installation::INSTALLATION;
use crate::api::wiring::{Setting, Settings, proxy, system_folder};

pub const PROJECT_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "Library/Application Support/ClaudeCode"
} else {
    "etc/claude-code"
};
/// It names a program that prints the exporter's headers.
pub const HEADERS_HELPER: &str = "otelHeadersHelper";

/// From weakest to strongest: the shell, the user's file, the project's two, `--settings`, and
/// managed settings.
pub fn read(flag: Option<&Value>) -> Settings {
    let mut settings = Settings::of_shell(is_relevant);
    let user_file = INSTALLATION.user_file().ok();
    if let Some(user_file) = &user_file {
        settings.read(user_file, add);
    }
    let project = std::env::current_dir().unwrap_or_default();
    for name in PROJECT_FILES {
        // In the home folder, the project's file is the user's.
        let path = project.join(name);
        if !user_file.as_ref().is_some_and(|user_file| is_same_file(user_file, &path)) {
            settings.read(&path, add_from_project);
        }
    }
    if let Some(document) = flag {
        add(&mut settings, document, "--settings");
    }
    for path in managed_files() {
        settings.read(&path, add_managed);
    }
    // These are the managed settings that it has fetched from a server.
    if let Some(user_file) = &user_file {
        settings.read(&user_file.with_file_name("remote-settings.json"), add_managed);
    }
    settings
}

/// A project can switch telemetry off. It cannot switch it on or send it elsewhere (seen in
/// 2.1.358).
pub fn add_from_project(settings: &mut Settings, document: &Value, source: &str) {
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

fn add(settings: &mut Settings, document: &Value, source: &str) {
    for (name, value) in document["env"].as_object().into_iter().flatten() {
        if proxy::is_variable(name) {
            settings.proxy.set(Setting::new(name, value, source));
        } else if is_relevant(name) {
            settings.set(name, value, source);
        }
    }
    if let Some(value) = document.get(hooks::DISABLED) {
        settings.entries.push(Setting::harmless(hooks::DISABLED, value, source));
    }
    if let Some(value) = document.get(HEADERS_HELPER) {
        settings.set(HEADERS_HELPER, value, source);
    }
    settings.add_hooks(document);
}

fn add_managed(settings: &mut Settings, document: &Value, source: &str) {
    let hooks_before = settings.hooks.len();
    add(settings, document, source);
    settings.has_managed_hook |= settings.hooks.len() > hooks_before;
    if let Some(value) = document.get(hooks::MANAGED_ONLY) {
        settings.entries.push(Setting::harmless(hooks::MANAGED_ONLY, value, source));
    }
    // It is either true, or a list of the things that only plugins may bring.
    let plugins_only = &document[hooks::PLUGINS_ONLY];
    if *plugins_only == true
        || plugins_only.as_array().is_some_and(|list| list.contains(&"hooks".into()))
    {
        settings.entries.push(Setting::harmless(hooks::PLUGINS_ONLY, &true.into(), source));
    }
    // Claude Code prefers the lower case, so ours is beaten only in that spelling.
    for name in [proxy::LOWER, proxy::FOR_GRPC] {
        if let Some(list) = document["env"].get(name) {
            settings.proxy.add_fixed_list(Setting::new(name, list, source));
        }
    }
}

/// The main file, and then its parts in the order of their names.
fn managed_files() -> Vec<PathBuf> {
    let folder = system_folder(MANAGED_FOLDER);
    let mut files = Vec::new();
    if let Ok(entries) = folder.join("managed-settings.d").read_dir() {
        files.extend(entries.flatten().map(|entry| entry.path()));
    }
    files.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    files.insert(0, folder.join("managed-settings.json"));
    files
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.canonicalize(), other.canonicalize()) {
        (Ok(one), Ok(other)) => one == other,
        _ => false,
    }
}
