//! What `setup` added to a settings file, kept outside that file so that `--undo` removes this and
//! nothing else. Without it, as on a machine that got the settings from another, what `setup`
//! writes is known by its form.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spanwatch_ingest::api::wiring::{Addition, SettingsFile, Syntax, Wiring};

use super::edit;
use super::file::{shown, write_atomically};

/// Released versions have stored these fields, so their names and forms must stay.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub additions: Vec<Addition>,
    /// Where the additions send OTLP.
    pub address: Option<SocketAddr>,
    pub made_file: bool,
    /// How many of the folders above the file were made for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folders_made: Option<usize>,
    /// What the file held, if that was nothing but blank space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blank_text: Option<String>,
    /// Those that were not there before. Outer ones come first.
    made: Vec<Container>,
}

/// A section of a settings file, or a list in one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredContainer", into = "StoredContainer")]
enum Container {
    Section { section: String },
    List { section: String, key: String },
}

/// `["hooks", null]` or `["hooks", "Stop"]`.
type StoredContainer = (String, Option<String>);

impl Receipt {
    /// What is on record for this file, along with what can be recognised in it.
    pub fn of(wiring: &dyn Wiring, file: &SettingsFile) -> Receipt {
        let mut receipt = Receipt::on_record(&file.path);
        let recognised = wiring.recognise(file);
        let is_lost = receipt.additions.is_empty();
        if is_lost && let Some(mut telemetry) = recognised.telemetry {
            receipt.address = Some(telemetry.address);
            telemetry.additions.retain(|addition| addition.is_in(&file.value));
            receipt.adopt(telemetry.additions);
        }
        let mut hooks = recognised.hooks;
        hooks.retain(|hook| !receipt.additions.contains(hook));
        receipt.adopt(hooks);
        receipt
    }

    /// Empty if `setup` has not touched this settings file, or the receipt cannot be read.
    pub fn on_record(settings: &Path) -> Receipt {
        load(settings).unwrap_or_else(|error| {
            log::warn!("the receipt of `setup` is ignored: {error:#}");
            Receipt::default()
        })
    }

    /// Where `setup` last pointed this agent.
    pub fn address_of(wiring: &dyn Wiring) -> Option<SocketAddr> {
        let file = wiring.user_file().ok()?;
        Receipt::of(wiring, &file).address
    }

    /// What `setup` wrote under the same name as `wanted`, if the document still has it.
    pub fn written(&self, document: &Value, wanted: &Addition) -> Option<&Addition> {
        self.additions.iter().find(|old| old.name() == wanted.name() && old.is_in(document))
    }

    pub fn save(&self, settings: &Path) -> Result<()> {
        let path = location(settings)?;
        let saved = if !self.additions.is_empty() {
            write_atomically(&path, &serde_json::to_string_pretty(self)?)
        } else if path.exists() {
            std::fs::remove_file(&path)
        } else {
            Ok(())
        };
        saved.with_context(|| format!("cannot write {}", shown(&path)))
    }

    /// Returns the text with the addition, and notes it.
    pub fn add(&mut self, syntax: Syntax, text: &str, addition: &Addition) -> Result<String> {
        let document = syntax.parse(text)?;
        if document.get(&addition.section).is_none() {
            self.made.push(Container::section_of(addition));
        }
        if addition.is_element && addition.current(&document).is_none() {
            self.made.push(Container::list_of(addition));
        }
        self.additions.retain(|earlier| earlier.name() != addition.name());
        self.additions.push(addition.clone());
        edit::add(syntax, text, addition)
    }

    /// Returns the text with `new` in the place of `old`, and notes it.
    pub fn replace(
        &mut self,
        syntax: Syntax,
        text: &str,
        old: &Addition,
        new: &Addition,
    ) -> Result<String> {
        self.additions.retain(|earlier| earlier != old);
        self.additions.push(new.clone());
        edit::replace(syntax, text, old, new)
    }

    /// Returns the text without those sections and lists that `setup` made and that are empty now.
    pub fn prune(&self, syntax: Syntax, text: &str) -> Result<String> {
        let mut text = text.to_owned();
        for container in self.made.iter().rev() {
            text = match container {
                Container::Section { section } => {
                    edit::remove_section_if_empty(syntax, &text, section)?
                }
                Container::List { section, key } => {
                    edit::remove_list_if_empty(syntax, &text, section, key)?
                }
            };
        }
        Ok(text)
    }

    /// Notes additions that were not on record. Their sections and lists count as made by `setup`.
    fn adopt(&mut self, additions: Vec<Addition>) {
        for addition in additions {
            let section = Container::section_of(&addition);
            if !self.made.contains(&section) {
                self.made.push(section);
            }
            if addition.is_element {
                self.made.push(Container::list_of(&addition));
            }
            self.additions.push(addition);
        }
    }
}

impl Container {
    fn section_of(addition: &Addition) -> Container {
        Container::Section { section: addition.section.clone() }
    }

    fn list_of(addition: &Addition) -> Container {
        Container::List { section: addition.section.clone(), key: addition.key.clone() }
    }
}

impl From<StoredContainer> for Container {
    fn from((section, key): StoredContainer) -> Container {
        match key {
            Some(key) => Container::List { section, key },
            None => Container::Section { section },
        }
    }
}

impl From<Container> for StoredContainer {
    fn from(container: Container) -> StoredContainer {
        match container {
            Container::Section { section } => (section, None),
            Container::List { section, key } => (section, Some(key)),
        }
    }
}

fn load(settings: &Path) -> Result<Receipt> {
    let file = SettingsFile::read(&location(settings)?)?;
    Receipt::deserialize(&file.value).with_context(|| format!("cannot parse {}", file.name()))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_released_form_is_read_and_written() {
        let stored = json!({
            "additions": [{"section": "hooks", "key": "Stop", "value": {}, "is_element": true}],
            "address": "127.0.0.1:4318",
            "made_file": true,
            "made": [["hooks", null], ["hooks", "Stop"]],
        });
        let receipt = Receipt::deserialize(&stored).unwrap();
        assert_eq!(receipt.prune(Syntax::Json, r#"{"hooks": {"Stop": []}}"#).unwrap(), "{}");
        assert_eq!(serde_json::to_value(&receipt).unwrap(), stored);
    }
}
