//! Gemini CLI's settings, from its files, a `.env` and the shell.
//!
//! A setting that a variable can override is listed under the variable's name.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::telemetry::{ENABLED, ENDPOINT, LOG_PROMPTS, OUTFILE, PROTOCOL, TARGET};
use crate::agents::gemini_cli::installation::{self, INSTALLATION};
use crate::api::Places;
use crate::api::wiring::{Setting, Settings, SettingsFile, otel, system_folder};

pub const HOOKS_ENABLED: &str = "hooksConfig.enabled";
pub const HOOKS_DISABLED: &str = "hooksConfig.disabled";
pub const FOLDER_TRUST: &str = "security.folderTrust.enabled";
pub const SANDBOX: &str = "GEMINI_SANDBOX";

/// Each with its place in a settings file.
const NAMES: [(&str, &str); 10] = [
    (ENABLED, "/telemetry/enabled"),
    (TARGET, "/telemetry/target"),
    (ENDPOINT, "/telemetry/otlpEndpoint"),
    (PROTOCOL, "/telemetry/otlpProtocol"),
    (LOG_PROMPTS, "/telemetry/logPrompts"),
    (OUTFILE, "/telemetry/outfile"),
    (SANDBOX, "/tools/sandbox"),
    (HOOKS_ENABLED, "/hooksConfig/enabled"),
    (HOOKS_DISABLED, "/hooksConfig/disabled"),
    (FOLDER_TRUST, "/security/folderTrust/enabled"),
];
const HARMLESS: [&str; 5] = [ENABLED, TARGET, SANDBOX, HOOKS_ENABLED, FOLDER_TRUST];
const SYSTEM_FOLDER: &str = if cfg!(target_os = "macos") {
    "Library/Application Support/GeminiCli"
} else {
    "etc/gemini-cli"
};

pub fn read() -> Settings {
    let places = Places::of_this_process();
    let shell = Settings::of_shell(is_relevant_variable);
    let mut settings = Settings { proxy: shell.proxy, ..Settings::default() };

    let named = |variable: &str| places.variables.get(variable).cloned();
    let system = named("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
        .unwrap_or_else(|| system_folder(SYSTEM_FOLDER).join("settings.json"));
    let defaults = named("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        .unwrap_or_else(|| system.with_file_name("system-defaults.json"));
    settings.read_jsonc(&defaults, add);
    let user_file = INSTALLATION.user_file().ok();
    if let Some(file) = &user_file {
        settings.read_jsonc(file, add);
    }
    let project_file = places.cwd.as_ref().map(|cwd| cwd.join(INSTALLATION.settings_file));
    if let Some(file) = project_file.filter(|file| Some(file) != user_file.as_ref()) {
        settings.read_jsonc(&file, add_from_project);
    }
    settings.read_jsonc(&system, add);

    if let Some(Ok(file)) = env_file(&places).as_deref().map(SettingsFile::read_unparsed) {
        for (name, value) in file.assignments() {
            if is_relevant_variable(name) {
                set(&mut settings, name, &value.into(), &file.name());
            }
        }
    }
    for variable in shell.entries {
        set(&mut settings, &variable.name, &variable.value.into(), &variable.source);
    }
    settings
}

fn is_relevant_variable(name: &str) -> bool {
    name.starts_with("GEMINI_TELEMETRY_")
        || [otel::ENDPOINT, otel::HEADERS, SANDBOX].contains(&name)
}

fn add(settings: &mut Settings, document: &Value, source: &str) {
    for (name, pointer) in NAMES {
        if let Some(value) = document.pointer(pointer) {
            set(settings, name, value, source);
        }
    }
    settings.add_hooks(document);
}

/// A project has no say in whether it is trusted.
fn add_from_project(settings: &mut Settings, document: &Value, source: &str) {
    add(settings, document, source);
    settings.entries.retain(|setting| setting.name != FOLDER_TRUST || setting.source != source);
}

fn set(settings: &mut Settings, name: &str, value: &Value, source: &str) {
    if HARMLESS.contains(&name) {
        settings.entries.push(Setting::harmless(name, value, source));
    } else {
        settings.set(name, value, source);
    }
}

/// Only the nearest one is read.
fn env_file(places: &Places) -> Option<PathBuf> {
    let home = installation::folder(places)?;
    let folders = places.cwd.iter().flat_map(|cwd| cwd.ancestors()).chain(home.parent());
    let in_folder = |folder: &Path| [folder.join(".gemini/.env"), folder.join(".env")];
    folders.flat_map(in_folder).find(|path| path.is_file())
}
