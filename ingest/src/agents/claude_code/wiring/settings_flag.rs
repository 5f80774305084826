//! Claude Code's `--settings`. Only the last one counts, so ours has to be merged with the user's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::api::wiring::{Addition, Host, SettingsFile, Syntax, WiringError};

pub enum SettingsFlag {
    Absent,
    Inline(Value),
    File(Value),
}

impl SettingsFlag {
    /// Removes each one from the arguments, and reads the last.
    pub fn take_from(args: &mut Vec<OsString>) -> Result<SettingsFlag, WiringError> {
        let mut words = std::mem::take(args).into_iter();
        let mut last = None;
        while let Some(word) = words.next() {
            if word == "--" {
                args.push(word);
                args.extend(words.by_ref());
            } else if word == "--settings" {
                let missing = || WiringError::refused("--settings needs a file or JSON");
                last = Some(words.next().ok_or_else(missing)?);
            } else if let Some(value) = word.as_bytes().strip_prefix(b"--settings=") {
                last = Some(OsStr::from_bytes(value).to_owned());
            } else {
                args.push(word);
            }
        }
        match last {
            Some(value) => SettingsFlag::read(&value),
            None => Ok(SettingsFlag::Absent),
        }
    }

    pub fn document(&self) -> Option<&Value> {
        match self {
            SettingsFlag::Absent => None,
            SettingsFlag::Inline(document) | SettingsFlag::File(document) => Some(document),
        }
    }

    /// The flag's new value.
    pub fn merged_with(
        &self,
        additions: &[Addition],
        host: &dyn Host,
    ) -> Result<OsString, WiringError> {
        let mut merged = self.document().cloned().unwrap_or(json!({}));
        for addition in additions {
            addition.add_to(&mut merged)?;
        }
        if !matches!(self, SettingsFlag::File(_)) {
            return Ok(merged.to_string().into());
        }
        // A file can hold keys, and anybody can list a process's arguments.
        match host.private_file("claude-settings-", &merged) {
            Ok(path) => Ok(path.into()),
            Err(cause) => {
                Err(WiringError::Unwritable { name: "the merged --settings".into(), cause })
            }
        }
    }

    fn read(value: &OsStr) -> Result<SettingsFlag, WiringError> {
        if let Some(json) = value.to_str()
            && json.trim_start().starts_with('{')
        {
            return match Syntax::Json.parse(json) {
                Ok(document) => Ok(SettingsFlag::Inline(document)),
                Err(cause) => Err(WiringError::Unparsable { name: "--settings".into(), cause }),
            };
        }
        let file = SettingsFile::read(Path::new(value))?;
        if file.text.is_none() {
            let why = format!("--settings names {}, which is not there", value.display());
            return Err(WiringError::refused(why));
        }
        Ok(SettingsFlag::File(file.value))
    }
}
