//! Claude Code's `--settings`. Only the last one counts, so ours has to be merged with the user's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use crate::setup::edit;
use crate::setup::edit::Addition;
use crate::setup::file::{Format, SettingsFile, write_atomically};

const FLAG: &str = "--settings";
const COPY_PREFIX: &str = "claude-settings-";

pub enum SettingsFlag {
    Absent,
    Inline(Value),
    File(Value),
}

impl SettingsFlag {
    /// Removes each one from the arguments, and reads the last.
    pub fn take_from(args: &mut Vec<OsString>) -> Result<SettingsFlag> {
        let (mut words, mut last) = (std::mem::take(args).into_iter(), None);
        while let Some(word) = words.next() {
            match word.as_bytes().strip_prefix(FLAG.as_bytes()) {
                Some([]) => last = Some(words.next().context("--settings needs a file or JSON")?),
                Some([b'=', value @ ..]) => last = Some(OsStr::from_bytes(value).to_owned()),
                _ if word == "--" => args.extend([word].into_iter().chain(words.by_ref())),
                _ => args.push(word),
            }
        }
        let Some(value) = last else { return Ok(SettingsFlag::Absent) };
        if let Some(json) = value.to_str().filter(|text| text.trim_start().starts_with('{')) {
            return Format::Json
                .parse(json)
                .map(SettingsFlag::Inline)
                .context("cannot parse --settings");
        }
        let file = SettingsFile::read(Path::new(&value))?;
        ensure!(file.text.is_some(), "--settings names {}, which is not there", value.display());
        Ok(SettingsFlag::File(file.value))
    }

    pub fn document(&self) -> Option<&Value> {
        match self {
            SettingsFlag::Absent => None,
            SettingsFlag::Inline(document) | SettingsFlag::File(document) => Some(document),
        }
    }

    /// The flag's new value.
    pub fn merged_with(&self, additions: &[Addition]) -> Result<OsString> {
        let own = self.document().map(Value::to_string).unwrap_or_default();
        let merged = additions
            .iter()
            .try_fold(own, |text, addition| edit::add(Format::Json, &text, addition))?;
        let merged = Format::Json.parse(&merged)?.to_string();
        match self {
            // A file can hold keys, and anybody can list a process's arguments.
            SettingsFlag::File(_) => {
                private_copy(&merged).context("cannot write the merged --settings")
            }
            _ => Ok(merged.into()),
        }
    }
}

/// The agent takes this process's place and its id, so the copy is removed by the next run that
/// finds it gone.
fn private_copy(text: &str) -> std::io::Result<OsString> {
    let folder = crate::hooks::socket::private_folder()?;
    for entry in folder.read_dir()?.flatten() {
        let name = entry.file_name();
        let owner = name
            .to_str()
            .and_then(|name| name.strip_prefix(COPY_PREFIX)?.strip_suffix(".json")?.parse().ok());
        if owner
            .and_then(Pid::from_raw)
            .is_some_and(|owner| test_kill_process(owner) == Err(Errno::SRCH))
        {
            std::fs::remove_file(entry.path()).ok();
        }
    }
    let path = folder.join(format!("{COPY_PREFIX}{}.json", std::process::id()));
    write_atomically(&path, text).map(|()| path.into())
}
