//! What `setup` is about to do to one file. It is worked out in full, so that it can be shown
//! before it is made.

use anyhow::Result;

use super::edit::Addition;
use super::file::SettingsFile;
use super::receipt::Receipt;
use super::settings::{Settings, is_installed};
use super::{Agent, edit};
use crate::hooks::wiring;

/// All that one run of `setup` does.
pub struct Plan {
    /// In the order in which they are made.
    pub changes: Vec<Change>,
    /// What the user should know before agreeing.
    pub notes: Vec<String>,
    pub next_step: Option<&'static str>,
}

pub struct Change {
    pub file: SettingsFile,
    /// The file's new text.
    pub text: String,
    pub removes_file: bool,
    /// Lines for the user. They hold only our own values, since a diff's context could hold the
    /// user's keys.
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// Sentences about what is left as the user has it.
    pub kept: Vec<String>,
    /// The receipt to keep from now on. None for a file that needs none.
    receipt: Option<Receipt>,
}

impl Change {
    /// It changes nothing yet.
    pub fn new(file: SettingsFile) -> Change {
        let text = file.text().to_owned();
        Change {
            file,
            text,
            removes_file: false,
            removed: vec![],
            added: vec![],
            kept: vec![],
            receipt: None,
        }
    }

    /// Adds what is missing, and replaces in its place what an earlier run wrote for another port
    /// or path.
    pub fn wire(file: SettingsFile, mut receipt: Receipt, wanted: &[Addition]) -> Result<Change> {
        let mut change = Change::new(file);
        let format = change.file.format;
        for addition in wanted {
            if addition.is_in(&change.file.value) {
                continue;
            }
            if let Some(old) = outdated(&change.file, &receipt, addition) {
                change.text = receipt.replace(format, &change.text, &old, addition)?;
                change.removed.push(old.described(format));
            } else if !addition.is_element && addition.current(&change.file.value).is_some() {
                let name = addition.name();
                change.kept.push(format!(
                    "Keeping your own {name}. `spanwatch doctor` says if it is in the way."
                ));
                continue;
            } else {
                change.text = receipt.add(format, &change.text, addition)?;
            }
            change.added.push(addition.described(format));
        }
        receipt.made_file |= change.file.text.is_none();
        change.receipt = Some(receipt);
        Ok(change)
    }

    /// Takes our hooks off these events, and then the events themselves, since an agent may reject
    /// the very name.
    pub fn remove_events(&mut self, events: &[&str]) -> Result<()> {
        let format = self.file.format;
        for hook in Addition::hooks_in(&self.file.value) {
            if !events.contains(&hook.key.as_str()) || wiring::command_of(&hook.value).is_none() {
                continue;
            }
            self.text = edit::remove(format, &self.text, &hook)?;
            self.text = edit::prune(format, &self.text, &hook.section, Some(&hook.key))?;
            self.removed.push(hook.described(format));
            if let Some(receipt) = &mut self.receipt {
                receipt.additions.retain(|addition| *addition != hook);
            }
        }
        Ok(())
    }

    /// Takes out what `setup` added, unless the user has changed it since.
    pub fn undo(agent: Agent, file: SettingsFile) -> Result<Change> {
        let receipt = Receipt::of(agent, &file);
        let mut change = Change::new(file);
        let format = change.file.format;
        for addition in &receipt.additions {
            if addition.is_in(&change.file.value) {
                change.removed.push(addition.described(format));
            } else if addition.current(&change.file.value).is_some() {
                change
                    .kept
                    .push(format!("Keeping {}, which has been changed since.", addition.name()));
            }
        }
        for addition in receipt.additions.iter().rev() {
            change.take_out(agent, addition)?;
        }
        change.text = receipt.prune(format, &change.text)?;
        let is_blank =
            change.text.chars().all(|letter| letter.is_whitespace() || "{}".contains(letter));
        change.removes_file = receipt.made_file && is_blank;
        change.receipt = Some(Receipt::default());
        Ok(change)
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }

    pub fn make(&self) -> Result<()> {
        let text = if self.removes_file { None } else { Some(self.text.as_str()) };
        let Some(receipt) = &self.receipt else { return self.file.replace(text) };
        // The receipt goes first, so that nothing is ever added that it does not list.
        let earlier = Receipt::load(&self.file.path).unwrap_or_default();
        receipt.save(&self.file.path)?;
        let replaced = self.file.replace(text);
        if replaced.is_err() {
            earlier.save(&self.file.path).ok();
        }
        replaced
    }

    fn take_out(&mut self, agent: Agent, addition: &Addition) -> Result<()> {
        let format = self.file.format;
        let is_followed = addition.is_followed_in(&format.parse(&self.text)?);
        self.text = match agent.hook_placeholder() {
            Some(placeholder) if is_followed => edit::replace(
                format,
                &self.text,
                addition,
                &Addition { value: placeholder, ..addition.clone() },
            )?,
            _ => edit::remove(format, &self.text, addition)?,
        };
        Ok(())
    }
}

/// Leaves out the hooks for events on which the user already runs spanwatch in a way of their own.
pub fn without_hand_wired(
    mut hooks: Vec<Addition>,
    file: &SettingsFile,
    receipt: &Receipt,
    settings: &Settings,
) -> Vec<Addition> {
    hooks.retain(|hook| !settings.has_hook(&hook.key) || outdated(file, receipt, hook).is_some());
    hooks
}

/// What stands in the place of `wanted`: a value that `setup` wrote, or a hook whose spanwatch is
/// gone.
fn outdated(file: &SettingsFile, receipt: &Receipt, wanted: &Addition) -> Option<Addition> {
    if let Some(written) = receipt.written(&file.value, wanted) {
        return Some(written.clone());
    }
    let is_dead = |hook: &Addition| {
        wiring::command_of(&hook.value).is_some_and(|command| !is_installed(command))
    };
    Addition::hooks_in(&file.value)
        .into_iter()
        .find(|hook| hook.name() == wanted.name() && is_dead(hook))
}
