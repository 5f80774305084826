//! What `setup` is about to do to one file. It is worked out in full, so that it can be shown
//! before it is made.

use anyhow::Result;
use serde_json::Value;
use spanwatch_ingest::api::wiring::{
    Addition, Edit, Rewrite, Settings, SettingsFile, Syntax, Wanted, Wiring, hooks,
};

use super::receipt::Receipt;
use super::{edit, file, own_file};

pub struct Change {
    pub rewrite: Rewrite,
    /// Sentences about what is left as the user has it.
    pub kept: Vec<String>,
    bookkeeping: Bookkeeping,
}

/// What goes with the change of the file itself.
enum Bookkeeping {
    None,
    /// The receipt to keep from now on.
    Receipt(Receipt),
    /// The receipt goes, and so do the folders that were made for the file, if they are empty.
    Undone {
        folders_made: usize,
    },
    /// A file of our own goes, and so do the folders that were made for it.
    TidyUp {
        folders_made: usize,
    },
}

impl Change {
    /// `settings` are all of the agent's, from every file.
    pub fn of(edit: Edit, wiring: &dyn Wiring, settings: &Settings) -> Result<Change> {
        match edit {
            Edit::Add(wanted) => {
                let receipt = Receipt::of(wiring, &wanted.file);
                add(wanted, receipt, settings)
            }
            Edit::TakeOut { file, placeholder } => {
                let receipt = Receipt::of(wiring, &file);
                take_out(file, &receipt, placeholder.as_ref())
            }
            Edit::Rewrite(rewrite) => Ok(Change::plain(rewrite)),
            Edit::WriteOwn(wanted) => Ok(Change::plain(own_file::writing(&wanted)?)),
            Edit::RemoveOwn(path) => {
                let removal = own_file::removal(&path)?;
                Ok(Change {
                    rewrite: removal.rewrite,
                    kept: Vec::from_iter(removal.kept),
                    bookkeeping: Bookkeeping::TidyUp { folders_made: removal.folders_made },
                })
            }
        }
    }

    fn plain(rewrite: Rewrite) -> Change {
        Change { rewrite, kept: Vec::new(), bookkeeping: Bookkeeping::None }
    }

    pub fn is_empty(&self) -> bool {
        self.rewrite.is_empty()
    }

    pub fn make(&self) -> Result<()> {
        match &self.bookkeeping {
            Bookkeeping::None => file::write(&self.rewrite),
            Bookkeeping::Receipt(receipt) => self.make_with(receipt),
            Bookkeeping::Undone { .. } => self.make_with(&Receipt::default()),
            Bookkeeping::TidyUp { .. } => file::write(&self.rewrite),
        }
    }

    /// This comes after all changes, since another may be to a file in the same folder.
    pub fn tidy_up(&self) {
        let path = &self.rewrite.file.path;
        match self.bookkeeping {
            Bookkeeping::None | Bookkeeping::Receipt(_) => {}
            Bookkeeping::Undone { folders_made } => file::remove_empty_folders(path, folders_made),
            Bookkeeping::TidyUp { folders_made } => own_file::tidy_up(path, folders_made),
        }
    }

    fn make_with(&self, receipt: &Receipt) -> Result<()> {
        // The receipt goes first, so that nothing is ever added that it does not list.
        let path = &self.rewrite.file.path;
        let earlier = Receipt::on_record(path);
        receipt.save(path)?;
        let written = file::write(&self.rewrite);
        if written.is_err()
            && let Err(error) = earlier.save(path)
        {
            log::warn!("the earlier receipt was not restored: {error:#}");
        }
        written
    }
}

/// Adds what is missing, and replaces in its place what an earlier run wrote for another port or
/// path.
fn add(wanted: Wanted, mut receipt: Receipt, settings: &Settings) -> Result<Change> {
    let mut additions = Vec::new();
    if let Some(telemetry) = wanted.telemetry {
        receipt.address = Some(telemetry.address);
        additions = telemetry.additions;
    }
    for hook in wanted.hooks {
        // The user may already run spanwatch on this event, in a way of their own.
        if !settings.has_hook(&hook.key) || outdated(&wanted.file, &receipt, &hook).is_some() {
            additions.push(hook);
        }
    }

    let syntax = wanted.file.syntax;
    let mut rewrite = Rewrite::new(wanted.file);
    let mut kept = Vec::new();
    for addition in &additions {
        if addition.is_in(&rewrite.file.value) {
            continue;
        }
        if let Some(old) = outdated(&rewrite.file, &receipt, addition) {
            rewrite.text = receipt.replace(syntax, &rewrite.text, &old, addition)?;
            rewrite.removed.push(described(&old, syntax));
            rewrite.added.push(described(addition, syntax));
        } else if !addition.is_element && addition.current(&rewrite.file.value).is_some() {
            let name = addition.name();
            kept.push(format!(
                "Keeping your own {name}. `spanwatch doctor` says if it is in the way."
            ));
        } else {
            rewrite.text = receipt.add(syntax, &rewrite.text, addition)?;
            rewrite.added.push(described(addition, syntax));
        }
    }
    match &rewrite.file.text {
        None => {
            receipt.made_file = true;
            receipt.folders_made = Some(file::missing_folders(&rewrite.file.path));
        }
        Some(text) if text.trim().is_empty() => receipt.blank_text = Some(text.clone()),
        Some(_) => {}
    }
    remove_events(&mut rewrite, &mut receipt, &wanted.rejected_events)?;
    Ok(Change { rewrite, kept, bookkeeping: Bookkeeping::Receipt(receipt) })
}

