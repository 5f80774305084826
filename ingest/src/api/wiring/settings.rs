//! One program's telemetry settings and hooks, from every place that has a say, in order of
//! precedence.

use std::path::Path;

use serde_json::Value;

use super::error::WiringError;
use super::file::{SettingsFile, Syntax};
use super::hooks;
use super::proxy::{self, Proxy};
use super::setting::{SHELL, Setting};

#[derive(Clone, Default)]
pub struct Settings {
    /// Later ones win.
    pub entries: Vec<Setting>,
    /// Written in a file that is not allowed to set them.
    pub ignored: Vec<Setting>,
    pub hooks: Vec<OurHook>,
    /// Whether one of them is an administrator's, and so runs where the user's own may not.
    pub has_managed_hook: bool,
    pub proxy: Proxy,
    /// Why a file is missing from the above.
    pub unreadable: Vec<String>,
}

/// A hook that runs spanwatch.
#[derive(Clone)]
pub struct OurHook {
    pub event: String,
    pub command: String,
}

impl Settings {
    /// The relevant variables of this process, and those for proxies.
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
        self.add_file(SettingsFile::read(path), add);
    }

    /// The same for a `.json` file that may have comments.
    pub fn read_jsonc(&mut self, path: &Path, add: fn(&mut Settings, &Value, &str)) {
        self.add_file(SettingsFile::read_as(path, Syntax::Jsonc), add);
    }

    fn add_file(
        &mut self,
        file: Result<SettingsFile, WiringError>,
        add: fn(&mut Settings, &Value, &str),
    ) {
        match file {
            Ok(file) => add(self, &file.value, &file.name()),
            Err(error) => self.unreadable.push(error.to_string()),
        }
    }

    /// Notes the hooks that run spanwatch, also where an entry has others beside them.
    pub fn add_hooks(&mut self, document: &Value) {
        for entry in hooks::entries_in(document) {
            for hook in entry.value["hooks"].as_array().into_iter().flatten() {
                if let Some(command) = hook["command"].as_str()
                    && hooks::is_ours(command)
                {
                    self.hooks.push(OurHook { event: entry.key.clone(), command: command.into() });
                }
            }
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
        self.hooks.iter().any(|hook| hook.event == event && hooks::is_installed(&hook.command))
    }
}
