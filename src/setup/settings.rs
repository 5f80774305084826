//! One program's telemetry settings and hooks, from every place that has a say, in order of
//! precedence.

use std::path::Path;

use serde_json::Value;

use super::endpoint::Endpoint;
use super::file::SettingsFile;
use super::proxy;
use super::proxy::Proxy;

pub const SHELL: &str = "this shell";

/// Only values with these in their names are printed. Any other could be a key.
const HARMLESS: &str = "EXPORTER PROTOCOL INTERVAL DELAY TIMEOUT COMPRESSION SAMPLER DISABLED TELEMETRY BETA DETAILED \
                        PROMPT PROMPTS RESPONSES DETAILS CONTENT DISABLEALLHOOKS ALLOWMANAGEDHOOKSONLY \
                        STRICTPLUGINONLYCUSTOMIZATION SIMPLE MODE HOOKS ONLY";

#[derive(Default)]
pub struct Settings {
    /// Later ones win.
    pub entries: Vec<Setting>,
    /// Written in a file that is not allowed to set them.
    pub ignored: Vec<Setting>,
    /// The event and command of each hook that runs spanwatch.
    pub hooks: Vec<(String, String)>,
    /// Whether one of them is an administrator's, and so runs where the user's own may not.
    pub has_managed_hook: bool,
    pub proxy: Proxy,
    /// Why a file is missing from the above.
    pub unreadable: Vec<String>,
}

#[derive(Clone)]
pub struct Setting {
    pub name: String,
    /// Print [`Setting::shown`], and never this.
    pub value: String,
    pub source: String,
}

impl Settings {
    pub fn of_shell(is_relevant: impl Fn(&str) -> bool) -> Settings {
        let mut settings = Settings::default();
        for (name, value) in std::env::vars_os() {
            let Some(name) = name.to_str() else { continue };
            let variable = Setting::new(name, &value.to_string_lossy().into(), SHELL);
            if proxy::is_variable(name) {
                settings.proxy.set(variable);
            } else if is_relevant(name) {
                settings.entries.push(variable);
            }
        }
        settings
    }

    pub fn set(&mut self, name: &str, value: &Value, source: &str) {
        self.entries.push(Setting::new(name, value, source));
    }

    /// Hands a file's content to `add`, with the file's name.
    pub fn read(&mut self, path: &Path, add: fn(&mut Settings, &Value, &str)) {
        match SettingsFile::read(path) {
            Ok(file) => add(self, &file.value, &super::shown(path)),
            Err(error) => self.unreadable.push(format!("{error:#}")),
        }
    }

    /// Both agents keep hooks as `hooks.<Event>[].hooks[].command`.
    pub fn add_hooks(&mut self, document: &Value) {
        for (event, groups) in document["hooks"].as_object().into_iter().flatten() {
            let hooks = groups
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|group| group["hooks"].as_array())
                .flatten();
            let ours = hooks
                .filter_map(|hook| hook["command"].as_str())
                .filter(|it| crate::hooks::wiring::is_ours(it));
            self.hooks.extend(ours.map(|command| (event.clone(), command.to_owned())));
        }
    }

    /// The setting in force. OpenTelemetry takes an empty value for none.
    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.entries
            .iter()
            .rfind(|setting| setting.name == name)
            .filter(|setting| !setting.value.trim().is_empty())
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.get(name).map(|setting| setting.value.trim())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(Setting::is_on)
    }

    /// The setting that takes the place of the one at this index.
    pub fn overriding(&self, index: usize) -> Option<&Setting> {
        self.entries[index + 1..].iter().rfind(|later| later.name == self.entries[index].name)
    }

    /// Whether the event already runs a spanwatch that is still installed.
    pub fn has_hook(&self, event: &str) -> bool {
        self.hooks.iter().any(|(hooked, command)| hooked == event && is_installed(command))
    }
}

impl Setting {
    pub fn new(name: &str, value: &Value, source: &str) -> Setting {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Setting { name: name.to_owned(), value, source: source.to_owned() }
    }

    pub fn is_on(&self) -> bool {
        matches!(self.value.trim().to_lowercase().as_str(), "1" | "true" | "yes" | "on")
    }

    pub fn is_off(&self) -> bool {
        matches!(self.value.trim().to_lowercase().as_str(), "0" | "false" | "no" | "off" | "none")
    }

    pub fn shown(&self) -> String {
        let last_word = self.name.rsplit(['_', '.']).next().unwrap_or_default().to_uppercase();
        let is_harmless = HARMLESS.split_whitespace().any(|word| word == last_word);
        let is_word = self.value.chars().all(|c| c.is_ascii_alphanumeric() || " ,/_-.".contains(c));
        match last_word.as_str() {
            _ if self.name.to_uppercase().contains("HEADERS") => "(hidden)".into(),
            "ENDPOINT" => Endpoint::new(&self.value).shown(),
            _ if is_harmless && is_word => self.value.clone(),
            _ => "(hidden)".into(),
        }
    }

    /// For a sentence.
    pub fn described(&self) -> String {
        format!("{}={} in {}", self.name, self.shown(), self.source)
    }
}

/// Whether the program that a hook's command names is there.
pub fn is_installed(command: &str) -> bool {
    shlex::Shlex::new(command)
        .next()
        .is_some_and(|program| !program.starts_with('/') || Path::new(&program).exists())
}
