//! What `setup` added to a settings file, kept outside that file so that `--undo` removes this and
//! nothing else. Without it, as on a machine that got the settings from another, what `setup`
//! writes is known by its form.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::Addition;
use super::file::{Format, SettingsFile, write_atomically};
use super::{Agent, edit, shown};
use crate::hooks::wiring;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub additions: Vec<Addition>,
    /// Where the additions send OTLP.
    pub address: Option<SocketAddr>,
    pub made_file: bool,
    /// Sections, and lists in them, that were not there before. Outer ones come first.
    made: Vec<(String, Option<String>)>,
}

impl Receipt {
    /// What is on record for this file, along with what can be recognised in it.
    pub fn of(agent: Agent, file: &SettingsFile) -> Receipt {
        let mut receipt = Receipt::load(&file.path).unwrap_or_default();
        let is_lost = receipt.additions.is_empty();
        let mut hooks = Addition::hooks_in(&file.value);
        hooks.retain(|hook| {
            wiring::command_of(&hook.value).is_some_and(|it| hook.value == agent.hook_entry(it))
        });
        if is_lost && let Some((address, telemetry)) = agent.recognise_telemetry(file) {
            receipt.address = Some(address);
            receipt.adopt(
                telemetry.into_iter().filter(|addition| addition.is_in(&file.value)).collect(),
            );
        }
        hooks.retain(|hook| !receipt.additions.contains(hook));
        receipt.adopt(hooks);
        receipt
    }

    /// What is on record. Empty if `setup` has not touched this file.
    pub fn load(settings: &Path) -> Result<Receipt> {
        let path = location(settings)?;
        serde_json::from_value(SettingsFile::read(&path)?.value)
            .with_context(|| format!("cannot parse {}", shown(&path)))
    }

    pub fn address_of(agent: Agent) -> Option<SocketAddr> {
        let file = SettingsFile::read(&agent.user_file().ok()?).ok()?;
        Receipt::of(agent, &file).address
    }

    /// What `setup` wrote under the same name as `wanted`, if the document still has it.
    pub fn written(&self, document: &Value, wanted: &Addition) -> Option<&Addition> {
        self.additions.iter().find(|old| old.name() == wanted.name() && old.is_in(document))
    }

    pub fn save(&self, settings: &Path) -> Result<()> {
        let path = location(settings)?;
        let saved = match &self.additions[..] {
            [] if path.exists() => std::fs::remove_file(&path),
            [] => Ok(()),
            _ => write_atomically(&path, &serde_json::to_string_pretty(self)?),
        };
        saved.with_context(|| format!("cannot write {}", shown(&path)))
    }

    /// Returns the text with the addition, and notes it.
    pub fn add(&mut self, format: Format, text: &str, addition: &Addition) -> Result<String> {
        let document = format.parse(text)?;
        if document.get(&addition.section).is_none() {
            self.made.push((addition.section.clone(), None));
        }
        if addition.is_element && addition.current(&document).is_none() {
            self.made.push((addition.section.clone(), Some(addition.key.clone())));
        }
        self.additions.retain(|earlier| earlier.name() != addition.name());
        self.additions.push(addition.clone());
        edit::add(format, text, addition)
    }

    /// Returns the text with `new` in the place of `old`, and notes it.
    pub fn replace(
        &mut self,
        format: Format,
        text: &str,
        old: &Addition,
        new: &Addition,
    ) -> Result<String> {
        self.additions.retain(|earlier| earlier != old);
        self.additions.push(new.clone());
        edit::replace(format, text, old, new)
    }

    /// Returns the text without those sections and lists that `setup` made and that are empty now.
    pub fn prune(&self, format: Format, text: &str) -> Result<String> {
        let mut text = text.to_owned();
        for (section, key) in self.made.iter().rev() {
            text = edit::prune(format, &text, section, key.as_deref())?;
        }
        Ok(text)
    }

    /// Notes additions that were not on record. Their sections and lists count as made by `setup`.
    fn adopt(&mut self, additions: Vec<Addition>) {
        for addition in additions {
            let section = (addition.section.clone(), None);
            if !self.made.contains(&section) {
                self.made.push(section);
            }
            if addition.is_element {
                self.made.push((addition.section.clone(), Some(addition.key.clone())));
            }
            self.additions.push(addition);
        }
    }
}

/// There is one for each settings file, since a variable can move an agent's folder.
fn location(settings: &Path) -> Result<PathBuf> {
    let state =
        etcetera::base_strategy::Xdg::new()?.state_dir().context("there is no home folder")?;
    let name = format!(
        "setup-{:016x}.json",
        spanwatch_model::hash(settings.as_os_str().as_encoded_bytes())
    );
    Ok(state.join("spanwatch").join(name))
}