/// Takes our hooks off these events, and then the events themselves, since an agent may reject the
/// very name.
fn remove_events(rewrite: &mut Rewrite, receipt: &mut Receipt, events: &[&str]) -> Result<()> {
    let syntax = rewrite.file.syntax;
    for hook in hooks::entries_in(&rewrite.file.value) {
        if !events.contains(&hook.key.as_str()) || hooks::command_of(&hook).is_none() {
            continue;
        }
        rewrite.text = edit::remove(syntax, &rewrite.text, &hook)?;
        rewrite.text = edit::remove_list_if_empty(syntax, &rewrite.text, &hook.section, &hook.key)?;
        rewrite.removed.push(described(&hook, syntax));
        receipt.additions.retain(|addition| *addition != hook);
    }
    Ok(())
}

/// Takes out what `setup` added, unless the user has changed it since.
fn take_out(file: SettingsFile, receipt: &Receipt, placeholder: Option<&Value>) -> Result<Change> {
    let syntax = file.syntax;
    let mut rewrite = Rewrite::new(file);
    let mut kept = Vec::new();
    for addition in &receipt.additions {
        if addition.is_in(&rewrite.file.value) {
            rewrite.removed.push(described(addition, syntax));
        } else if addition.current(&rewrite.file.value).is_some() {
            kept.push(format!("Keeping {}, which has been changed since.", addition.name()));
        }
    }
    for addition in receipt.additions.iter().rev() {
        if let Some(placeholder) = placeholder
            && is_followed(addition, &syntax.parse(&rewrite.text)?)
        {
            let stand_in = Addition { value: placeholder.clone(), ..addition.clone() };
            rewrite.text = edit::replace(syntax, &rewrite.text, addition, &stand_in)?;
        } else {
            rewrite.text = edit::remove(syntax, &rewrite.text, addition)?;
        }
    }
    rewrite.text = receipt.prune(syntax, &rewrite.text)?;
    let is_blank =
        rewrite.text.chars().all(|letter| letter.is_whitespace() || "{}".contains(letter));
    rewrite.removes_file = receipt.made_file && is_blank;
    if is_blank && let Some(text) = &receipt.blank_text {
        rewrite.text.clone_from(text);
    }
    let folders_made = receipt.folders_made.unwrap_or(0);
    Ok(Change { rewrite, kept, bookkeeping: Bookkeeping::Undone { folders_made } })
}

/// What stands in the place of `wanted`: a value that `setup` wrote, or a hook whose spanwatch is
/// gone.
fn outdated(file: &SettingsFile, receipt: &Receipt, wanted: &Addition) -> Option<Addition> {
    if let Some(written) = receipt.written(&file.value, wanted) {
        return Some(written.clone());
    }
    let is_dead = |hook: &Addition| {
        hooks::command_of(hook).is_some_and(|command| !hooks::is_installed(command))
    };
    let entries = hooks::entries_in(&file.value);
    entries.into_iter().find(|hook| hook.name() == wanted.name() && is_dead(hook))
}

/// Whether it is an element with others after it.
fn is_followed(addition: &Addition, document: &Value) -> bool {
    let length = addition.current(document).and_then(Value::as_array).map_or(0, Vec::len);
    addition.index_in(document).is_some_and(|index| index + 1 < length)
}

/// One line, for the user to read.
fn described(addition: &Addition, syntax: Syntax) -> String {
    let list = if addition.is_element { "[]" } else { "" };
    let value = match syntax {
        Syntax::Json | Syntax::Jsonc => addition.value.to_string(),
        Syntax::Toml => addition.toml_value().to_string(),
    };
    format!("{}{list} = {value}", addition.name())
}
