//! Codex's folder: where rollouts are, how one thread's file leads to another's, and the index of
//! titles.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use spanwatch_model::{About, Key, Rank, Ranked, Time};

use super::nodes::session_key;
use crate::agents::codex::installation::INSTALLATION;
use crate::api::{Home, Places, Reader, RecordFormat, Sink};
use crate::storage::lock;
use crate::wire::json::{self, Object, Raw};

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
/// A thread that another one starts is made within this time.
const STARTING: Duration = Duration::from_secs(10);

struct Titles;

/// The files in one folder that go on from an earlier file of their thread.
struct LaterParts {
    folder: PathBuf,
    modified: SystemTime,
    files: Vec<PathBuf>,
}

pub fn homes(places: &Places) -> Vec<Home> {
    let Some(root) = INSTALLATION.folder(places) else { return Vec::new() };
    let holds = |path: &Path| thread_in(path).is_some();
    FOLDERS.map(|name| Home { folder: root.join(name), local: None, holds, whole: false }).into()
}

/// The index that names the thread of this rollout.
pub fn titles_of(rollout: &Path) -> Option<PathBuf> {
    Some(root_of(rollout)?.join("session_index.jsonl"))
}

/// Looks for a rollout by its id, which for a thread's first file is the thread's. The id is only
/// compared with file names, and never becomes part of a path.
pub fn find_rollout(id: &str, beside: &Path) -> Option<PathBuf> {
    rollouts_near(created(id), beside).find(|path| rollout_in(path) == Some(id))
}

pub fn rollouts_begun_near(moment: Time, beside: &Path) -> impl Iterator<Item = PathBuf> {
    rollouts_near(Some(moment), beside).filter(move |path| {
        rollout_in(path).and_then(created).is_some_and(|made| made.distance(moment) < STARTING)
    })
}

/// The files that rewinds have added to a thread, as far as they lie in the same folder.
pub fn later_parts_beside(thread: &str, rollout: &Path) -> Vec<PathBuf> {
    // Every rollout of a folder asks in turn, and listing it for each would be quadratic.
    static LATEST: Mutex<Option<LaterParts>> = Mutex::new(None);

    let Some(folder) = folder_of(rollout) else { return Vec::new() };
    let Ok(modified) = folder.metadata().and_then(|folder| folder.modified()) else {
        return Vec::new();
    };
    let mut latest = lock(&LATEST);
    latest.take_if(|listed| listed.folder != folder || listed.modified != modified);
    let listed = latest.get_or_insert_with(|| {
        let files = files_in(folder).filter(|path| rollout_in(path) != thread_in(path));
        LaterParts { folder: folder.to_owned(), modified, files: files.collect() }
    });
    listed.files.iter().filter(|path| thread_in(path) == Some(thread)).cloned().collect()
}

/// A file is named `rollout-<time>-<thread id>.jsonl`, and after a rewind
/// `rollout-<time>-<thread id>_<rollout id>.jsonl`.
pub fn thread_in(path: &Path) -> Option<&str> {
    ids_in(path)?.split('_').next()
}

/// See [`thread_in`].
pub fn rollout_in(path: &Path) -> Option<&str> {
    ids_in(path)?.rsplit('_').next()
}

/// Gives a thread its title. The latest one counts.
pub fn name(session: Key, title: Raw<'_>, at: Option<Time>, out: &mut Sink<'_>) {
    let position = at.map_or(0, |at| at.nanos().unsigned_abs()).saturating_add(out.offset());
    let title = Ranked::new(Rank::Latest(position), title.str());
    out.about(session, About { title, ..About::default() });
}

/// Thread and turn ids are version 7 UUIDs, which start with the time at which they were made.
pub fn created(id: &str) -> Option<Time> {
    let digits = id.get(..13).filter(|_| id.get(13..15) == Some("-7"))?.replace('-', "");
    Time::from_millis(i64::from_str_radix(&digits, 16).ok()?)
}

pub fn root_of(rollout: &Path) -> Option<&Path> {
    rollout
        .ancestors()
        .take(5)
        .find(|above| FOLDERS.iter().any(|name| above.ends_with(name)))?
        .parent()
}

fn ids_in(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_prefix("rollout-")?;
    let stem = name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?;
    Some(stem.get("2027-01-02T12-28-57-".len()..).unwrap_or(stem))
}

/// The files in the folders where a rollout that was begun at some moment can be.
fn rollouts_near(moment: Option<Time>, beside: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut folders = Vec::from_iter(folder_of(beside).map(Path::to_owned));
    if let Some(root) = root_of(beside) {
        // A day's folder is named in the local time of whichever machine wrote it.
        if let Some(moment) = moment {
            for time in [moment, moment - DAY, moment + DAY] {
                let Ok(day) = jiff::Timestamp::from_millisecond(time.millis()) else { continue };
                folders.push(root.join(CURRENT).join(day.strftime("%Y/%m/%d").to_string()));
            }
        }
        folders.push(root.join(ARCHIVED));
    }
    folders.into_iter().flat_map(|folder| files_in(&folder))
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .map(|file| file.path())
}

/// The parent of a bare file name is empty, and cannot be listed.
fn folder_of(file: &Path) -> Option<&Path> {
    let folder = file.parent()?;
    Some(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
}

impl Reader for Titles {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = json::read(json)?;
        let session = session_key(&line.get("id").text());
        name(session, line.get("thread_name"), line.get("updated_at").time(), out);
        Ok(())
    }
}
