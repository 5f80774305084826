//! The small files beside a session's events: its title, and the lock of a process that has it open.

use std::path::{Path, PathBuf};

use spanwatch_model::{
    About, Activity, Channel, Counted, Dialect, Key, Presence, Rank, Ranked, Role, Time,
};

use super::keys;
use crate::agents::copilot_cli::installation::{AGENT, EVENTS_FILE, INSTALLATION};
use crate::api::process::{self, Identity, Life};
use crate::api::{Change, Document, Origin, Sink, now};
use crate::transport::files::read_document;
use crate::wire::json::decode_string;

const WORKSPACE_FILE: &str = "workspace.yaml";

static LOCK: Dialect = Dialect {
    name: "Copilot CLI lock file",
    channel: Channel::Status,
    counts: Counted::empty(),
    expects: &[],
};

/// `inuse.<pid>.lock`. SIGKILL leaves it behind.
struct Lock {
    session: Key,
    process: Identity,
    /// None once the process is gone.
    presence: Option<Presence>,
}

struct Workspace {
    path: PathBuf,
    versions_read: u64,
}

/// Asks for the files beside a session's events to be read too.
pub fn follow_files_beside(events: &Origin, out: &mut Sink<'_>) {
    if events.path.as_ref().is_none_or(|path| !path.ends_with(EVENTS_FILE)) {
        return;
    }
    let Some(Ok(entries)) = events.folder().map(Path::read_dir) else { return };
    for path in entries.flatten().map(|entry| entry.path()) {
        if pid_of_lock(&path).is_some() || path.ends_with(WORKSPACE_FILE) {
            out.follow(path);
        }
    }
}

pub fn open_lock(origin: &Origin, _head: &[u8]) -> Option<Box<dyn Document>> {
    let path = origin.path.as_ref()?;
    let pid = pid_of_lock(path)?;
    let session = keys::session(origin.folder()?.file_name()?.to_str()?);
    let taken = Time::from(path.metadata().ok()?.modified().ok()?);
    let presence = Presence {
        process: Key::new(Role::Record, pid.to_le_bytes()).and(taken.nanos().to_le_bytes()),
        at: taken,
        activity: Activity::Unknown,
        started: Some(taken),
        watched: true,
        dialect: &LOCK,
    };
    let process = Identity { pid, ..Identity::default() };
    Some(Box::new(Lock { session, process, presence: Some(presence) }))
}

pub fn open_workspace(origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    let path = origin.path.as_ref().filter(|path| path.ends_with(WORKSPACE_FILE))?;
    if !head.starts_with(b"id: ") || !path.with_file_name(EVENTS_FILE).exists() {
        return None;
    }
    Some(Box::new(Workspace { path: path.clone(), versions_read: 0 }))
}

impl Document for Lock {
    fn read(&mut self, change: Change, out: &mut Sink<'_>) {
        let Some(presence) = self.presence.clone() else { return };
        let is_held = match change {
            Change::Written => self.is_held_by_copilot(),
            Change::None => self.process.life() == Life::Alive,
            Change::Removed => false,
        };
        if !is_held {
            self.presence = None;
            let at = now().max(presence.at);
            out.presence(self.session, Presence { at, activity: Activity::Gone, ..presence });
        } else if change == Change::Written {
            out.presence(self.session, presence);
        }
    }

    fn needs_polling(&self) -> bool {
        self.presence.is_some()
    }

    fn can_be_closed(&self) -> bool {
        self.presence.is_none()
    }
}

impl Lock {
    /// Another program may have the pid by now.
    fn is_held_by_copilot(&self) -> bool {
        if self.process.life() != Life::Alive {
            return false;
        }
        let words = process::command_line(self.process.pid);
        words.iter().take(2).any(|word| word.contains(INSTALLATION.program))
    }
}

impl Document for Workspace {
    fn read(&mut self, _change: Change, out: &mut Sink<'_>) {
        let Ok(text) = read_document(&self.path) else { return };
        let Some(id) = yaml_value(&text, "id") else { return };
        self.versions_read += 1;
        let title = Ranked::new(Rank::Latest(self.versions_read), yaml_value(&text, "name"));
        out.about(keys::session(&id), About { title, ..About::new(AGENT, &id) });
    }
}

fn pid_of_lock(path: &Path) -> Option<i64> {
    path.file_name()?.to_str()?.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok()
}

/// A top-level value. None if it takes several lines, as a name that is a whole prompt may.
fn yaml_value(text: &str, key: &str) -> Option<String> {
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?.trim();
    match value.chars().next()? {
        '"' => Some(decode_string(value)?.into_owned()),
        '\'' => Some(value[1..].strip_suffix('\'')?.replace("''", "'")),
        '|' | '>' => None,
        _ => Some(value.to_owned()),
    }
}
