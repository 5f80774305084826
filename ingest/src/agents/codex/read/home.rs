//! Codex's folder: where rollouts are, how one thread's file leads to another's, and the index of
//! titles.

use std::path::{Path, PathBuf};
use std::time::Duration;

use spanwatch_model::{About, Rank, Ranked, Time};

use super::nodes::session_key;
use crate::agents::codex::installation::INSTALLATION;
use crate::api::{Home, Places, Reader, RecordFormat, Sink};
use crate::wire::json::Object;

/// `session_index.jsonl`, which gains a line each time a thread is named.
pub static TITLES: RecordFormat = RecordFormat {
    recognises: |line| line.has("id") && line.has("thread_name"),
    reader: |_| Box::new(Titles),
    can_start_at: None,
};

const CURRENT: &str = "sessions";
const ARCHIVED: &str = "archived_sessions";
const FOLDERS: [&str; 2] = [CURRENT, ARCHIVED];
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

struct Titles;

pub fn homes(places: &Places) -> Vec<Home> {
    let Some(root) = INSTALLATION.folder(places) else { return Vec::new() };
    let holds = |path: &Path| thread_in(path).is_some();
    FOLDERS.map(|name| Home { folder: root.join(name), local: None, holds, whole: false }).into()
}

/// The index that names the thread of this rollout.
pub fn titles_of(rollout: &Path) -> Option<PathBuf> {
    Some(root_of(rollout)?.join("session_index.jsonl"))
}

/// Looks for another thread's rollout. Its id is only compared with file names, and never becomes
/// part of a path.
pub fn find_rollout(thread: &str, beside: &Path) -> Option<PathBuf> {
    let mut folders = vec![beside.parent()?.to_owned()];
    if let Some(root) = root_of(beside) {
        // A day's folder is named in the local time of whichever machine wrote it.
        if let Some(made) = created(thread) {
            for time in [made, made - DAY, made + DAY] {
                let Ok(day) = jiff::Timestamp::from_millisecond(time.millis()) else { continue };
                folders.push(root.join(CURRENT).join(day.strftime("%Y/%m/%d").to_string()));
            }
        }
        folders.push(root.join(ARCHIVED));
    }
    let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let mut files = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .map(|file| file.path());
    files.find(|path| thread_in(path) == Some(thread))
}

/// The id that ends `rollout-<time>-<thread id>.jsonl`.
pub fn thread_in(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_prefix("rollout-")?;
    let stem = name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?;
    Some(stem.get("2027-01-02T12-28-57-".len()..).unwrap_or(stem))
}

/// Thread and turn ids are version 7 UUIDs, which start with the time at which they were made.
pub fn created(id: &str) -> Option<Time> {
    let digits = id.get(..13).filter(|_| id.get(13..15) == Some("-7"))?.replace('-', "");
    Time::from_millis(i64::from_str_radix(&digits, 16).ok()?)
}

fn root_of(rollout: &Path) -> Option<&Path> {
    rollout
        .ancestors()
        .take(5)
        .find(|above| FOLDERS.iter().any(|name| above.ends_with(name)))?
        .parent()
}

impl Reader for Titles {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = serde_json::from_str(json)?;
        let title = Ranked::new(Rank::Latest(out.offset()), line.get("thread_name").str());
        out.about(session_key(&line.get("id").text()), About { title, ..About::default() });
        Ok(())
    }
}
