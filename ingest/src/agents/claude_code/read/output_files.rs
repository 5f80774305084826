//! The files to which running commands write: `/tmp/claude-<uid>/<project>/<session>/tasks/<id>.output`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::home::project_name;
use crate::api::{Places, RunningCommand, is_plain_name};

/// File times are coarser than a transcript's.
const SLACK: Duration = Duration::from_secs(2);

pub fn output_file(places: &Places, command: &RunningCommand<'_>) -> Option<PathBuf> {
    let folder = tasks_folder(places, command)?;
    match command.id {
        Some(id) if is_plain_name(id) => Some(folder.join(format!("{id}.output"))),
        Some(_) => None,
        None => unclaimed_file(&folder, command),
    }
}

/// Anyone can write to `/tmp`, so the folder has to be the user's own, with no link on the way.
fn tasks_folder(places: &Places, command: &RunningCommand<'_>) -> Option<PathBuf> {
    if !is_plain_name(command.session) {
        return None;
    }
    let named = places.variables.get("CLAUDE_CODE_TMPDIR").filter(|path| path.is_absolute());
    let temporary = named.map_or(Path::new("/tmp"), PathBuf::as_path).canonicalize().ok()?;
    let user = rustix::process::getuid().as_raw();
    let root = temporary.join(format!("claude-{user}"));
    let folder = root.join(project_name(command.cwd)).join(command.session).join("tasks");
    let is_own = root.symlink_metadata().ok()?.uid() == user;
    if is_own && folder.canonicalize().ok()? == folder { Some(folder) } else { None }
}

/// No record names the file of a call that has not returned. It is the one that is as new as the
/// call, and that no background shell has. Of two such files, neither is shown.
fn unclaimed_file(folder: &Path, command: &RunningCommand<'_>) -> Option<PathBuf> {
    let started = Duration::from_millis(command.started.millis().try_into().ok()?);
    let earliest = SystemTime::UNIX_EPOCH + started.saturating_sub(SLACK);
    let mut found = Vec::new();
    for entry in folder.read_dir().ok()?.flatten() {
        let name = entry.file_name();
        let Some(id) = name.to_str().and_then(|name| name.strip_suffix(".output")) else {
            continue;
        };
        // The others are links to subagents' transcripts.
        let is_commands = id.starts_with('b') && !command.background_ids.contains(&id);
        if is_commands && entry.metadata().is_ok_and(|file| is_made_since(&file, earliest)) {
            found.push(entry.path());
        }
    }
    if found.len() == 1 { found.pop() } else { None }
}

fn is_made_since(file: &Metadata, earliest: SystemTime) -> bool {
    file.created().or_else(|_| file.modified()).is_ok_and(|made| made >= earliest)
}
