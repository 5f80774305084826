//! What `setup` added to a settings file, kept outside that file so that `--undo` removes this and nothing else.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::edit::{self, Addition};
use super::file::{Format, SettingsFile, write_atomically};
use super::{Agent, shown};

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
    /// Empty if `setup` has not touched this file.
    pub fn load(settings: &Path) -> Result<Receipt> {
        let path = location(settings)?;
        serde_json::from_value(SettingsFile::read(&path)?.value)
            .with_context(|| format!("cannot parse {}", shown(&path)))
    }

    pub fn address_of(agent: Agent) -> Option<SocketAddr> {
        Receipt::load(&agent.user_file().ok()?).ok()?.address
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

    /// Returns the text without the additions, or None if nothing is left of a file that `setup` made.
    pub fn undo(&self, format: Format, text: &str) -> Result<Option<String>> {
        let mut text = text.to_owned();
        for addition in self.additions.iter().rev() {
            text = edit::remove(format, &text, addition)?;
        }
        for (section, key) in self.made.iter().rev() {
            text = edit::prune(format, &text, section, key.as_deref())?;
        }
        let is_blank = text.chars().all(|c| c.is_whitespace() || "{}".contains(c));
        Ok((!self.made_file || !is_blank).then_some(text))
    }
}

/// There is one for each settings file, since a variable can move an agent's folder.
fn location(settings: &Path) -> Result<PathBuf> {
    let state = etcetera::base_strategy::Xdg::new()?.state_dir().context("there is no home folder")?;
    let name = format!("setup-{:016x}.json", spanwatch_model::hash(settings.as_os_str().as_encoded_bytes()));
    Ok(state.join("spanwatch").join(name))
}
