//! What `setup` gives a wiring, and gets from it.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::Value;

use super::addition::Addition;
use super::file::SettingsFile;
use super::own_file::OwnFile;
use super::settings::Settings;

/// What `setup` has found out before it asks for a plan.
pub struct Setup<'a> {
    /// The user's own settings file.
    pub file: SettingsFile,
    pub settings: &'a Settings,
    /// Where to send OTLP. None if OTLP must be left as it is, and only hooks may be added.
    pub address: Option<SocketAddr>,
    /// Where an earlier `setup` sent it.
    pub earlier_address: Option<SocketAddr>,
    /// What an earlier `setup` put in the file.
    pub written: &'a [Addition],
}

/// All that one `setup` is to do.
#[derive(Default)]
pub struct Plan {
    /// In the order in which they are made.
    pub edits: Vec<Edit>,
    /// What the user should know before agreeing.
    pub notes: Vec<String>,
    /// What the user has to do afterwards.
    pub next_step: Option<&'static str>,
}

impl Plan {
    /// One that only adds hooks. `switched_off` names a setting that keeps them from running.
    pub fn for_hooks(edit: Edit, switched_off: Option<String>) -> Plan {
        let note = switched_off.map(|why| format!("{why}, so these hooks will not run."));
        Plan { edits: vec![edit], notes: Vec::from_iter(note), next_step: None }
    }
}

/// What is to happen to one file.
pub enum Edit {
    /// Adds what is missing, and notes it in the file's receipt. The user's own values stay.
    Add(Wanted),
    /// Takes out what the file's receipt lists.
    TakeOut {
        file: SettingsFile,
        /// Stands in for an element that is removed, if those after it must not move.
        placeholder: Option<Value>,
    },
    /// For a file that is neither JSON nor TOML. No receipt is kept.
    Rewrite(Rewrite),
    /// Writes a whole file, or brings ours up to date. It fails if any other file is there.
    WriteOwn(OwnFile),
    /// Removes what [`Edit::WriteOwn`] wrote at this path, unless the user has changed it.
    RemoveOwn(PathBuf),
}

/// What a settings file should hold.
pub struct Wanted {
    pub file: SettingsFile,
    pub telemetry: Option<Telemetry>,
    /// One is left out if the user already runs spanwatch on its event, in a way of their own.
    pub hooks: Vec<Addition>,
    /// Hook events whose very name the agent may reject. Our hooks on them are removed.
    pub rejected_events: Vec<&'static str>,
}

/// The settings that send OTLP to an address.
pub struct Telemetry {
    pub address: SocketAddr,
    pub additions: Vec<Addition>,
}

/// A file's new text, with the lines that tell the user of it.
pub struct Rewrite {
    pub file: SettingsFile,
    pub text: String,
    pub removes_file: bool,
    /// These two hold only our own values, since a diff's context could hold the user's keys.
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

/// What `setup` must have written in a file, judged by its form.
#[derive(Default)]
pub struct Recognised {
    pub telemetry: Option<Telemetry>,
    pub hooks: Vec<Addition>,
}

impl Wanted {
    pub fn nothing_in(file: SettingsFile) -> Wanted {
        Wanted { file, telemetry: None, hooks: Vec::new(), rejected_events: Vec::new() }
    }
}

impl Rewrite {
    /// It changes nothing yet.
    pub fn new(file: SettingsFile) -> Rewrite {
        let text = file.text().to_owned();
        Rewrite { file, text, removes_file: false, removed: Vec::new(), added: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }
}
